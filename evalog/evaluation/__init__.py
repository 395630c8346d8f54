"""Running flows, apps and scorers over rows. Nothing here stores anything."""
