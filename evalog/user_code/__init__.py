"""Calling users' functions, and converting the values that go in and come out."""
