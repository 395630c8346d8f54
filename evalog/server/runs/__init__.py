"""Runs, their lines, comparisons and the gate."""
