"""A record outlives its source trace, whose id then belongs to nobody."""

from evalog.formats.traces.otlp.requests import decode_spans
from evalog.projections.storage.tables import TableSets
from evalog.schemas.api.access import Grant
from evalog.schemas.api.datasets import CommitRequest, Edit, NewDataset
from evalog.schemas.api.traces import NewAssessment
from evalog.server.access.caller import Caller
from evalog.server.access.rights import Rights
from evalog.server.capture.capturer import Capturer
from evalog.server.datasets.service import Datasets
from evalog.server.datasets.writing.service import DatasetWrites
from evalog.server.ingest.service import Ingest
from evalog.server.traces.service import Traces
from evalog.streams.processors.running import Processors
from tests.support.in_process import runtime_in
from tests.support.processes import eventually
from tests.support.spans import body_of, chat_trace, id_of


def test_only_its_own_experiment_reaches_the_record(tmp_path):
    with runtime_in(tmp_path) as runtime:
        runtime.start()
        get = runtime.wiring.get
        eventually(lambda: get(Processors).why_unready() is None)
        spans = chat_trace("q")
        trace_id = id_of(spans)

        def writer_of(experiment):
            grants = [Grant("u", "write", experiment=experiment), Grant("u", "create", namespace="*")]
            rights = Rights.of("u", grants)
            return Caller(rights.actor, "api", rights)

        def send(experiment):
            caller = writer_of(experiment)
            decoded = decode_spans(body_of(spans), json=False).items
            get(Traces, caller).wait_until_visible(
                get(Ingest, caller).spans(decoded, experiment, caller.actor)
            )

        def version_after_expectation_from(experiment):
            caller = writer_of(experiment)
            get(Traces, caller).assess(caller, trace_id, NewAssessment("expectation", "answer", experiment))
            get(Capturer).follow_up([trace_id], done=())
            return get(Datasets, caller).find("t").version

        send("home")
        caller = writer_of("home")
        get(DatasetWrites, caller).create(caller, NewDataset("t"))
        edit = Edit(op="trace", source={"trace": {"trace_id": trace_id}})
        get(DatasetWrites, caller).edit(caller, "t", CommitRequest(edits=[edit]))
        get(TableSets).current.command("TRUNCATE TABLE trace_parts")

        assert version_after_expectation_from("other") == 1
        assert version_after_expectation_from("home") == 2
        send("other")
        assert version_after_expectation_from("other") == 2
