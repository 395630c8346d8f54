"""Spreadsheets: CSV, TSV and xlsx files."""
