-- One row holds a whole minute of one source, so that replacing it also drops groups that emptied.
CREATE TABLE IF NOT EXISTS rollups (
    minute DateTime('UTC'),
    source String COMMENT 'A partition of the traces topic, or a run',
    day Date COMMENT 'When the rows it counts arrived',
    version UInt64 COMMENT 'Twice the last offset it counts, plus one once sealed',
    cells Array(Tuple(
        experiment String,
        model String,
        error Bool,
        metric String,
        count UInt64,
        sum Float64,
        min Float64,
        max Float64,
        buckets Array(Float64),
        bucket_counts Array(UInt64)
    ))
) ENGINE = ReplacingMergeTree(version)
ORDER BY (minute, source, day)
SETTINGS index_granularity = 64, {durability};
