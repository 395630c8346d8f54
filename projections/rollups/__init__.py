"""Sums of traces and runs by the minute, the hour and the day, and the metrics read from them."""
