"""Turning a dataset's commits into rows, in log order."""
