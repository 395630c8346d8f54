"""Connections to models and other services, and the encryption of their secrets."""
