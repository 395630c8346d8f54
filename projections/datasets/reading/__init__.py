"""What readers ask of a dataset: the records of a version, their history, their types, and its growth."""
