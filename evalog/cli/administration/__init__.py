"""Commands for tokens, grants, connections and erasure."""
