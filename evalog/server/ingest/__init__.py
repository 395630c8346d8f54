"""Receiving spans, log records and scores from exporters."""
