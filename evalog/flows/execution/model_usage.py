"""Adds up the model calls that flows' workers report, for each run that this process executes."""

from collections.abc import Iterable
from threading import Lock

from evalog.models.tally import ModelCall
from evalog.schemas.api.provenance import MOST_MODELS, ModelUsage

_usage_by_run: dict[str, ModelUsage] = {}
_lock = Lock()


def add_calls(run_id: str, calls: Iterable[ModelCall]) -> None:
    with _lock:
        usage = _usage_by_run.setdefault(run_id, ModelUsage())
        for model, input_tokens, output_tokens in calls:
            usage.models = sorted({*usage.models, model})[:MOST_MODELS]
            usage.input_tokens += input_tokens
            usage.output_tokens += output_tokens
            usage.unpriced_calls += 1


def take_usage(run_id: str) -> ModelUsage | None:
    return _usage_by_run.pop(run_id, None)
