"""Online evaluation: scoring live traces with flows."""
