"""Alerts, which watch a metric and call a webhook."""
