"""Putting a trace together from the parts that have arrived."""
