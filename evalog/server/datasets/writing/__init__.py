"""Checking writes to a dataset, and turning them into commits."""
