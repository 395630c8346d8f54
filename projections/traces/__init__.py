"""Traces: their parts, their summaries, and what capture rules did with them."""
