"""A reply that ends early must never pass for a whole one with fewer rows."""

from contextlib import closing, suppress

import pytest

import evalog
from evalog.projections.storage.clickhouse import ClickHouse, Database
from evalog.schemas.errors import UnavailableError
from tests.faults.lossy_proxy import LossyProxy


@pytest.mark.slow
def test_a_reply_cut_at_any_byte_is_an_outage(clickhouse):
    sql = "SELECT number FROM numbers(4) SETTINGS max_block_size = 2"
    with LossyProxy.before(clickhouse) as proxy, closing(ClickHouse(proxy.url)) as engine:
        database = Database(engine, "default")
        for read in (lambda: database.query(sql), lambda: database.raw(sql, {}, "RowBinary")):
            whole, wrong = read(), []
            for length in range(0, 200, 3):
                passed = bytearray()

                def cut(reply, passed=passed, length=length):
                    room = length - len(passed)
                    passed += reply
                    return reply[: max(room, 0)] if len(reply) > room else None

                proxy.cut = cut
                with suppress(UnavailableError):
                    wrong += [length] if read() != whole else []
            del proxy.cut
            assert (wrong, read()) == ([], whole)


def test_the_sdk_asks_again_when_a_reply_is_cut_inside_its_headers(server, name, monkeypatch):
    evalog.create_dataset(name)
    with LossyProxy.before(server.url) as proxy:
        monkeypatch.setenv("EVALOG_URL", proxy.url)
        lengths = [20]
        proxy.cut = lambda reply: reply[: lengths.pop()] if lengths else None
        assert (evalog.get_dataset(name).name, lengths) == (name, [])
