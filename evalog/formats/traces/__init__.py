"""Traces without storage: decoding OTLP, reading conventions, redacting, and mapping to records."""
