"""Flows that are kept and edited on the server."""
