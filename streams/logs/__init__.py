"""The log: one small interface, on Apache Kafka or on SQLite."""
