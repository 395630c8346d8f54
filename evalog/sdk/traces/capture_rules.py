"""Capture rules, which turn matching traces into the records of a dataset."""

import uuid
from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import msgspec

from evalog.schemas.api.traces import BackfillCounts, PreviewItem, RuleCounts, RuleInfo, RuleSettings
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.values import JsonObject
from evalog.sdk.client import Client, Moment, current_client, moment_text
from evalog.sdk.datasets.reader import DatasetReader


class RuleOptions(TypedDict, total=False):
    """The settings of a capture rule."""

    filter: str | None
    # With None, the rule takes traces from every experiment.
    experiment: str | None
    sample_rate: float
    # How a trace becomes a record. The keys "inputs", "expectations" and "tags" hold references such as
    # "${trace.question}". The key "span" chooses the span to read.
    mapping: JsonObject
    max_per_day: int | None
    max_total: int | None
    redact: bool
    # Regular expressions to redact, on top of the built-in ones.
    redact_patterns: Sequence[str]
    # Gives each new record a split, as `Dataset.assign_splits` does with these shares.
    splits: dict[str, float] | None
    paused: bool


def _reference(dataset: str | DatasetReader) -> str:
    return dataset if isinstance(dataset, str) else dataset.dataset_id


def _preview(client: Client, since: Moment | None, limit: int, **rule: Any) -> list[PreviewItem]:
    return client.post(
        "/rules/preview", list[PreviewItem], {**rule, "since": moment_text(since), "limit": limit}
    )


class CaptureRule:
    """A rule that turns matching traces into records as they arrive.

    Its attributes show what the last call read or changed; they do not update by themselves.
    """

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
        """Counts what happened to the traces that the rule matched. Expired traces are not counted."""
        return self._client.get(f"/rules/{self.rule_id}/counts", RuleCounts)

    def preview(self, since: Moment | None = None, limit: int = 20) -> list[PreviewItem]:
        """Returns what the rule would do with the newest matching traces. Nothing is stored."""
        return _preview(
            self._client,
            since,
            limit,
            settings=self.settings,
            dataset=self.info.dataset_id,
            rule_id=self.rule_id,
        )

    def backfill(self, since: Moment | None = None, until: Moment | None = None) -> BackfillCounts:
        """Applies the rule to the traces that started between `since` and `until`, by default all of them.

        It returns once the new records can be read. `added` counts those, apart from the `already_captured`.
        """
        return self._client.post(
            f"/rules/{self.rule_id}/backfill",
            BackfillCounts,
            {"since": moment_text(since), "until": moment_text(until)},
        )

    def update(
        self,
        *,
        name: str | None = None,
        dataset: str | DatasetReader | None = None,
        **options: Unpack[RuleOptions],
    ) -> None:
        """Changes the given settings and keeps the others."""
        now = self._client.get("/rules/find", RuleInfo, name=self.rule_id)
        rule = {"rule_id": self.rule_id, "revision": now.revision, "name": now.name if name is None else name}
        target = now.dataset_id if dataset is None else _reference(dataset)
        settings = msgspec.to_builtins(now.settings) | options
        self.info = self._client.post("/rules", RuleInfo, {**rule, "dataset": target, "settings": settings})

    def pause(self) -> None:
        """Stops capturing until `resume` is called. The traces that arrive meanwhile are skipped."""
        self.update(paused=True)

    def resume(self) -> None:
        """Captures traces again from now on. `backfill_pause` takes those that the pause skipped."""
        self.update(paused=False)

    def backfill_pause(self) -> BackfillCounts:
        """Applies the rule to the traces that arrived, or got an assessment, since its last pause began."""
        self.info = self._client.get("/rules/find", RuleInfo, name=self.rule_id)
        if self.info.last_pause is None:
            raise InvalidInputError(f"the rule {self.name!r} has never been paused")
        since = moment_text(self.info.last_pause.since)
        return self._client.post(f"/rules/{self.rule_id}/backfill", BackfillCounts, {"changed_since": since})

    def delete(self) -> None:
        """Deletes the rule. The records that it made are kept."""
        self._client.call("DELETE", f"/rules/{self.rule_id}", type(None))


def create_capture_rule(
    name: str, dataset: str | DatasetReader, filter: str | None = None, **options: Any
) -> CaptureRule:
    """Creates a rule that turns matching traces into records of the dataset, from now on.

    `options` are the fields of RuleOptions.
    """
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
    """Returns what a rule with these options would do, without saving the rule or any record."""
    target = None if dataset is None else _reference(dataset)
    return _preview(current_client(), since, limit, settings={"filter": filter, **options}, dataset=target)


def get_capture_rule(name: str) -> CaptureRule:
    """Returns the capture rule with this name or id."""
    client = current_client()
    return CaptureRule(client, client.get("/rules/find", RuleInfo, name=name))


def list_capture_rules() -> list[CaptureRule]:
    """Returns the capture rules that you can see."""
    client = current_client()
    return [CaptureRule(client, info) for info in client.get("/rules", list[RuleInfo])]
