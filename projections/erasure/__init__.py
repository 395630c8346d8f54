"""Queries that find every place that holds the text of a record, a trace or a user.

Nothing may write to the tables while they run.
"""
