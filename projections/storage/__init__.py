"""The connection to ClickHouse, the sets of tables in it, and their checkpoints."""
