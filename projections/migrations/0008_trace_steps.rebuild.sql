-- What filters need of a trace's spans and tool calls. Stored traces read differently too, so all are summarised again.
ALTER TABLE traces
    ADD COLUMN IF NOT EXISTS span_names Array(String),
    ADD COLUMN IF NOT EXISTS span_statuses Array(String) COMMENT 'ok, error or paused, in the order of span_names',
    ADD COLUMN IF NOT EXISTS tool_calls String COMMENT 'JSON';
