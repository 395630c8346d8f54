"""What this feature declares to the server."""

from evalog.server.feature import Feature
from evalog.server.mlflow.datasets.records import routes as records
from evalog.server.mlflow.datasets.routes import routes as datasets
from evalog.server.mlflow.discovery import routes as discovery
from evalog.server.mlflow.experiments import routes as experiments
from evalog.server.mlflow.runs.routes import routes as runs
from evalog.server.mlflow.traces.routes import routes as traces

FEATURE = Feature(routes=[discovery, experiments, datasets, records, traces, runs])
