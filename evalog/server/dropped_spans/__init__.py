"""Counting the spans that apps could not send."""
