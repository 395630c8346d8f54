"""Running flows, apps and scorers over rows. Nothing here stores anything.

A batch run (`batch/`), `evaluate` (`scorers/`) and the server's scoring rules share three parts:
`loop` runs the lines, `binding` finds a flow's inputs, and `scores` turns what came out into scores.
"""
