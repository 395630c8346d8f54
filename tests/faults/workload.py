"""Clients that write, read, send traces and evaluate through any of several servers, and keep a history."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from urllib3.exceptions import HTTPError

import evalog
from evalog.streams.logs.base import DATASET_EDITS, TOPIC_PARTITIONS
from tests.faults.checker import MEASURES
from tests.faults.history import (
    ACKNOWLEDGED,
    REJECTED,
    ROWS_PER_COMMIT,
    History,
    Outcome,
    Read,
    SentTrace,
    Write,
)
from tests.support.processes import eventually
from tests.support.spans import PROTOBUF, body_of, chat_trace, id_of

_SHARED = "inputs.shared = true"
_LINES_PER_RUN = 20


class Unanswered(Exception):
    """The request may or may not have taken effect."""


class Workload:
    """The SDK must point at one of the servers. Each client rests `pace` seconds between requests, on average."""

    def __init__(self, servers, seed, pace):
        self.history = History()
        self._servers = servers
        self._seed = seed
        self._pace = pace
        self._stopping = threading.Event()
        self._clients = []
        self._datasets = {
            each.dataset_id: each
            for each in (
                evalog.create_dataset(f"written-{at}") for at in range(TOPIC_PARTITIONS[DATASET_EDITS])
            )
        }
        self._newest = dict.fromkeys(self._datasets, 0)
        self._captured = evalog.create_dataset("captured")
        evalog.create_capture_rule("failures", self._captured, "error = true")

    @contextmanager
    def running(self):
        steps = [*[self._write] * 4, *[self._read] * 2, *[self._send_trace] * 2, self._evaluate]
        with ThreadPoolExecutor(len(steps)) as pool:
            self._clients = [pool.submit(self._repeat, at, step) for at, step in enumerate(steps)]
            try:
                yield
            finally:
                self._stopping.set()
        for client in self._clients:
            client.result()

    def progress(self):
        """How many commits, reads and traces have succeeded. Raises whatever stopped a client."""
        for client in self._clients:
            if client.done():
                client.result()
        writes, traces = (
            sum(each.outcome == ACKNOWLEDGED for each in sent)
            for sent in (self.history.writes, self.history.traces)
        )
        return writes, len(self.history.reads), traces

    def _repeat(self, client, step):
        chance = random.Random(f"{self._seed}/{client}")
        for number in itertools.count():
            if self._stopping.wait(chance.uniform(0, 2 * self._pace)):
                return
            with suppress(Unanswered):
                step(chance, f"{client}-{number}")

    def _ask(self, chance, method, path, expected=(200,), **arguments):
        try:
            response = chance.choice(self._servers).request(method, path, **arguments)
        except HTTPError:
            raise Unanswered from None
        if response.status in expected:
            return response
        if response.status not in (202, 503):
            self.history.surprises.append(f"{method} {path}: {response.status} {response.data[:300]}")
        raise Unanswered

    def _insist(self, chance, *request, **arguments):
        """Repeats a request that got no answer, but sometimes gives up and leaves its outcome unknown."""
        while True:
            try:
                return self._ask(chance, *request, **arguments)
            except Unanswered:
                if chance.random() < 0.2 or self._stopping.wait(2 * self._pace):
                    raise

    def _write(self, chance, commit_id):
        dataset, roll = chance.choice(list(self._datasets)), chance.random()
        # Some race for the next version, and some expect one that is long gone.
        guard = None if roll > 0.3 else self._newest[dataset] if roll > 0.1 else self._newest[dataset] // 2
        self.history.writes.append(write := Write(commit_id, dataset, guard))
        # A few are too large for one message, and travel in parts.
        filler = "x" * 400_000 if chance.random() < 0.02 else None
        edits = [
            {"inputs": {"commit": commit_id, "row": row}, "outputs": filler} for row in range(ROWS_PER_COMMIT)
        ]
        edits.append({"inputs": {"shared": True}, "outputs": commit_id})
        body = {"commit_id": commit_id, "expected_version": guard, "edits": edits}
        for _ in range(2 if chance.random() < 0.1 else 1):
            response = self._insist(
                chance, "POST", f"/api/v1/datasets/{dataset}/commits", (200, 409), json=body
            )
            if response.status == 409:
                write.outcome = REJECTED
                if guard is None:
                    self.history.surprises.append(f"{write} met a conflict: {response.data}")
                return
            version = response.json()["version"]
            write.ended = write.ended or time.monotonic()
            write.replies.append((version["number"], version["chain"]))
            write.outcome, self._newest[dataset] = ACKNOWLEDGED, version["number"]

    def _read(self, chance, _):
        dataset, began = chance.choice(list(self._datasets)), time.monotonic()
        path = f"/api/v1/datasets/{dataset}"
        info, ended = self._ask(chance, "GET", path).json(), time.monotonic()
        at = {"version": info["version"]}
        count = self._insist(chance, "GET", f"{path}/records/count", fields=at).json()["count"]
        shared = self._insist(chance, "GET", f"{path}/records", fields=at | {"filter": _SHARED}).json()[
            "records"
        ]
        last_commit = shared[0]["outputs"] if shared else None
        self.history.reads.append(
            Read(dataset, began, ended, info["version"], info["chain"], count, last_commit)
        )

    def _send_trace(self, chance, name):
        failed, roll = chance.random() < 0.3, chance.random()
        root, child = trace = chat_trace(
            f"question {name}", latency_ms=chance.randrange(1, 90_000), error=failed
        )
        self.history.traces.append(sent := SentTrace(id_of(trace), failed))
        if roll < 0.05:
            headers = PROTOBUF | {"Content-Encoding": "gzip"}
            self._insist(chance, "POST", "/v1/traces", (400,), body=body_of(trace), headers=headers)
            sent.outcome = REJECTED
            return
        # In two requests, twice over, or once.
        for spans in [[child], [root]] if roll < 0.4 else [trace, trace] if roll < 0.5 else [trace]:
            self._insist(chance, "POST", "/v1/traces", body=body_of(spans), headers=PROTOBUF)
        sent.outcome = ACKNOWLEDGED

    def _evaluate(self, chance, _):
        @evalog.scorer
        def value(outputs):
            self._stopping.wait(self._pace * outputs)
            return outputs

        rows = [{"inputs": {"line": number}, "outputs": number} for number in range(_LINES_PER_RUN)]
        self.history.runs[evalog.evaluate(data=rows, scorers=[value]).id] = _LINES_PER_RUN

    def settle(self, patience):
        """Waits until the processors have no lag and the rule has had its look at every trace."""
        for server in self._servers:
            eventually(server.is_healthy, patience)
        self._servers[0].wait_for_processors(patience)
        # A capture that never comes is for the checker to report.
        with suppress(AssertionError):
            eventually(lambda: len(self._captured) >= evalog.count_traces("error = true"), patience)

    def outcome(self):
        runs = {run.id: run for run in evalog.search_runs()}

        def series(metric):
            aggregate = "count" if metric in ("traces", "errors") else "sum"
            return {point.time: point.value for point in evalog.query_metrics(metric, aggregate, since=None)}

        return Outcome(
            versions={key: each.versions() for key, each in self._datasets.items()},
            rows={
                key: [
                    (record.inputs["commit"], record.inputs["row"])
                    for record in each
                    if "row" in record.inputs
                ]
                for key, each in self._datasets.items()
            },
            traces=list(evalog.list_traces()),
            captured=[record.source["trace"]["trace_id"] for record in self._captured],
            ever_captured=sum(version.added for version in self._captured.versions()),
            runs=runs,
            lines={key: [(line.number, line.scores) for line in run.lines()] for key, run in runs.items()},
            rollups={metric: series(metric) for metric in MEASURES},
            run_score=sum(series("runs.value").values()),
            unverified=[
                cause for each in (*self._datasets.values(), self._captured) if (cause := _unverified(each))
            ],
            set_aside=self._servers[0].request("GET", "/api/v1/status").json()["set_aside"],
        )


def _unverified(dataset):
    try:
        dataset.verify()
    except evalog.IntegrityError as error:
        return str(error)
    return None
