"""Batch runs: a flow over a dataset, a file or the lines of another run."""
