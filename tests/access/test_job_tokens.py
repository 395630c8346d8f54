"""Users' code on the server never gets the owner's token."""

import pytest

from evalog.flows.loading.snapshot import FlowSnapshot
from evalog.schemas.api.scoring import ScoringSettings
from evalog.schemas.errors import PermissionDeniedError, WrongTokenError
from evalog.schemas.traces import Trace
from evalog.server.access.guard import Access
from evalog.server.access.logins import Logins
from evalog.server.scoring.rule_scorer import RuleScorer
from evalog.streams.logs.embedded import EmbeddedLog
from tests.authoring.flow_api import answering
from tests.support.in_process import catalog_of


def test_a_jobs_token_is_not_the_owners_cannot_administer_and_ends_with_the_job(tmp_path):
    log = EmbeddedLog(tmp_path / "log.sqlite")
    logins = Logins(catalog_of(log), "the-owners", required=True)
    with logins.job_token(logins.caller({"authorization": "Bearer the-owners"})) as token:
        assert "the-owners" not in token
        job = logins.caller(headers := {"authorization": f"Bearer {token}"})
        assert job.actor.name == "owner"
        Access.RUN_CODE.check(job)
        for rule in (Access.ADMIN, Access.SIGNED_IN):
            with pytest.raises(PermissionDeniedError, match="a job"):
                rule.check(job)
    with pytest.raises(WrongTokenError):
        logins.caller(headers)
    log.close()


def test_a_scoring_rules_flow_gets_none_of_the_servers_settings(monkeypatch):
    monkeypatch.setenv("EVALOG_OWNER_TOKEN", "the-owners")
    files = answering("return 'the-owners' in os.environ.values()")["text"]
    snapshot = FlowSnapshot({path: text.encode() for path, text in files.items()})
    with RuleScorer(ScoringSettings(flow="f", concurrency=1), snapshot, {}.__getitem__) as judge:
        assert judge.score(Trace(trace_id="0" * 32, question="q")).outputs == {"answer": False}
