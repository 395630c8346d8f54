"""Where a column goes when the user has not said. A column that might hold the answer is kept from the inputs."""

import re
from collections.abc import Mapping
from typing import Any

from evalog.formats.files.columns import layouts
from evalog.formats.files.columns.conversations import (
    conversation_target,
    is_answered_transcript,
    is_conversation,
    may_be_conversation,
    reply_target,
)
from evalog.formats.files.columns.meanings import Meaning, meaning_of, plain_name
from evalog.formats.files.columns.names import split_name
from evalog.formats.files.columns.nested import (
    holds_truth,
    stripped_target,
    variables_target,
)
from evalog.formats.files.columns.targets import EXPECTED_RESPONSE, Target, parse_target
from evalog.schemas.records import RESERVED_EXPECTATIONS

_RESERVED = {name.replace("_", ""): name for name in RESERVED_EXPECTATIONS}
# Beside one of these, a column called `answer` is what an app said.
_THE_RIGHT_ANSWER = re.compile(
    r"expected|ideal|ground_?truths?|(?:expected|reference|gold|golden|ideal|ground_?truth)_?(?:answer|response|output)"
)
# Only these hold the whole answer. Beside `expected_tone` or `label`, another column may hold the rest.
_EXPECTED_ANSWER = re.compile(r"expected(?:_?(?:answer|response|output|result|outcome|reply|completion)s?)?")
_WHOLE_ANSWER = re.compile(r"(?:.*_)?(?:answers?|solutions?|ground_?truths?)")
# These words do not say which field a column is for, but they do say that it may give the answer away.
_HINTS_AT_ANSWER = re.compile(
    r"(?:.*_)?(?:fix(?:e[sd])?|remedy|correct(?:ed|ions?)|should|rewrite|rewritten|revised|edited|improved|better"
    r"|good|best|approved|suggested|said|says?|results?|draft|sql|translat.*|(?:chat_?)?gpt|claude|gemini|llama|mistral"
    r"|baseline|sme|v_\d+)(?:_.*)?"
)
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?")
_HEADLINES = ("subject", "title", "description", "task")
# A category describes a question or a task, but is the thing to find for a plain text.
_TASK = re.compile(
    r"(?:.*_)?(?:questions?|prompts?|instructions?|problem|turns|messages|conversations?|frage)"
)
_METADATA = re.compile(r"(?:additional_)?metadata|meta|tags")
_CONTEXT = re.compile(r"retriev(?:ed|al)_contexts?")
# Earlier answers and the schemas of tools are meant for the app.
_MAY_SHOW_ANSWERS = re.compile(r".*(?:history|tools|functions|schema|format|shots?|examples|demonstrations)")
# Phoenix and LangSmith flatten an example into columns like `input_question`.
_PREFIXED = re.compile(r"(input|output|metadata)[._](.+)", re.DOTALL)
_PREFIX_FIELDS = {"input": "inputs", "output": "expectations", "metadata": "tags"}


