"""Comparing runs: one answer for the SDK, the command and the web app."""
