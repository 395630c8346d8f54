"""Connections, prompts, chat messages and calls to models."""
