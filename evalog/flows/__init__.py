"""Loading and executing flows and scorers. Nothing here stores anything."""
