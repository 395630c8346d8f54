"""Turning a dataset's commits into rows, in log order.

`fold` decides each commit, `editing` matches its changes to records, `content` applies one change to one
record, and `draft` collects the resulting revisions. `keys` and `buffer` save queries and batch the inserts.
"""
