"""Capture rules, which turn traces into records."""
