"""Commands for datasets and their records."""
