"""Spans get from an app to the server through bursts, forks and outages, and the app never waits long for it."""

import json
import signal
import socket
import time

import pytest
from opentelemetry import trace as otel
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

import evalog
from evalog.formats.traces.otlp.requests import decode_spans
from evalog.sdk import liveness
from evalog.sdk.client import current_client
from evalog.sdk.traces.outbox import Outbox
from evalog.sdk.traces.process_outboxes import current_outbox
from evalog.tracing.otlp_json import MAX_SPAN_BYTES, encode_origin, encode_request, encode_span
from tests.flows.model_server import ModelServer, Response
from tests.support.metrics import scraped
from tests.support.processes import Server, free_port
from tests.tracing.apps import dropped, run_app, start_app, stored


def as_received(spans):
    body = encode_request((encode_origin(span), encode_span(span)) for span in spans)
    decoded = decode_spans(body, json=True)
    assert not decoded.rejected
    return decoded.items


def test_spans_arrive_as_they_would_from_opentelemetrys_encoder(provider, spans):
    values = {"text": 'é"\n', "none": "", "yes": True, "no": False, "whole": -(2**63), "zero": 0, "part": 0.5}
    values |= {"endless": float("-inf"), "bytes": b"\xff", "list": (1, 2), "object": {"a": ["b"]}}
    state = otel.TraceState([("a", "b")])
    remote = otel.SpanContext(1, 2, is_remote=True, trace_flags=otel.TraceFlags(1), trace_state=state)
    parent = otel.set_span_in_context(otel.NonRecordingSpan(remote))
    with provider.get_tracer("app", "1.0", attributes={"a": 1}).start_as_current_span(
        "outer", parent, otel.SpanKind.SERVER, values, [otel.Link(otel.SpanContext(3, 4, False), {"a": 1})]
    ) as outer:
        evalog.trace(abs)(-1)
        outer.add_event("event", values)
        outer.set_status(otel.StatusCode.ERROR, "why")
    ended = spans()
    assert as_received(ended) == decode_spans(encode_spans(ended).SerializeToString(), json=False).items


def test_a_span_with_values_that_do_not_fit_is_still_sent(provider, spans):
    values = {"half": "a\ud800", "large": 2**64, "long": "x" * MAX_SPAN_BYTES}
    provider.get_tracer("app").start_span("odd", attributes=values).end()
    [span] = as_received(spans())
    cut = "x" * 2**20 + f"[{MAX_SPAN_BYTES - 2**20} more characters were not recorded]"
    assert span.attributes == {"half": "a\ufffd", "large": str(2**64), "long": cut}


@pytest.mark.slow
def test_every_kind_of_worker_process_sends_its_spans(server, tmp_path, name):
    code = """
        import atexit, multiprocessing, random
        from concurrent.futures import ProcessPoolExecutor

        @evalog.trace
        def in_pool():
            with fork.Pool(2) as pool:
                pool.map(answer, range(5))

        if __name__ == "__main__":
            fork = multiprocessing.get_context("fork")
            with multiprocessing.get_context("spawn").Pool(1, evalog.start_tracing, [experiment]) as pool:
                pool.map(answer, ["spawned"] * 2)
            atexit.register(answer, "in an exit hook")
            evalog.start_tracing(experiment)
            for _ in range(2):
                random.seed(0)
                answer("seeded")
            with fork.Pool(2) as pool:
                pool.map(answer, range(20))
            with ProcessPoolExecutor(2, fork) as executor:
                list(executor.map(answer, range(10)))
            (process := fork.Process(target=answer, args=["process"])).start()
            process.join()
            if not os.fork():
                answer("forked")
                os._exit(0)
            os.wait()
            in_pool()
    """
    run_app(tmp_path, name, code)
    assert stored(server, name) == 2 + 1 + 2 + 20 + 10 + 1 + 1 + 1
    assert stored(server, name, "span_count = 6") == 1


@pytest.mark.slow
def test_a_burst_with_large_spans_and_feedback_outlasts_an_outage(started, tmp_path, name):
    server = started(Server(tmp_path))
    server.kill()
    code = """
        evalog.start_tracing(experiment)
        for number in range(5000):
            answer("x" * 2_000_000 if number % 1000 == 0 else "small")
        assert evalog.log_feedback(answer("rated"), "thumbs_up", False, wait=False) is None
        print("made", flush=True)
        input()
    """
    with start_app(tmp_path, name, code) as app:
        assert app.stdout.readline() == "made\n"
        server.start()
        assert "dropped" not in app.communicate("\n")[1]
    assert (stored(server, name), dropped(server, name)) == (5001, 0)
    assert stored(server, name, "feedback.thumbs_up = false") == 1


@pytest.mark.slow
def test_what_does_not_fit_in_the_buffer_is_counted_logged_and_shown(own_server, tmp_path, name):
    code = """
        evalog.start_tracing(experiment)
        for _ in range(10):
            answer("x" * 200_000)
        answer("small")
        print("made", flush=True)
        input()
    """
    own_server.process.send_signal(signal.SIGSTOP)
    with start_app(tmp_path, name, code, EVALOG_TRACE_BUFFER_MB="1") as app:
        assert app.stdout.readline() == "made\n"
        own_server.process.send_signal(signal.SIGCONT)
        assert app.communicate("\n")[1].count(f"evalog dropped a span of {name!r}") == 1
    assert (stored(own_server, name), stored(own_server, name, "question = 'small'")) == (5, 1)
    assert dropped(own_server, name) == 6
    for _ in range(2):
        report = {"report_id": "repeated", "experiment": "other", "count": 2}
        own_server.request("POST", "/api/v1/dropped-spans", json=report)
    assert scraped(own_server.url)["dropped_spans_total",] == 8
    assert f"Dropped in {name}: 6" in own_server.cli("status").stdout


