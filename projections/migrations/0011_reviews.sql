-- No trace from before this migration has a review, so the default is right for all old rows.
ALTER TABLE traces ADD COLUMN IF NOT EXISTS reviews String DEFAULT '{}' COMMENT 'JSON: the consensus for each name';
-- This is read only from rows that have just been written.
ALTER TABLE traces ADD COLUMN IF NOT EXISTS was_assessed Bool COMMENT 'It has had an assessment, if only a removed one';
