"""Dashboards and their panels, computed on request or pushed live."""
