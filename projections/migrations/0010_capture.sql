ALTER TABLE commits
    ADD COLUMN IF NOT EXISTS clashed UInt64 COMMENT 'Traces left out because only redaction made their inputs those of a record';

ALTER TABLE trace_copies
    ADD COLUMN IF NOT EXISTS extends String COMMENT 'The hash of the copy that this one adds to; empty for a whole copy',
    ADD COLUMN IF NOT EXISTS joins String,
    ADD COLUMN IF NOT EXISTS size UInt64 MATERIALIZED length(copy),
    ADD COLUMN IF NOT EXISTS session_id String MATERIALIZED JSONExtractString(copy, 'session_id');

-- With the sizes, a reader can bound its memory before it reads any text.
ALTER TABLE trace_parts
    ADD COLUMN IF NOT EXISTS size UInt64 MATERIALIZED length(attributes) + length(details) + length(status_message) + length(resource);
