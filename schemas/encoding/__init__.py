"""How events and the changes in them are written to the log."""
