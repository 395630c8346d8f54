"""MLflow's REST protocol, translated into calls of the other features' services."""
