"""Previewing, making and cancelling an import.

`rows` checks the rows and holds them on disk, `plan` works out what they would do, `effects` describes that, and
`service` commits them. Nothing reaches the log, and no dataset is created, until every row has been read and checked.
"""
