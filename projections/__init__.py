"""ClickHouse: migrations, the rows that events become, and the queries that read them."""
