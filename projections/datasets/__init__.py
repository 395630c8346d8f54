"""Datasets in ClickHouse. Start with `rows`, which explains the terms.

`folding` writes the tables. `commits`, `revisions` and `copies` each query one table, and `reading` builds on
them. `comparison` checks the tables against a replay.
"""
