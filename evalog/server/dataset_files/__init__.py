"""Importing files into datasets, and downloading datasets as files."""
