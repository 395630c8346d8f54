"""An app that makes traced calls with one SDK, and prints what they cost. It runs in that SDK's environment."""

import json
import os
import sys
import time

QUESTION = "Do you ship to Peru, and how long does it take? "
ANSWER = "We ship to Peru within ten working days. " * 10
HISTORY = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": ANSWER}] * 10
WARM_UP_CALLS = 50
# The SDK is flushed after this many calls, since the others would otherwise drop spans from their full queues.
CALLS_AT_ONCE = 250


def evalog_sdk(url, experiment):
    import evalog

    return evalog.trace, evalog.start_tracing(experiment).force_flush


def mlflow_sdk(url, experiment):
    import mlflow

    mlflow.set_tracking_uri(url)
    mlflow.set_experiment(experiment)
    return mlflow.trace, mlflow.flush_trace_async_logging


def langfuse_sdk(url, experiment):
    import langfuse

    os.environ["OTEL_SERVICE_NAME"] = experiment
    return langfuse.observe, langfuse.Langfuse(public_key="key", secret_key="key", base_url=url).flush


def workloads(trace):
    @trace
    def answer(question, history=()):
        return ANSWER

    @trace
    def stream(question):
        yield from ["word "] * 100

    @trace
    def agent(question):
        return [answer(question) for _ in range(3)][-1]

    return {
        "call": lambda: answer(QUESTION),
        "history": lambda: answer(QUESTION, HISTORY),
        "nested": lambda: agent(QUESTION),
        "stream": lambda: list(stream(QUESTION)),
    }


def measure(call, flush, calls):
    """Microseconds of CPU for each call: in the calling thread, and in the whole process with all exporting."""
    for _ in range(WARM_UP_CALLS):
        call()
    flush()
    in_caller, began = 0, time.process_time()
    for _ in range(calls // CALLS_AT_ONCE):
        before = time.thread_time()
        for _ in range(CALLS_AT_ONCE):
            call()
        in_caller += time.thread_time() - before
        flush()
    return [1e6 * seconds / calls for seconds in (in_caller, time.process_time() - began)]


if __name__ == "__main__":
    sdk, url, experiment, calls = sys.argv[1:]
    trace, flush = {"evalog": evalog_sdk, "mlflow": mlflow_sdk, "langfuse": langfuse_sdk}[sdk](
        url, experiment
    )
    print(json.dumps({name: measure(call, flush, int(calls)) for name, call in workloads(trace).items()}))
