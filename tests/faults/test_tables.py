"""What ClickHouse does to the tables by itself, and losing them altogether."""

import evalog
from evalog.projections.storage.clickhouse import ClickHouse, Database
from evalog.projections.storage.tables import TableSets
from tests.support.processes import Server, as_admin
from tests.support.spans import chat_trace, send


def test_old_answers_survive_later_writes_merges_and_the_loss_of_clickhouse(
    tmp_path, kafka, clickhouse, started
):
    server = started(Server(tmp_path, kafka, clickhouse))
    tables = TableSets(ClickHouse(as_admin(server.clickhouse))).current
    names = [
        name
        for (name,) in tables.query("SHOW TABLES")
        if name in ("revisions", "commits", "traces", "rollups")
    ]
    for name in names:
        tables.command(f"SYSTEM STOP MERGES {tables.name}.{name}")
    ds = evalog.create_dataset("old")

    def write(number):
        ds.merge_records(
            [{"inputs": {"q": q}, "tags": {"round": str(number)}} for q in range(number, number + 3)]
        )
        ds.delete_records(ds.records()[0].dataset_record_id)

    def answers():
        old = [ds.at(version) for version in range(1, 5)]
        return (
            ds.versions()[:4],
            [(each.records(), each.records("tags.round = '1'")) for each in old],
            list(ds.diff(1, 4)),
            evalog.search_traces(include_runs=True),
            evalog.query_metrics("latency_ms", "p95"),
        )

    for number in range(2):
        write(number)
        evalog.log_feedback(send(server, "app", chat_trace("q"))[0], "stars", number)
    before = answers()
    assert (len(names), len(before[2]), len(before[3])) == (4, 4, 2)
    write(1)
    ds.restore(1)
    assert answers() == before
    for name in names:
        tables.command(f"SYSTEM START MERGES {tables.name}.{name}")
        tables.command(f"OPTIMIZE TABLE {name} FINAL")
    assert answers() == before
    # A clean stop leaves the consumer group's offsets at the end of the log.
    versions = ds.versions()
    server.stop()
    for database in (tables.name, server.name):
        Database(tables.clickhouse, "default").command(f"DROP DATABASE {database} SYNC")
    server.start()
    assert (answers(), ds.versions()) == (before, versions)
