"""Datasets: the fold from commits to rows, and the reads of any version."""
