"""What this feature declares to the server."""

from evalog.server.feature import Feature
from evalog.server.mlflow import datasets, discovery, experiments, records, runs, traces

FEATURE = Feature(routes=[each.routes for each in (discovery, experiments, datasets, records, traces, runs)])
