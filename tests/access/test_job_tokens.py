"""The token that a job gets in place of its starter's."""

import pytest

from evalog.schemas.errors import PermissionDeniedError, WrongTokenError
from evalog.server.access.guard import Access
from evalog.server.access.logins import Logins
from evalog.streams.catalog import Catalog
from evalog.streams.logs.embedded import EmbeddedLog


def test_it_is_not_the_owners_cannot_administer_and_ends_with_the_job(tmp_path):
    log = EmbeddedLog(tmp_path / "log.sqlite")
    logins = Logins(Catalog(log), "the-owners", required=True)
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
