"""The two logs, and the processors and reactors that follow them."""
