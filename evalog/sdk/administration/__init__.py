"""Tokens, grants, connections and erasure."""
