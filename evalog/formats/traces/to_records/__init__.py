"""Making a dataset record from a trace."""
