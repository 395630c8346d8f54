"""A record outlives its source trace, whose id then belongs to nobody."""

from evalog.formats.traces.otlp.requests import decode_spans
from evalog.schemas.api.access import Grant
from evalog.schemas.api.datasets import CommitRequest, Edit, NewDataset
from evalog.schemas.api.traces import NewAssessment
from evalog.server.access.caller import Caller
from evalog.server.access.rights import Rights
from evalog.server.wiring import Services
from evalog.streams.installation import Installation, Locations
from tests.support.processes import eventually
from tests.support.spans import body_of, chat_trace, id_of


def test_only_its_own_experiment_reaches_the_record(tmp_path):
    with Installation(Locations(tmp_path)) as installation:
        installation.start()
        eventually(lambda: installation.why_unready() is None)
        spans = chat_trace("q")
        trace_id = id_of(spans)

        def writer_of(experiment):
            grants = [Grant("u", "write", experiment=experiment), Grant("u", "create", namespace="*")]
            rights = Rights.of("u", grants)
            return Services(installation).limited_to(rights), Caller(rights.actor, "api", rights)

        def send(experiment):
            services, caller = writer_of(experiment)
            decoded = decode_spans(body_of(spans), json=False).items
            services.traces.wait_until_visible(services.ingest.spans(decoded, experiment, caller.actor))

        def version_after_expectation_from(experiment):
            services, caller = writer_of(experiment)
            services.traces.assess(caller, trace_id, NewAssessment("expectation", "answer", experiment))
            installation.capturer.follow_up([trace_id])
            return services.datasets.find("t").version

        send("home")
        services, caller = writer_of("home")
        services.writes.create(caller, NewDataset("t"))
        edit = Edit(op="trace", source={"trace": {"trace_id": trace_id}})
        services.writes.edit(caller, "t", CommitRequest(edits=[edit]))
        installation.table_sets.current.command("TRUNCATE TABLE trace_parts")

        assert version_after_expectation_from("other") == 1
        assert version_after_expectation_from("home") == 2
        send("other")
        assert version_after_expectation_from("other") == 2
