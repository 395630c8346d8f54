"""Events, their Avro schemas and codec, and the data model that every other part shares."""
