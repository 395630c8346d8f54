"""Reading and checking a flow's folder. None of the flow's code runs here."""
