-- Where each processor resumes. `log_id` changes when a topic is recreated or repartitioned.
CREATE TABLE IF NOT EXISTS checkpoints (
    topic String,
    log_partition UInt16,
    next_offset UInt64,
    log_id String
) ENGINE = ReplacingMergeTree(next_offset)
ORDER BY (topic, log_partition)
SETTINGS {durability};

CREATE TABLE IF NOT EXISTS set_aside (
    topic String,
    log_partition UInt16,
    log_offset UInt64,
    reason String
) ENGINE = ReplacingMergeTree
ORDER BY (topic, log_partition, log_offset)
SETTINGS {durability};
