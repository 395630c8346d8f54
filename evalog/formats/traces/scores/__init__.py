"""Scores that other tools send, either inside a trace or through Langfuse's API."""
