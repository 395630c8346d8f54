"""Reactors act on what the processors have written, and append what they did to the log."""
