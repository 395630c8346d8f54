"""Erasure: copy the log into a new generation with some text blanked, build its tables, and switch."""
