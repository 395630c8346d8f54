"""Formats that come from outside evalog: users' data files, traces and MLflow's records. Also their redaction."""
