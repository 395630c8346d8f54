"""Creating, reading and changing datasets."""
