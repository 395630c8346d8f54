"""Prompts, chat messages and calls to models."""
