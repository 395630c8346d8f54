"""How long traces are kept, and deleting those that are older."""
