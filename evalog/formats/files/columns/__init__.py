"""The columns of a flat file: their names, and where each one goes in a record."""
