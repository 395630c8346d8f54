"""Decoding OTLP export requests."""
