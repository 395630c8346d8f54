-- Says what each trace's cost leaves out. Earlier summaries and their rollups need the count too.
ALTER TABLE traces
    ADD COLUMN IF NOT EXISTS cached_input_tokens Nullable(UInt64) AFTER output_tokens,
    ADD COLUMN IF NOT EXISTS unpriced_calls UInt32 AFTER cost,
    ADD COLUMN IF NOT EXISTS unpriced_models Array(String) AFTER unpriced_calls;
