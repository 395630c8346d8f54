"""MLflow's traces and assessments."""
