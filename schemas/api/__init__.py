"""Requests and replies of the HTTP API, shared by the server and the SDK."""
