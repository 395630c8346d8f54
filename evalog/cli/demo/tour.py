"""The demo's story: customers ask, bad answers are captured, and two releases of the bot are evaluated."""

import math
import random
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any

import evalog
from evalog.cli.demo import bot, extras

EXPERIMENT = "support-bot"
DATASET = "main.support.bad_answers"
RULE = "bad-answers"
# Each question, and the article that answers it.
QUESTIONS = {
    "How long does a refund take?": "refunds",
    "Can I return a gift?": "returns",
    "How much is shipping to Zürich?": "shipping",
    "Where can I track order 100234?": "tracking",
    "I forgot my password.": "password",
    "Where do I find my invoice?": "invoices",
    "Where is my parcel?": "tracking",
    "Please send a receipt to buyer@example.com": "invoices",
    "I am locked out of my account.": "password",
    "When will it arrive?": "shipping",
    "Can I swap these for a larger size?": "returns",
    "I was charged twice, call me on +1 202-456-1111": "refunds",
}

_FAILURE_RATE = 0.05
_NEW_WORDING_RATE = 0.1
_EVALUATE_SECONDS = 40
_LATER_EVALUATIONS = 10

say = partial(print, flush=True)


def serve_customer(question: str, postscript: str = "", fails: bool = False) -> bool:
    """Answers a customer and logs their rating. Returns whether the answer was right.

    After a wrong answer, the support team logs the right one as an expectation.
    """
    reply, trace_id = bot.answer(
        question + postscript, customer=f"customer-{random.randrange(40)}", fails=fails
    )
    right = bot.ARTICLES[QUESTIONS[question]][1]
    if reply != right:
        evalog.log_expectation(trace_id, "expected_response", right)
    evalog.log_feedback(trace_id, "thumbs_up", reply == right)
    return reply == right


@evalog.scorer
def exact(outputs: Any, expectations: dict[str, Any]) -> bool:
    return bool(outputs == expectations["expected_response"])


def _set_up() -> "evalog.CaptureRule":
    """Creates the prices, the dataset and the capture rule. A dataset from an earlier demo is used again."""
    for number, model in enumerate(bot.MODELS):
        evalog.set_price(model, 0.2 + 2 * number, 0.8 + 8 * number)
    with suppress(evalog.AlreadyExistsError):
        about = "Questions that the support bot got wrong in production."
        evalog.create_dataset(DATASET, EXPERIMENT, description=about, source=f"capture rule {RULE}")
    with suppress(evalog.NotFoundError):
        evalog.get_capture_rule(RULE).delete()
    return evalog.create_capture_rule(RULE, DATASET, "feedback.thumbs_up = false", experiment=EXPERIMENT)


def tour(link: str) -> None:
    rule = _set_up()
    bad = [serve_customer(question) for question in QUESTIONS].count(False)
    say(f"\n1. A sample support bot answered {len(QUESTIONS)} questions. Customers gave {bad} a thumbs down.")
    while rule.counts().matched < bad:
        time.sleep(0.1)
    version = evalog.get_dataset(DATASET).at()
    say(f"\n2. The rule {RULE!r} captured them into {DATASET}@{version.version}, with personal data removed:")
    for record in version:
        say(f"     {record.inputs.get('question')}")
    say("\n3. Two releases of the bot were evaluated on that version:")
    for release in (1, 2):
        run = _evaluate(version, release)
        say(f"     release {release}: exact/mean = {run.metrics.get('exact/mean') or 0:.2f}")
    scores = sum(point.value for point in evalog.query_metrics("runs.exact", "count"))
    slowest = max(point.value for point in evalog.query_metrics("latency_ms", "p95", experiment=EXPERIMENT))
    say(
        f"\n4. The last hour's rollups hold {scores:.0f} scores, and a p95 latency of up to {slowest:.0f} ms."
    )
    extras.monitor(EXPERIMENT)
    extras.run_flow(EXPERIMENT, DATASET)
    say(
        f"\n5. The rule {extras.SCORING_RULE!r} now scores each answer, and the alert {extras.ALERT!r} watches"
        f"\n   the feedback. The flow {extras.FLOW!r} is running on the dataset, with an evaluation."
    )
    say(f"\nOpen {link}\nThe Dashboard tab follows the bot, which keeps answering. Press Ctrl-C to stop.")
    for _ in range(_LATER_EVALUATIONS):
        _serve_until(time.monotonic() + _EVALUATE_SECONDS)
        # A visitor may have emptied or deleted the dataset.
        with suppress(evalog.NotFoundError, evalog.InvalidInputError):
            _evaluate(evalog.get_dataset(DATASET).at(), 2)
    _serve_until(math.inf)


def _serve_until(deadline: float) -> None:
    """Keeps answering customers. Some questions get a new wording, so that there is more to capture."""
    while time.monotonic() < deadline:
        postscript = f" (order {random.randrange(100, 200)})" if random.random() < _NEW_WORDING_RATE else ""
        with suppress(TimeoutError):
            serve_customer(random.choice(list(QUESTIONS)), postscript, fails=random.random() < _FAILURE_RATE)
        time.sleep(random.expovariate(2))


def _evaluate(version: "evalog.Dataset", release: int) -> "evalog.Run":
    return evalog.evaluate(
        data=version, predict_fn=partial(_reply, release), scorers=[exact], name=f"release {release}"
    )


def _reply(release: int, question: str) -> str:
    return bot.answer(question, release)[0]


def _exit_with_the_server() -> None:
    """Ends this process when the server does. The server holds the other end of standard input."""
    sys.stdin.read()
    # An ordinary exit would wait to send the last spans to a server that is stopping.
    signal.raise_signal(signal.SIGKILL)


if __name__ == "__main__":
    link = sys.stdin.readline().strip()
    threading.Thread(target=_exit_with_the_server, daemon=True).start()
    evalog.start_tracing(EXPERIMENT)
    tour(link)
