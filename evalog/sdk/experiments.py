"""Experiments, which group traces, datasets and runs."""

from evalog.schemas.api.datasets import Experiment
from evalog.sdk.client import current_client


def list_experiments() -> list[Experiment]:
    """Returns the experiments that you can see."""
    return current_client().get("/experiments", list[Experiment])


def create_experiment(name: str) -> Experiment:
    """Returns the experiment with this name, and creates it first if it does not exist."""
    return current_client().post("/experiments", Experiment, {"name": name})
