-- One row a commit, whatever its outcome, with the dataset's state after it.
CREATE TABLE IF NOT EXISTS commits (
    dataset_id String,
    log_offset UInt64,
    commit_id String,
    request_hash String,
    action String,
    time DateTime64(3, 'UTC'),
    actor String,
    actor_verified Bool,
    origin String,
    message String,
    rule String,
    label String,
    target Int64 COMMENT 'The version restored or labelled, or -1',
    error String COMMENT 'JSON; empty unless the commit was rejected',
    changed Bool,
    version UInt32,
    added UInt64,
    updated UInt64,
    removed UInt64,
    skipped UInt64 COMMENT 'Changes that only repeated the base version of a record that has moved on',
    records UInt64,
    digest String,
    chain String,
    state String COMMENT 'JSON'
) ENGINE = ReplacingMergeTree
ORDER BY (dataset_id, log_offset)
SETTINGS index_granularity = 256, {durability};

-- One row for each change to a record. `seq` numbers records in the order they were added.
CREATE TABLE IF NOT EXISTS revisions (
    dataset_id LowCardinality(String),
    seq UInt64 CODEC(Delta, LZ4),
    log_offset UInt64,
    position UInt64 CODEC(Delta, LZ4),
    version UInt32,
    record_id String,
    inputs String,
    expectations String,
    outputs String,
    tags String,
    source String,
    change_source String,
    create_time DateTime64(3, 'UTC'),
    created_by String,
    update_time DateTime64(3, 'UTC'),
    updated_by String,
    content_hash String COMMENT 'Empty once the record is removed' CODEC(NONE),
    ledger String COMMENT 'MessagePack: the hashes that the fold works on',
    inputs_key UInt32 CODEC(NONE),
    id_key UInt32 CODEC(NONE),
    size UInt32 COMMENT 'The most characters the record has had'
) ENGINE = ReplacingMergeTree
ORDER BY (dataset_id, seq, log_offset, position)
-- Reading one record reads its whole granule, so large records get short ones.
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576, {durability};

-- Redacted copies of the traces that records came from. They outlive the traces.
CREATE TABLE IF NOT EXISTS trace_copies (
    trace_id String,
    dataset_id String,
    log_offset UInt64,
    position UInt64,
    record_id String,
    rule_id String,
    added Bool,
    time DateTime64(3, 'UTC'),
    redact Bool,
    redact_patterns Array(String),
    copy_hash String,
    copy String,
    user_hash String
) ENGINE = ReplacingMergeTree
ORDER BY (trace_id, dataset_id, log_offset, position)
SETTINGS index_granularity = 256, {durability};
