"""Reading, judging and deleting traces, and the metrics made from them."""
