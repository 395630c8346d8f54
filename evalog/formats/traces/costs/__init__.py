"""How many tokens of each kind a trace used, and what they cost."""
