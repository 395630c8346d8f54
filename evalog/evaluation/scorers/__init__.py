"""Scorers, which judge one row each, and the run that applies them for `evaluate`."""
