"""Routes for experiments."""

from evalog.schemas.api.datasets import Experiment, NewExperiment
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.experiments.service import Experiments
from evalog.server.http.routes import API, Routes

routes = Routes(f"{API}/experiments", tags=["settings"])


@routes.get(access=Access.DATA)
def list_experiments(experiments: Experiments) -> list[Experiment]:
    return experiments.all()


@routes.post(access=Access.DATA, description="Gives the experiment of this name, creating it if need be.")
def create_experiment(experiments: Experiments, caller: Caller, data: NewExperiment) -> Experiment:
    return experiments.ensure(data.name, caller.actor)