def test_a_batch_that_a_proxy_finds_too_large_is_split_and_refused_spans_are_reported(monkeypatch, caplog):
    taken, reports = [], []

    def proxy(request):
        if request.path.endswith("/dropped-spans"):
            reports.append(request.body["count"])
            return Response(200, None)
        spans = request.body["resourceSpans"][0]["scopeSpans"][0]["spans"]
        if len(spans) > 2 or "too large" in spans:
            return Response(413, {})
        if len(proxied.requests) % 3 == 0:
            return Response(503, {})
        taken.extend(spans)
        return Response(200, {"partialSuccess": {"rejectedSpans": "1"}} if "bad" in spans else {})

    with ModelServer(proxy) as proxied:
        monkeypatch.setenv("EVALOG_URL", proxied.origin)
        outbox = current_outbox()
        for span in [1, 2, 3, "too large", 4, "bad", 5]:
            outbox.add_span("shop", b'{"scopeSpans":[{"spans":[', json.dumps(span).encode())
        assert outbox.flush()
    assert (taken, sum(reports)) == ([1, 2, 3, 4, "bad", 5], 2)
    assert "the server answered 413" in caplog.text


@pytest.fixture
def frozen_url():
    """A socket that takes connections and never answers, as a stopped server's does."""
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        yield f"http://127.0.0.1:{frozen.getsockname()[1]}"


@pytest.mark.slow
def test_with_the_server_down_or_frozen_nothing_waits_for_long(tmp_path, frozen_url, monkeypatch):
    code = """
        evalog.start_tracing(experiment)
        evalog.start_tracing("another")
        began = time.monotonic()
        for _ in range(100):
            evalog.log_feedback(answer("q"), "thumbs_up", True, wait=False)
        print(time.monotonic() - began, time.time())
    """
    apps = []
    for url in (frozen_url, f"http://127.0.0.1:{free_port()}"):
        (folder := tmp_path / str(len(apps))).mkdir()
        apps.append(start_app(folder, "shop", code, EVALOG_URL=url))
    ends = [(*app.communicate(), time.time()) for app in apps]
    for printed, logged, ended in ends:
        calls_took, exit_began = map(float, printed.split())
        # The machine may be busy, so these allow for more than the 5 s that an exit takes at most.
        assert calls_took < 3 and ended - exit_began < 7.5
        assert "that are waiting (200) are lost" in logged

    monkeypatch.setenv("EVALOG_URL", frozen_url)
    began = time.monotonic()
    with pytest.raises(evalog.UnavailableError):
        evalog.log_feedback("a" * 32, "thumbs_up", True)
    assert time.monotonic() - began < 7.5


@pytest.mark.slow
def test_a_call_outwaits_a_slow_server_but_not_a_frozen_one(frozen_url, monkeypatch):
    monkeypatch.setattr(liveness, "ASK_EVERY_SECONDS", 0.1)
    monkeypatch.setattr(liveness, "ANSWER_SECONDS", 0.5)
    monkeypatch.setenv("EVALOG_RETRY_SECONDS", "0")
    monkeypatch.setenv("EVALOG_URL", frozen_url)
    with pytest.raises(evalog.UnavailableError):
        evalog.delete_traces(["a" * 32])
    monkeypatch.setattr(liveness, "ANSWER_SECONDS", 10)
    with ModelServer(lambda request: time.sleep(1.5) or Response(200, None)) as slow:
        monkeypatch.setenv("EVALOG_URL", slow.origin)
        evalog.delete_traces(["a" * 32])
    assert len(slow.requests) == 1


@pytest.mark.slow
def test_an_exit_does_not_wait_again_after_its_workers_have(tmp_path, frozen_url):
    code = """
        import multiprocessing
        evalog.start_tracing(experiment)
        answer("parent")
        multiprocessing.get_context("fork").Process(target=answer, args=["worker"]).start()
        print(time.time())
    """
    printed, _ = run_app(tmp_path, "shop", code, EVALOG_URL=frozen_url)
    # Two waits in a row take 8 s.
    assert time.time() - float(printed) < 7.5


def test_large_spans_leave_room_for_small_ones(frozen_url, monkeypatch):
    monkeypatch.setenv("EVALOG_URL", frozen_url)
    outbox, dropped_for = Outbox(current_client(), 8 * 2**20), []
    monkeypatch.setattr(outbox, "start", lambda: None)
    monkeypatch.setattr(outbox, "drop", lambda experiment, *_: dropped_for.append(experiment))
    for experiment, size, count in (("large", 100_000, 100), ("small", 2000, 400)):
        for _ in range(count):
            outbox.add_span(experiment, b"", bytes(size))
    assert dropped_for == ["large"] * 27


@pytest.mark.slow
def test_starting_again_changes_the_experiment_and_a_bad_name_changes_nothing(server, tmp_path, name):
    code = """
        evalog.start_tracing(experiment)
        for bad in (None, 0, " ", "x" * 5000):
            try:
                evalog.start_tracing(bad)
            except evalog.InvalidInputError:
                answer("first")
        evalog.start_tracing(experiment + "_next")
        answer("second")
        evalog.start_tracing(experiment)
        answer("first")
    """
    run_app(tmp_path, name, code)
    assert (stored(server, name), stored(server, f"{name}_next")) == (5, 1)
