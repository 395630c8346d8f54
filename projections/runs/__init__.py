"""Runs: their states, their lines, and what is computed from their scores."""
