"""Importing from an MLflow server."""
