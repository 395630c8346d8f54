"""Processors turn batches of events into rows, and do nothing else."""
