ALTER TABLE runs
    ADD COLUMN IF NOT EXISTS log_entry String COMMENT 'JSON; empty unless the event belongs in the log that people read';

ALTER TABLE run_lines
    ADD COLUMN IF NOT EXISTS cluster String COMMENT 'A hash of the conversation that the line is a turn of, if any',
    ADD COLUMN IF NOT EXISTS content_hash String CODEC(NONE),
    ADD COLUMN IF NOT EXISTS line_hash String CODEC(NONE),
    ADD COLUMN IF NOT EXISTS erased Bool,
    ADD COLUMN IF NOT EXISTS refused Bool COMMENT 'It came after the seal. Only an erasure looks at such a row';

-- A run's seal covers the models that its traces called.
ALTER TABLE traces ADD COLUMN IF NOT EXISTS models Array(LowCardinality(String));

-- With these, an evidence file can prove a dataset's chain.
ALTER TABLE commits
    ADD COLUMN IF NOT EXISTS message_hash String,
    ADD COLUMN IF NOT EXISTS changes_hash String;
