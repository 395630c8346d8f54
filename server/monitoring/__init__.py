"""Dashboards, pushing them to viewers, and alerts."""
