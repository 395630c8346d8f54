"""The caller's side of the worker processes that run a flow."""
