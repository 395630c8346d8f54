"""Datasets, their records and their history."""
