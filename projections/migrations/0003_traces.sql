-- Everything that has arrived for a trace: spans, log records, assessments and deletions.
CREATE TABLE IF NOT EXISTS trace_parts (
    trace_id String,
    log_offset UInt64,
    position UInt32,
    time DateTime64(3, 'UTC'),
    kind LowCardinality(String),
    details String COMMENT 'JSON: the events and links of a span, or the whole of any other part',
    span_id String,
    parent_span_id String,
    name String,
    start_ns Int64,
    end_ns Int64,
    span_kind Int32,
    flags UInt32,
    status_code Int32,
    status_message String,
    attributes String COMMENT 'JSON',
    experiment LowCardinality(String),
    resource LowCardinality(String) COMMENT 'JSON',
    scope LowCardinality(String) COMMENT 'JSON',
    prices LowCardinality(String) COMMENT 'JSON: the prices in force when the span arrived',
    sender_experiments LowCardinality(String) COMMENT 'JSON: where its sender might add to; empty for anywhere'
) ENGINE = ReplacingMergeTree
PARTITION BY toDate(time)
ORDER BY (trace_id, log_offset, position)
SETTINGS index_granularity = 512, {durability};

-- A summary for each trace, newest first. A trace whose start moves leaves an unlisted row behind.
CREATE TABLE IF NOT EXISTS traces (
    recency Int64 COMMENT 'Minus the start in nanoseconds',
    trace_id String,
    log_partition UInt16,
    log_offset UInt64,
    day Date COMMENT 'When its first part arrived',
    arrival_time DateTime64(3, 'UTC') COMMENT 'The earliest time of its parts',
    update_time DateTime64(3, 'UTC'),
    listed Bool,
    has_root Bool,
    root_is_remote Bool COMMENT 'Its parent is in another service, which may yet report',
    experiment LowCardinality(String),
    name String,
    latency_ms Float64,
    inputs String COMMENT 'JSON',
    outputs String COMMENT 'JSON',
    question String,
    answer String,
    model LowCardinality(String),
    input_tokens Nullable(UInt64),
    output_tokens Nullable(UInt64),
    cost Nullable(Float64),
    error Bool,
    error_message String,
    session_id String,
    user_id String,
    run_id String,
    span_count UInt32,
    feedback String COMMENT 'JSON',
    expectations String COMMENT 'JSON',
    scores String COMMENT 'JSON',
    INDEX changed log_offset TYPE minmax GRANULARITY 1
) ENGINE = ReplacingMergeTree(log_offset)
PARTITION BY day
ORDER BY (recency, trace_id)
SETTINGS index_granularity = 1024, {durability};

CREATE TABLE IF NOT EXISTS rule_outcomes (
    rule_id LowCardinality(String),
    trace_id String,
    log_offset UInt64,
    time DateTime64(3, 'UTC'),
    result LowCardinality(String),
    reason String
) ENGINE = ReplacingMergeTree
PARTITION BY toDate(time)
ORDER BY (rule_id, trace_id, log_offset)
SETTINGS {durability};

CREATE TABLE IF NOT EXISTS reactor_cursors (
    reactor String,
    log_partition UInt16,
    cursor UInt64
) ENGINE = ReplacingMergeTree(cursor)
ORDER BY (reactor, log_partition)
SETTINGS {durability};
