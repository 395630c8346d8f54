"""Typed events, one module a topic. Each has a schema in `schemas/avro`. Times are Unix milliseconds."""
