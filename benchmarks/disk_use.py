"""Bytes on disk for each span and record, in the embedded log and tables."""

from contextlib import closing

import evalog
from benchmarks.harness import evalog_server, print_table
from benchmarks.span_bodies import SPANS_PER_REQUEST, request_body
from benchmarks.workloads import records
from evalog.projections.storage.clickhouse import ClickHouse, Database
from tests.support.spans import post_body

REQUESTS = 200
RECORDS = 100_000


def send_spans(server):
    for number in range(REQUESTS):
        post_body(server, request_body(number)[0])
    return REQUESTS * SPANS_PER_REQUEST


def merge_records(_server):
    evalog.create_dataset("sized").merge_records(records(0, RECORDS))
    return RECORDS


def measured(name, write):
    with evalog_server() as server:
        count = write(server)
        server.wait_for_processors(300)
        server.stop()
        log = sum(path.stat().st_size for path in server.data_dir.glob("log.sqlite*"))
        with closing(ClickHouse(server.data_dir / "tables")) as engine:
            parts = "SELECT sum(bytes_on_disk) FROM system.parts WHERE active"
            [[tables]] = Database(engine, "default").query(parts)
        return name, log / count, tables / count


if __name__ == "__main__":
    print_table(
        ("Bytes for each", "Log", "Tables"), [measured("Span", send_spans), measured("Record", merge_records)]
    )
