"""The `evalog` command."""