class DefaultMapping:
    """Reads the names of a file's columns together, since `answer` or `category` depends on its neighbours.

    `examples` has a value of each column. `truth_is_listed` says that the user listed the ground truth, and
    `response_is_chosen` that they mapped a column to the expected response.
    """

    def __init__(
        self,
        names: list[str],
        examples: Mapping[str, Any],
        *,
        truth_is_listed: bool,
        response_is_chosen: bool,
    ) -> None:
        self._examples = examples
        self._plain = plain = {plain_name(name) for name in names}
        self._layout = next((layout for layout in layouts.LAYOUTS if layout.fits(plain)), None)
        self._is_prefixed = _is_prefixed(names)
        self._is_promptfoo = any(name.startswith("__expected") for name in names)
        # The fields that columns name outright, and the columns that are left.
        fields = {place[0] for name in names if (place := split_name(name))}
        fields |= {"inputs", "expectations", "outputs"}.intersection(names)
        loose = [name for name in names if not split_name(name) and name not in fields]

        meanings = {self._meaning_alone(name) for name in loose}
        self._has_question = "inputs" in fields or bool(meanings & {Meaning.QUESTION, Meaning.CONVERSATION})
        self._has_text = Meaning.TEXT in meanings
        self._has_right_answer = any(map(_THE_RIGHT_ANSWER.fullmatch, plain))
        is_declared = truth_is_listed or "expectations" in fields or self._is_promptfoo
        is_marked = is_declared or any(name.startswith("expected") for name in plain)
        self._class_is_truth = not is_marked and meanings.isdisjoint(
            (Meaning.TRUTH, Meaning.REPLY, Meaning.RECORDED)
        )
        self._reply = self._place_for_reply(loose, response_is_chosen)

        truths = [plain_name(name) for name in loose if self._meaning(name) is Meaning.TRUTH]
        lacks_question = not (self._has_question or self._has_text or self._is_prefixed)
        self._has_truth = bool(truths) or is_marked
        self._numbers_are_inputs = lacks_question and bool(truths)
        # A column of no known meaning could be the answer, unless the answer is certainly elsewhere.
        is_safe = (
            is_declared
            or any(map(_EXPECTED_ANSWER.fullmatch, plain))
            or ((is_marked or lacks_question) and any(map(_WHOLE_ANSWER.fullmatch, truths)))
        )
        self._unknown_field = (
            "inputs" if is_safe and "inputs" not in fields and not self._is_prefixed else "tags"
        )
        if self._layout and self._layout.unknown:
            self._unknown_field, self._numbers_are_inputs = self._layout.unknown, False

        self._only_input = None
        if "inputs" not in fields:
            self._only_input = self._stand_in_for_question(loose)
        outputs = [name for name in loose if self._field(name) == "outputs"]
        self._outputs_have_keys = len(outputs) > 1 or "outputs" in fields
        self._has_answer = "outputs" in fields or not all(map(self._is_retrieved, outputs))

    @property
    def layout_name(self) -> str | None:
        if self._is_prefixed:
            return "Phoenix or LangSmith examples"
        return "promptfoo tests" if self._is_promptfoo else self._layout.name if self._layout else None

    def is_in_doubt(self, name: str) -> bool:
        """Whether nothing says what a column holds. promptfoo's columns are variables, whatever their names."""
        is_unknown = self._meaning(name) is Meaning.UNKNOWN and not self._layout_place(name)
        is_variable = self._is_promptfoo and self._field(name) == "inputs"
        return is_unknown and not (self._is_prefixed or is_variable or name == self._only_input)

    def holds_structures(self, name: str) -> bool:
        return bool(self.layout_name) and isinstance(self._examples.get(name), list | dict)

    def replaces_field(self, name: str) -> bool:
        """Whether a column that has the name of a record's field means something else in this layout."""
        return self._layout_place(name) == layouts.TRUTH_OBJECT

    def target(self, name: str) -> Target:
        if self._is_prefixed and (found := _PREFIXED.fullmatch(name)):
            return Target(_PREFIX_FIELDS[found[1]], found[2])
        if name.startswith("__metadata:"):
            return Target("tags", name.partition(":")[2].removesuffix("[]"))
        example = self._examples.get(name)
        match self._layout_place(name):
            case layouts.INPUT_OBJECT if isinstance(example, dict):
                return Target("inputs")
            case layouts.INPUT_OBJECT if is_conversation(example):
                return conversation_target("messages", self._reply)
            case layouts.VARIABLES:
                return variables_target(name)
            case layouts.TRUTH_OBJECT if isinstance(example, dict):
                return Target("expectations")
            case layouts.REPLY | layouts.TRUTH_OBJECT:
                return reply_target(EXPECTED_RESPONSE, with_question=not self._has_question)
            case layouts.REJECTED:
                return reply_target(Target("tags", "rejected"))
        field, plain = "inputs" if name == self._only_input else self._field(name), plain_name(name)
        if field == "inputs":
            return self._input_target(name)
        if field == "expectations":
            if plain == "expectation" and isinstance(example, dict):
                return Target(field)
            return Target(field, _RESERVED.get(plain.replace("_", ""), name))
        if field == "outputs":
            return self._output_target(name)
        return Target(field, None if _METADATA.fullmatch(plain) and isinstance(example, dict) else name)

    def _stand_in_for_question(self, names: list[str]) -> str | None:
        """The column that is the input where no text is one: a headline, or else the first that could be."""
        if any(self._field(name) == "inputs" and not self._is_feature(name) for name in names):
            return None
        kinds = (Meaning.UNKNOWN, Meaning.DESCRIPTION, Meaning.CLASS)
        could_be = [name for name in names if self._meaning(name) in kinds]
        return min(
            could_be,
            key=lambda name: (_hints_at_answer(name), _is_note(name), plain_name(name) not in _HEADLINES),
            default=None,
        )

    def _is_feature(self, name: str) -> bool:
        """Whether a column is one of the numbers from which a label is to be found."""
        is_number = _NUMBER.fullmatch(str(self._examples.get(name)))
        return self._numbers_are_inputs and bool(is_number) and self._meaning(name) is Meaning.UNKNOWN

    def _layout_place(self, name: str) -> str | None:
        return self._layout.place(plain_name(name)) if self._layout else None

    def _meaning_alone(self, name: str) -> Meaning:
        if self._layout_place(name) in (layouts.REPLY, layouts.TRUTH_OBJECT, "expectations"):
            return Meaning.TRUTH
        plain, meaning = plain_name(name), meaning_of(name)
        if plain == "a" and "b" not in self._plain and not self._plain.isdisjoint(("q", "question")):
            return Meaning.TRUTH
        # The query beside a question may be the SQL or the search that answers it.
        if plain == "query" and "question" in self._plain:
            return Meaning.UNKNOWN
        if plain == "subject" and "body" in self._plain:
            return Meaning.MATERIAL
        if meaning is Meaning.UNKNOWN and is_conversation(self._examples.get(name)):
            return Meaning.CONVERSATION
        return meaning

    def _meaning(self, name: str) -> Meaning:
        match meaning := self._meaning_alone(name):
            case Meaning.REPLY:
                return Meaning.TRUTH if self._reply_is_truth(name) else Meaning.RECORDED
            case Meaning.TEXT:
                return Meaning.UNKNOWN if self._has_question else Meaning.QUESTION
            case Meaning.CLASS if self._class_is_truth:
                describes = plain_name(name).startswith("categor") and any(map(_TASK.fullmatch, self._plain))
                return meaning if describes else Meaning.TRUTH
        return meaning

    def _reply_is_truth(self, name: str) -> bool:
        return plain_name(name) in ("answer", "assistant", "ai") and not self._has_right_answer

    def _place_for_reply(self, names: list[str], response_is_chosen: bool) -> Target:
        """The reply that closes a conversation is the expected response, unless the file has another."""
        # A label says how good the reply is, so the reply may be a bad one.
        is_judged = not self._plain.isdisjoint(("reference", "label", "kto_tag"))
        if response_is_chosen or self._has_right_answer or is_judged:
            return Target("outputs")
        # Beside a chosen reply it is usually a copy, which as outputs would get a perfect score.
        is_chosen = any(self._layout_place(name) == layouts.REPLY for name in names)
        return Target("tags", "reply") if is_chosen else EXPECTED_RESPONSE

    def _field(self, name: str) -> str:
        if place := self._layout_place(name):
            is_input = place in (layouts.INPUT_OBJECT, layouts.VARIABLES)
            return "inputs" if is_input else place.partition(".")[0]
        meaning = self._meaning(name)
        if self._is_promptfoo:
            if name.startswith("__") and meaning not in (Meaning.TRUTH, Meaning.RECORDED):
                return "tags"
            # Each of its other columns is a variable of the prompt.
            if meaning in (Meaning.DESCRIPTION, Meaning.CLASS):
                return "inputs"
        match meaning:
            case Meaning.QUESTION | Meaning.MATERIAL | Meaning.CONVERSATION:
                return "inputs"
            case Meaning.TRUTH:
                return "expectations"
            case Meaning.RECORDED | Meaning.RETRIEVED:
                return "outputs"
            case Meaning.UNKNOWN if not _hints_at_answer(name):
                return "inputs" if self._is_feature(name) else self._unknown_field
            case Meaning.DESCRIPTION if not (self._has_question or self._has_text or _is_note(name)):
                return self._unknown_field
        return "tags"

    def _input_target(self, name: str) -> Target:
        plain, example = plain_name(name), self._examples.get(name)
        if not _MAY_SHOW_ANSWERS.fullmatch(plain):
            if is_conversation(example) or (
                meaning_of(name) is Meaning.CONVERSATION and may_be_conversation(example)
            ):
                return conversation_target("messages" if plain == "conversations" else name, self._reply)
            # Beside ground truth, a transcript is the text to judge.
            if not self._has_truth and is_answered_transcript(example):
                return conversation_target("messages", self._reply)
            if holds_truth(example):
                return stripped_target(name)
        return Target("inputs", name)

    def _is_retrieved(self, name: str) -> bool:
        return meaning_of(name) is Meaning.RETRIEVED or self._layout_place(name) == "outputs.context"

    def _output_target(self, name: str) -> Target:
        if not self._is_retrieved(name):
            if not self._outputs_have_keys:
                return Target("outputs")
            # Scorers look for the answer and the passages under these keys.
            return Target("outputs", "response" if plain_name(name) == "actual_output" else name)
        if not self._has_answer:
            # Outputs without an answer would be scored as if they were one.
            return Target("tags", name)
        if _CONTEXT.fullmatch(plain_name(name)):
            return Target("outputs", "context")
        return parse_target(self._layout_place(name) or f"outputs.{name}")


def _hints_at_answer(name: str) -> bool:
    return bool(_HINTS_AT_ANSWER.fullmatch(plain_name(name)))


def _is_note(name: str) -> bool:
    return plain_name(name).endswith(("note", "notes", "remarks", "comments", "team"))


def _is_prefixed(names: list[str]) -> bool:
    matches = {name: _PREFIXED.fullmatch(name) for name in names}
    prefixes = {found[1] for found in matches.values() if found}
    others = [name for name, found in matches.items() if not found]
    is_marked = "output" in prefixes or "example_id" in others
    return "input" in prefixes and is_marked and all(meaning_of(name) is Meaning.ASIDE for name in others)
