-- The minutes of a finished hour or day, merged. Any change to one of them raises the block's version.
CREATE TABLE IF NOT EXISTS rollup_blocks (
    span UInt16 COMMENT 'In minutes',
    metric LowCardinality(String),
    experiment LowCardinality(String),
    start UInt32 COMMENT 'In minutes since 1970',
    version UInt64 COMMENT 'The sum over its rows in rollups of their version plus one',
    cells Array(Tuple(
        model String,
        error Bool,
        count UInt64,
        sum Float64,
        min Float64,
        max Float64,
        buckets Array(Float64),
        bucket_counts Array(UInt64)
    ))
) ENGINE = ReplacingMergeTree(version)
ORDER BY (span, metric, experiment, start)
SETTINGS index_granularity = 32, {durability};

-- Written after a block's rows, so it names only blocks that are whole.
CREATE TABLE IF NOT EXISTS merged_blocks (
    span UInt16,
    start UInt32,
    version UInt64
) ENGINE = ReplacingMergeTree(version)
ORDER BY (span, start)
SETTINGS {durability};
