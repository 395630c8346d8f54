"""Commands for metrics, dashboards and alerts."""
