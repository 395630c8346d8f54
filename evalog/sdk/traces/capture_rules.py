"""Capture rules."""

import uuid
from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import msgspec

from evalog.schemas.api.traces import PreviewItem, RuleCounts, RuleInfo, RuleSettings
from evalog.schemas.values import JsonObject
from evalog.sdk.client import Client, Moment, current_client, moment_text
from evalog.sdk.datasets.reader import DatasetReader


class RuleOptions(TypedDict, total=False):
    filter: str | None
    # None takes traces of any experiment.
    experiment: str | None
    sample_rate: float
    # Any of "inputs", "expectations" and "tags", with values like "${trace.question}"; and "span".
    mapping: JsonObject
    max_per_day: int | None
    max_total: int | None
    redact: bool
    # Regular expressions to redact, on top of the built-in ones.
    redact_patterns: Sequence[str]
    paused: bool


def _reference(dataset: str | DatasetReader) -> str:
    return dataset if isinstance(dataset, str) else dataset.dataset_id


def _preview(client: Client, since: Moment | None, limit: int, **rule: Any) -> list[PreviewItem]:
    return client.post(
        "/rules/preview", list[PreviewItem], {**rule, "since": moment_text(since), "limit": limit}
    )


class CaptureRule:
    """A standing rule. Its attributes are as of the last call that read or changed it."""

    def __init__(self, client: Client, info: RuleInfo) -> None:
        self._client = client
        self.info = info
        self.rule_id = info.rule_id

    def __repr__(self) -> str:
        return f"<CaptureRule {self.name} into {self.info.dataset}>"

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def settings(self) -> RuleSettings:
        return self.info.settings

    def counts(self) -> RuleCounts:
        """What became of the traces that it matched, among those still retained."""
        return self._client.get(f"/rules/{self.rule_id}/counts", RuleCounts)

    def preview(self, since: Moment | None = None, limit: int = 20) -> list[PreviewItem]:
        """What it would do with the newest matching traces. Nothing is stored."""
        return _preview(
            self._client,
            since,
            limit,
            settings=self.settings,
            dataset=self.info.dataset_id,
            rule_id=self.rule_id,
        )

    def backfill(self, since: Moment | None = None, until: Moment | None = None) -> RuleCounts:
        """Applies it to traces that started in the range, by default all. Returns once the records are readable."""
        return self._client.post(
            f"/rules/{self.rule_id}/backfill",
            RuleCounts,
            {"since": moment_text(since), "until": moment_text(until)},
        )

    def update(
        self,
        *,
        name: str | None = None,
        dataset: str | DatasetReader | None = None,
        **options: Unpack[RuleOptions],
    ) -> None:
        """Changes what is given and keeps the rest."""
        now = self._client.get("/rules/find", RuleInfo, name=self.rule_id)
        rule = {"rule_id": self.rule_id, "revision": now.revision, "name": now.name if name is None else name}
        target = now.dataset_id if dataset is None else _reference(dataset)
        settings = msgspec.to_builtins(now.settings) | options
        self.info = self._client.post("/rules", RuleInfo, {**rule, "dataset": target, "settings": settings})

    def pause(self) -> None:
        self.update(paused=True)

    def resume(self) -> None:
        """Takes traces from now on; `backfill` takes those of the pause."""
        self.update(paused=False)

    def delete(self) -> None:
        self._client.call("DELETE", f"/rules/{self.rule_id}", type(None))


def create_capture_rule(
    name: str, dataset: str | DatasetReader, filter: str | None = None, **options: Any
) -> CaptureRule:
    """From now on, matching traces become records of the dataset. `options` are those of RuleOptions."""
    client = current_client()
    rule = {
        "rule_id": f"r-{uuid.uuid4().hex}",
        "name": name,
        "dataset": _reference(dataset),
        "settings": {"filter": filter, **options},
    }
    return CaptureRule(client, client.post("/rules", RuleInfo, rule))


def preview_capture_rule(
    filter: str | None = None,
    *,
    dataset: str | DatasetReader | None = None,
    since: Moment | None = None,
    limit: int = 20,
    **options: Any,
) -> list[PreviewItem]:
    """What a rule with these options would do, before it is saved."""
    target = None if dataset is None else _reference(dataset)
    return _preview(current_client(), since, limit, settings={"filter": filter, **options}, dataset=target)


def get_capture_rule(name: str) -> CaptureRule:
    client = current_client()
    return CaptureRule(client, client.get("/rules/find", RuleInfo, name=name))


def list_capture_rules() -> list[CaptureRule]:
    client = current_client()
    return [CaptureRule(client, info) for info in client.get("/rules", list[RuleInfo])]
