"""Scoring rules, which score a sample of live traces with a flow."""
