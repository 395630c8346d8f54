"""MLflow's evaluation datasets and their records."""
