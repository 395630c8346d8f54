"""Making runs, and reading and comparing them."""
