"""Checking an evidence file, with no server."""
