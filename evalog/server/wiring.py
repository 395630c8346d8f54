"""The services of one server, wired together."""

from copy import copy
from typing import Self

from evalog.server.access.logins import Logins
from evalog.server.access.rights import NO_RIGHTS, Rights
from evalog.server.alerts.service import Alerts
from evalog.server.capture.service import Rules
from evalog.server.connections.service import Connections
from evalog.server.connections.vault import Vault, owner_token
from evalog.server.dashboards.live import LiveDashboards
from evalog.server.dashboards.service import Dashboards
from evalog.server.datasets.service import Datasets
from evalog.server.datasets.writes import Writes
from evalog.server.experiments.service import Experiments
from evalog.server.ingest.service import Ingest
from evalog.server.operations.health import Health
from evalog.server.runs.service import Runs
from evalog.server.runs.writes import RunWrites
from evalog.server.scoring.service import ScoringRules
from evalog.server.traces.service import Traces
from evalog.streams.installation import Installation


class Services:
    """They read and write only what `rights` allows, which is nothing until `limited_to` gives a caller's."""

    def __init__(
        self, installation: Installation, login_required: bool = False, tls_fingerprint: str | None = None
    ) -> None:
        self.tls_fingerprint = tls_fingerprint
        self.installation = installation
        self.catalog = installation.catalog
        self.owner_token = owner_token(installation.data_dir)
        self.logins = Logins(self.catalog, self.owner_token, login_required)
        self.vault = Vault(installation.data_dir, self.catalog)
        self.connections = Connections(self.catalog, self.vault)
        self.health = Health(installation)
        self.dashboards = Dashboards(installation)
        self.live_dashboards = LiveDashboards(installation, self.dashboards)
        self._wire(NO_RIGHTS)

    def limited_to(self, rights: Rights) -> Self:
        limited = copy(self)
        limited._wire(rights)
        return limited

    def _wire(self, rights: Rights) -> None:
        installation, self.rights = self.installation, rights
        self.datasets = Datasets(installation, rights)
        self.experiments = Experiments(self.catalog, rights, self.datasets)
        self.writes = Writes(installation, self.datasets)
        self.ingest = Ingest(installation, rights)
        self.traces = Traces(installation, rights, self.ingest)
        self.rules = Rules(installation, rights, self.datasets, self.traces)
        self.runs = Runs(installation, rights, self.datasets)
        self.run_writes = RunWrites(installation, rights, self.runs, self.datasets, self.ingest, self.traces)
        self.scoring_rules = ScoringRules(installation, rights, self.vault, self.traces, self.run_writes)
        self.alerts = Alerts(installation, rights, self.vault)
