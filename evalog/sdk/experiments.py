"""Experiments, which group traces, datasets and runs."""

from evalog.schemas.api.datasets import Experiment
from evalog.sdk.client import current_client


def list_experiments() -> list[Experiment]:
    return current_client().get("/experiments", list[Experiment])


def create_experiment(name: str) -> Experiment:
    """Gives the experiment of this name, creating it if need be."""
    return current_client().post("/experiments", Experiment, {"name": name})
