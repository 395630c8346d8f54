"""The promises, checked against a history. Each check yields what was broken."""

from collections import Counter, defaultdict

from tests.faults.history import ACKNOWLEDGED, REJECTED, ROWS_PER_COMMIT

# What a trace adds to each metric.
MEASURES = {
    "traces": lambda trace: 1,
    "errors": lambda trace: trace.error,
    "latency_ms": lambda trace: trace.latency_ms,
    "input_tokens": lambda trace: trace.input_tokens or 0,
}


def _writes(history, outcome):
    made = defaultdict(list)
    for dataset, versions in outcome.versions.items():
        if [version.number for version in versions] != list(range(1, len(versions) + 1)):
            yield f"gap: the versions of {dataset} are not numbered 1 to {len(versions)}"
        for version in versions:
            made[dataset, version.commit_id].append((version.number, version.chain))
    for write in history.writes:
        found = made.pop((write.dataset, write.commit_id), [])
        if len(found) > 1:
            yield f"duplicated: {write} made {found}"
        elif write.outcome == ACKNOWLEDGED and not found:
            yield f"lost: {write}"
        elif write.outcome == REJECTED and found:
            yield f"rejected but applied: {write}"
        elif found and set(write.replies) - set(found):
            yield f"rewritten: {write} is now {found}"
        elif found and write.expected_version not in (None, found[0][0] - 1):
            yield f"guard ignored: {write} made {found}"
    for dataset, commit_id in made:
        yield f"invented: nobody sent {commit_id} to {dataset}"


def _records(history, outcome):
    for dataset, versions in outcome.versions.items():
        wanted = Counter((each.commit_id, row) for each in versions for row in range(ROWS_PER_COMMIT))
        found = Counter(outcome.rows[dataset])
        if found != wanted:
            yield f"wrong records: {dataset} lacks {list(wanted - found)} and has {list(found - wanted)}"


def _whole_versions(history, outcome):
    for read in history.reads:
        version = next((each for each in outcome.versions[read.dataset] if each.number == read.version), None)
        if read.version and (version is None or version.chain != read.chain):
            yield f"rewritten: {read} saw a version that is gone"
        elif (read.records, read.last_commit) != (
            (ROWS_PER_COMMIT * read.version + 1, version.commit_id) if version else (0, None)
        ):
            yield f"half a version: {read}"


def _real_time_order(history, outcome):
    """A read shows at least what any client had been shown or told before it began, through any server."""
    known = [(read.ended, read.dataset, read.version) for read in history.reads]
    known += [(write.ended, write.dataset, write.replies[0][0]) for write in history.writes if write.replies]
    known.sort(reverse=True)
    floor = Counter()
    for read in sorted(history.reads, key=lambda read: read.began):
        while known and known[-1][0] < read.began:
            _, dataset, version = known.pop()
            floor[dataset] = max(floor[dataset], version)
        if read.version < floor[read.dataset]:
            yield f"went backwards: {read} after version {floor[read.dataset]}"


def _traces(history, outcome):
    found = defaultdict(list)
    for trace in outcome.traces:
        found[trace.trace_id].append(trace.span_count)
    for sent in history.traces:
        spans = found.pop(sent.trace_id, [])
        if len(spans) > 1 or sum(spans) > 2:
            yield f"duplicated trace: {sent} has {spans} spans"
        elif sent.outcome == ACKNOWLEDGED and spans != [2]:
            yield f"lost trace: {sent} has {spans} spans"
        elif sent.outcome == REJECTED and spans:
            yield f"rejected but stored: {sent}"
    for trace_id in found:
        yield f"invented trace: {trace_id}"


def _capture(history, outcome):
    wanted, found = Counter(each.trace_id for each in outcome.traces if each.error), Counter(outcome.captured)
    if found != wanted or outcome.ever_captured != wanted.total():
        yield (
            f"wrong capture: missed {list(wanted - found)}, took {list(found - wanted)}, "
            f"added {outcome.ever_captured} of {wanted.total()}"
        )


def _runs(history, outcome):
    for run_id, planned in history.runs.items():
        run = outcome.runs.get(run_id)
        shown = run and (run.status, run.counts.total, outcome.lines[run_id])
        if shown != ("completed", planned, [(number, {"value": number}) for number in range(planned)]):
            yield f"wrong run: {run_id} of {planned} lines is {shown}"


def _rollups(history, outcome):
    for metric, measure in MEASURES.items():
        recount = Counter()
        for trace in outcome.traces:
            recount[trace.start_time.replace(second=0, microsecond=0)] += measure(trace)
        rolled = outcome.rollups[metric]
        for minute in recount.keys() | rolled.keys():
            if abs((rolled.get(minute) or 0) - recount[minute]) > 1e-3:
                yield f"wrong rollup: {metric} at {minute} is {rolled.get(minute)}, not {recount[minute]}"
    total = sum(scores["value"] for lines in outcome.lines.values() for _, scores in lines)
    if outcome.run_score != total:
        yield f"wrong rollup: the runs' scores add up to {outcome.run_score}, not {total}"


def _complaints(history, outcome):
    yield from (f"unexpected reply: {each}" for each in history.surprises)
    yield from (f"does not verify: {each}" for each in outcome.unverified)
    yield from (f"set aside: {each}" for each in outcome.set_aside)


_CHECKS = (
    _writes,
    _records,
    _whole_versions,
    _real_time_order,
    _traces,
    _capture,
    _runs,
    _rollups,
    _complaints,
)


def violations(history, outcome):
    return [violation for check in _CHECKS for violation in check(history, outcome)]
