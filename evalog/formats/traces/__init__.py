"""Everything about traces that needs no storage: decoding OTLP, reading conventions, and mapping to records."""
