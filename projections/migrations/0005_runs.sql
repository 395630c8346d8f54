-- One row an event, with the run's state after it.
CREATE TABLE IF NOT EXISTS runs (
    run_id String,
    log_offset UInt64,
    log_partition UInt16,
    start_time DateTime64(3, 'UTC'),
    state String COMMENT 'JSON'
) ENGINE = ReplacingMergeTree
ORDER BY (run_id, log_offset)
SETTINGS index_granularity = 256, {durability};

-- One row each time a line was recorded. The newest that its run's state covers is the line.
CREATE TABLE IF NOT EXISTS run_lines (
    run_id LowCardinality(String),
    number UInt64 CODEC(Delta, LZ4),
    log_offset UInt64,
    first_minute UInt32 COMMENT 'When a line of this number first arrived, in minutes since 1970',
    status LowCardinality(String),
    record_id String,
    trace_id String,
    case_hash String COMMENT 'Of the inputs and expectations',
    duration_ms Float64,
    scores String COMMENT 'JSON',
    inputs String COMMENT 'JSON',
    outputs String COMMENT 'JSON',
    error String,
    details String COMMENT 'JSON: the other fields of the line'
) ENGINE = ReplacingMergeTree
ORDER BY (run_id, number, log_offset)
SETTINGS index_granularity = 1024, {durability};

CREATE TABLE IF NOT EXISTS flow_snapshots (
    digest String,
    content String COMMENT 'MessagePack'
) ENGINE = ReplacingMergeTree
ORDER BY digest
SETTINGS index_granularity = 16, {durability};
