"""evalog's Python API."""
