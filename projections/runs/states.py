"""The `runs` table: finding runs as they stood at the checkpoint."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from evalog.projections.filters.sql import Compiler, FilterField, Sql
from evalog.projections.storage.clickhouse import Database
from evalog.projections.visibility import EVERYTHING, Visibility
from evalog.schemas.api.runs import RunInfo
from evalog.schemas.names import to_ms

# A run's start in Unix milliseconds, and its id. Listings are sorted by this, and a page continues after one.
RunSortKey = tuple[int, str]

_START = "toUnixTimestamp64Milli(start_time)"
_read_info = msgspec.json.Decoder(RunInfo).decode


class RunRow(msgspec.Struct, gc=False):
    run_id: str
    log_offset: int
    log_partition: int
    start_time: int
    state: str
    log_entry: str


class RunState(NamedTuple):
    """A run after the event at `offset`. Its lines are read as of that event too."""

    info: RunInfo
    offset: int
    # Its caller has gone silent. It shows as failed, but has not ended, and its caller may still go on with it.
    has_lapsed: bool = False

    @property
    def has_ended(self) -> bool:
        return self.info.status != "running" and not self.has_lapsed


class RunQuery(NamedTuple):
    """Says which runs to find. Each of `tags` is KEY or KEY=VALUE."""

    filter: str | None = None
    name: str | None = None
    experiment: str | None = None
    dataset_id: str | None = None
    version: int | None = None
    base_run_id: str | None = None
    tags: Sequence[str] = ()
    flow_digest: str | None = None
    visibility: Visibility = EVERYTHING


def _text(*path: str) -> str:
    return f"JSONExtractString(state, {', '.join(map(repr, path))})"


def _fields(now: int) -> dict[str, FilterField]:
    updated = f"toUnixTimestamp64Milli(parseDateTime64BestEffort({_text('update_time')}, 3, 'UTC'))"
    lapsed = f"ifNull({updated} + 1000 * JSONExtract(state, 'lease_seconds', 'Nullable(Float64)') < {now}, 0)"
    status = f"if({_text('status')} = 'running' AND {lapsed}, 'failed', {_text('status')})"
    return {
        **{
            name: FilterField(_text(name), "text")
            for name in ("name", "experiment", "created_by", "base_run_id")
        },
        **{name: FilterField(f"JSONExtractRaw(state, '{name}')", "keyed") for name in ("tags", "metrics")},
        "run_id": FilterField("run_id", "text"),
        "status": FilterField(status, "text", choices=("running", "completed", "failed", "cancelled")),
        "flow": FilterField(_text("flow", "name"), "text"),
        "start_time": FilterField(_START, "time"),
    }


def state_before(database: Database, run_id: str, offset: int) -> RunState | None:
    rows = database.query(
        f"""SELECT state, log_offset FROM runs WHERE run_id = {{id:String}} AND log_offset < {offset}
            ORDER BY log_offset DESC LIMIT 1""",
        {"id": run_id},
    )
    return RunState(_read_info(rows[0][0]), rows[0][1]) if rows else None


def as_seen_at(state: RunState, now: int) -> RunState:
    """Marks a running run as failed if its caller has been silent past its lease, and says why a run has no seal.

    A caller that dies appends no event. This is decided when the run is read, so that the fold needs no
    clock.
    """
    info = state.info
    if (
        info.status == "running"
        and info.lease_seconds
        and to_ms(info.update_time) + 1000 * info.lease_seconds < now
    ):
        info.status, info.end_time = "failed", info.update_time
        info.error = f"its caller has reported nothing for {info.lease_seconds:g} s, and has probably died"
        state = state._replace(has_lapsed=True)
    if not info.sealable:
        info.no_seal_because = "it was stored by evalog 0.1.0, which sealed no runs"
    elif not info.seal:
        info.no_seal_because = "its caller never ended it" if state.has_lapsed else "it is still running"
    return state


def find_runs(
    database: Database,
    checkpoints: Mapping[int, int],
    query: RunQuery,
    after: RunSortKey | None,
    limit: int,
    now: int,
) -> list[RunState]:
    """Returns matching runs, newest first.

    `checkpoints` has each partition's first offset that is not yet visible.
    """
    sql = Sql()
    terms = [Compiler(_fields(now), sql).condition(query.filter), query.visibility.of_runs(sql)]
    for column, wanted in (
        (_text("name"), query.name),
        (_text("experiment"), query.experiment),
        (_text("flow", "digest"), query.flow_digest),
        (_text("base_run_id"), query.base_run_id),
        (_text("dataset", "dataset_id"), query.dataset_id),
        ("JSONExtractRaw(state, 'dataset', 'version')", query.version),
    ):
        if wanted is not None:
            terms.append(f"{column} = {sql.bind(str(wanted), 'String')}")
    for key, equals, value in (tag.partition("=") for tag in query.tags):
        path = f"state, 'tags', {sql.bind(key, 'String')}"
        terms.append(f"JSONHas({path})")
        if equals:
            terms.append(f"JSONExtractString({path}) = {sql.bind(value, 'String')}")
    if after:
        terms.append(f"({_START}, run_id) < ({after[0]}, {sql.bind(after[1], 'String')})")
    visible = [f"(log_partition = {at} AND log_offset < {end})" for at, end in checkpoints.items()]
    rows = database.query(
        f"""SELECT state, log_offset FROM runs
            PREWHERE (run_id, log_offset) IN (
                SELECT run_id, max(log_offset) FROM runs WHERE {" OR ".join(visible) or 0} GROUP BY run_id)
            WHERE {" AND ".join(terms)} ORDER BY start_time DESC, run_id DESC LIMIT 1 BY run_id LIMIT {limit}""",
        sql.parameters,
    )
    return [as_seen_at(RunState(_read_info(state), offset), now) for state, offset in rows]
