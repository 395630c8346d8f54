"""Loading flows and executing their lines. Nothing here stores anything.

`loading/` reads a flow's folder into a `graph`. `execution/` starts the processes that run it, and `worker/` is
the code inside them. `tools` is what a flow's own code imports, and `judging` is what the gallery's flows share.
"""
