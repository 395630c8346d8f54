"""Reading a dataset's records and history, and verifying them against the log."""
