"""Experiments, which group traces, datasets and runs."""
