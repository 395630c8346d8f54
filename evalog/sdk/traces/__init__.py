"""Traces, and the rules and prices that apply to them."""
