"""Turning a dataset's commits into rows, in log order.

`fold` decides each commit, `editing` matches its changes to records, `content` applies one change to one
record, and `draft` collects the resulting revisions. `guard` checks a merged change against commits that got in
before it. `keys` and `buffer` save queries and batch the inserts.
"""
