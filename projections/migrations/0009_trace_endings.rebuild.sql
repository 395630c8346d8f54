-- Alerts count a trace when it ends or is assessed. The table is sorted by the start, so an index finds those.
ALTER TABLE traces
    ADD COLUMN IF NOT EXISTS end_ms Int64 COMMENT 'When its root span ended or, until it has one, its last span',
    ADD COLUMN IF NOT EXISTS assessed_ms Map(String, Int64) COMMENT 'When each assessment was made, by KIND.NAME',
    ADD INDEX IF NOT EXISTS endings (end_ms, arrayMax(mapValues(assessed_ms))) TYPE minmax GRANULARITY 1;
