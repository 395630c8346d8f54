ALTER TABLE commits
    ADD COLUMN IF NOT EXISTS notes String COMMENT 'JSON: the edits that were not applied as given. Empty if there are none';

-- The cells that each imported sheet has changed since its export, so that its next import is compared with those.
CREATE TABLE IF NOT EXISTS sheet_rows (
    dataset_id LowCardinality(String),
    sheet String,
    row_key String,
    log_offset UInt64,
    position UInt64,
    record_id String,
    cells String COMMENT 'MessagePack: the hash of each value'
) ENGINE = ReplacingMergeTree
ORDER BY (dataset_id, sheet, row_key, log_offset, position)
SETTINGS index_granularity = 256, {durability};
