-- No trace from before this migration has a review, so the default is right for all old rows.
ALTER TABLE traces ADD COLUMN IF NOT EXISTS reviews String DEFAULT '{}' COMMENT 'JSON: the consensus for each name';
