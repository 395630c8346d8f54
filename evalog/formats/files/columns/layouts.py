"""The layouts of other tools and of benchmarks, as far as their names alone would mislead."""

import re
from collections.abc import Collection
from typing import NamedTuple

# Each of these in `places` stands for a way of dividing a cell. Any other place is a field, with or without a key.
INPUT_OBJECT, VARIABLES, REPLY, REJECTED = "input object", "variables", "reply", "rejected"
# The column's object holds several ground truths, each under its key.
TRUTH_OBJECT = "truth object"


class Layout(NamedTuple):
    name: str
    signs: tuple[str, ...]
    """Patterns, each of which some column's plain name must match."""
    places: dict[str, str]
    """The place for each plain name that matches a pattern. Other columns are placed by their meaning."""
    unknown: str | None = None
    """The field for columns of no known meaning, if the layout settles it."""
    unless: str | None = None
    """A pattern that no column may match."""

    def fits(self, names: Collection[str]) -> bool:
        def has(pattern: str) -> bool:
            return any(re.fullmatch(pattern, name) for name in names)

        return all(map(has, self.signs)) and not (self.unless and has(self.unless))

    def place(self, name: str) -> str | None:
        return next((place for pattern, place in self.places.items() if re.fullmatch(pattern, name)), None)


_OWN_FIELDS = "expectations|expected_response"

# The first that fits is used.
LAYOUTS = (
    Layout(
        "LangSmith examples",
        ("inputs", "outputs", "metadata|dataset_id|example_id|created_at|modified_at|source_run_id"),
        {"outputs": TRUTH_OBJECT},
        unless="expect.*|tags|dataset_record_id|run_type|reference_outputs",
    ),
    Layout(
        "LangSmith results",
        ("inputs", "reference_outputs"),
        {"reference_outputs": TRUTH_OBJECT},
        unknown="tags",
    ),
    Layout(
        "promptfoo tests",
        ("vars",),
        {
            "vars": VARIABLES,
            "assert": "expectations",
            "provider_output": "outputs",
            "options|description": "tags",
        },
        unknown="tags",
    ),
    Layout(
        "OpenAI Evals items",
        ("item",),
        {"item": VARIABLES, "sample": "outputs"},
        unless="(?!item$|sample$).*",
    ),
    Layout(
        "preference pairs",
        ("chosen|preferred_output|chosen_response", "rejected|non_preferred_output|rejected_response"),
        {
            "input": INPUT_OBJECT,
            "chosen|preferred_output|chosen_response": REPLY,
            "rejected|non_preferred_output|rejected_response": REJECTED,
        },
        unknown="tags",
        unless=_OWN_FIELDS,
    ),
    Layout(
        "ragas samples",
        ("user_input", "reference.*|response|retrieved_contexts"),
        {"reference": REPLY, "response": "outputs"},
        unknown="tags",
        unless=_OWN_FIELDS,
    ),
    Layout(
        "ragas samples",
        ("question", "contexts", "answer|ground_truths?"),
        {"answer": "outputs", "contexts": "outputs.context"},
        unknown="tags",
        unless=_OWN_FIELDS,
    ),
    Layout(
        "deepeval goldens or Langfuse items",
        ("input", "expected_output|actual_output|retrieval_context"),
        {
            "input": INPUT_OBJECT,
            "expected_output": REPLY,
            "context": "expectations",
            "custom_column_key_values|images_mapping|media_references": "tags",
        },
        unless=f"{_OWN_FIELDS}|instruction",
    ),
    Layout(
        "deepeval conversations",
        ("scenario", "expected_outcome"),
        {"context": "expectations", "custom_column_key_values": "tags"},
    ),
    Layout(
        "Alpaca or Dolly instructions",
        ("instruction", "output|response"),
        # `text` is the whole example, answer included.
        {"output|response": REPLY, "text": "tags"},
        unless="expect.*|reference.*|ground_?truth|generator|kto_tag",
    ),
    Layout(
        "prompts and completions",
        ("prompt", "completion"),
        {"completion": REPLY, "text": "tags"},
        unless="expect.*|reference.*|ground_?truth|label|answer",
    ),
    Layout(
        "Phoenix examples",
        ("input", "output"),
        {"input": INPUT_OBJECT, "output": TRUTH_OBJECT},
        unless="expect.*|ideal|reference.*|ground_?truth|target|label|kto_tag|answer|.*trace_id|span_id|latency.*",
    ),
    Layout("TruthfulQA", ("question", "best_answer"), {"best_answer": REPLY}, unless=_OWN_FIELDS),
    Layout("HumanEval", ("prompt", "canonical_solution"), {"test": "expectations", "entry_point": "inputs"}),
    Layout("MBPP", ("code", "test_list"), {"code|(?:challenge_)?test_list": "expectations"}),
    Layout(
        "SWE-bench",
        ("problem_statement", "patch"),
        {"(?:test_)?patch|(?:fail|pass)_to_pass": "expectations", "repo|base_commit": "inputs"},
    ),
    Layout(
        "Spider or BIRD",
        ("question", "db_id"),
        {"query|sql": "expectations", "db_id|evidence": "inputs", "query_toks.*": "tags"},
    ),
    Layout("MedMCQA", ("question", "opa", "cop"), {"cop": "expectations"}),
    Layout("lettered choices", ("label|correct.*", "answer_[a0]"), {r"answer_[a-e\d]": "inputs"}),
)
