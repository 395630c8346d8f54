"""The runs that MLflow's client makes."""
