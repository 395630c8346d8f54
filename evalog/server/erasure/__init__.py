"""Removing a record, a dataset, a trace or a user from the log for good."""
