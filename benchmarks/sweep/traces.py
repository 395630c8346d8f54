"""The sweep's sections on traces and rules."""

import itertools
import random
import time

import grpc

import evalog
from benchmarks import peers
from benchmarks.span_bodies import SPANS_PER_REQUEST, rag_trace, repeated_bodies, request_body
from tests.support.processes import eventually
from tests.support.spans import body_of

GRPC_EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


def many_spans(bench, count):
    experiment = evalog.create_experiment("bench")
    bodies, trace_ids = zip(*itertools.islice(repeated_bodies(), count // SPANS_PER_REQUEST), strict=True)
    bench.once({"HTTP: send them, 512 a request": lambda: bench.send(bodies)})
    assert evalog.count_traces() * 4 == len(bodies) * SPANS_PER_REQUEST
    # Parts written at full speed go on merging for a while.
    peers.wait_until_idle()
    bench.mlflow(f"ids = {trace_ids!r}; import random; where = [{experiment.experiment_id!r}]")

    def first_page(filter):
        return lambda: list(evalog.list_traces(filter, limit=50))

    bench.often(
        {
            "SDK: open a trace": lambda: evalog.get_trace(random.choice(trace_ids)),
            "SDK: first 50 traces": first_page(None),
            "SDK: first 50 of a filter on latency": first_page("latency_ms > 2000"),
            "SDK: text that no trace has": first_page("text CONTAINS 'no such words'"),
            "SDK: filter on a span's attribute": first_page("attributes.tool.name = 'look_up_order'"),
            "SDK: log feedback": lambda: evalog.log_feedback(random.choice(trace_ids), "good", True),
            "SDK: p95 of latency, by model": lambda: evalog.query_metrics(
                "latency_ms", "p95", group_by="model"
            ),
            "SDK: dashboard with a filter": lambda: evalog.get_dashboard("bench", filter="latency_ms > 2000"),
            "CLI: `trace list`": lambda: bench.cli("trace", "list"),
            "MLflow: `get_trace`": lambda: bench.mlflow(
                "assert mlflow.get_trace('tr-' + random.choice(ids))"
            ),
            "MLflow: `search_traces`, 50": lambda: bench.mlflow(
                "assert len(mlflow.search_traces(locations=where, max_results=50)) == 50"
            ),
            "Web: open the traces": lambda: bench.web(experiment, "traces", "gpt-4"),
            "Web: open the dashboard": lambda: bench.web(experiment, "dashboard", "Traffic", "main"),
        }
    )
    bench.close_page()
    bench.rebuild()


def single_spans(bench, count):
    def bodies():
        traces = (rag_trace(number, time.time_ns()) for number in range(count // 4))
        return [body_of([span], "bench") for trace in traces for span in trace]

    def send_by_grpc():
        with grpc.insecure_channel(f"127.0.0.1:{bench.server.grpc_port}") as channel:
            bench.until_readable(channel.unary_unary(GRPC_EXPORT), by_grpc)

    by_http, by_grpc = bodies(), bodies()
    bench.once(
        {"HTTP: send them in turn": lambda: bench.send(by_http), "gRPC: send them in turn": send_by_grpc}
    )
    assert evalog.count_traces("span_count = 4") == 2 * (count // 4)
    bench.rebuild()


def agent_trace(count):
    """Many rounds of retrieval, tool and model below one root, which ends last."""
    rounds = [rag_trace(number, time.time_ns()) for number in range(count // 4)]
    root = rounds[-1][-1]
    root.start_time_unix_nano -= 60 * 10**9
    for span in (spans := list(itertools.chain(*rounds)))[:-1]:
        span.trace_id, span.parent_span_id = root.trace_id, span.parent_span_id or root.span_id
    return spans


def large_trace(bench, count):
    experiment, ds = evalog.create_experiment("bench"), evalog.create_dataset("captured")
    whole, spans = body_of(agent_trace(count), "bench"), agent_trace(count)
    pieces = [body_of(spans[first : first + 50], "bench") for first in range(0, len(spans), 50)]
    trace_id = spans[0].trace_id.hex()

    def open_trace():
        assert len(evalog.get_trace(trace_id).spans) == len(spans)

    bench.once(
        {
            "HTTP: send it in one request": lambda: bench.send([whole]),
            "HTTP: send it 50 spans a request": lambda: bench.send(pieces),
            "SDK: add it to a dataset": lambda: ds.add_traces([trace_id]),
        }
    )
    bench.often(
        {
            "SDK: open it": open_trace,
            "CLI: `trace show`": lambda: bench.cli("trace", "show", trace_id),
            "MLflow: `get_trace`": lambda: bench.mlflow(f"assert mlflow.get_trace('tr-{trace_id}')"),
            "Web: open it": lambda: bench.web(
                experiment, f"traces?trace={trace_id}", "retrieve", "[role=tree]"
            ),
            "SDK: log feedback": lambda: evalog.log_feedback(trace_id, "good", True),
        }
    )


def many_rules(bench, count):
    """Each rule takes the traces of one user in 1,000, into a dataset of its own."""
    experiment = evalog.create_experiment("bench")
    datasets, rules = [evalog.create_dataset(f"captured_{number}") for number in range(count)], []
    bodies, trace_ids = zip(*(request_body(number, traces=125) for number in range(80)), strict=True)

    def create_rules():
        for number, ds in enumerate(datasets):
            filter = f"attributes.user.id = 'user-{999 - number}' AND latency_ms > 100"
            rules.append(evalog.create_capture_rule(f"rule-{number}", ds, filter))

    def capture():
        bench.send(bodies)
        for ds in datasets:
            eventually(lambda ds=ds: len(ds) == 10, 600)

    def follow_expectation():
        evalog.log_expectation(trace_ids[-1], "expected_response", "Corrected.")
        eventually(lambda: datasets[0].count("expectations.expected_response = 'Corrected.'"), 600)

    bench.once(
        {
            "SDK: create them": create_rules,
            "HTTP: 40,000 spans, until captured": capture,
            "SDK: an expectation, until it reaches its record": follow_expectation,
            "SDK: backfill one": lambda: rules[0].backfill(),
        }
    )
    bench.often(
        {
            "SDK: preview one": rules[0].preview,
            "CLI: `rule list`": lambda: bench.cli("rule", "list"),
            "Web: open the rules": lambda: bench.web(experiment, "rules", "rule-0", "main"),
        }
    )
