"""Exporting a run, with all that it rests on, as one file for an auditor."""
