"""Finds the question that a trace was asked and the answer that it gave.

The root span is preferred, because a model's prompt may be a filled-in template and the app may rework its
reply. If the root has no text, as with a web server's span, the spans between it and the model call are tried
in turn.
"""

from collections.abc import Iterator
from typing import Any

from evalog.formats.traces.content.messages import last_question
from evalog.formats.traces.content.payloads import answer_in, final_text, only_text, question_in
from evalog.formats.traces.conventions.step import Step
from evalog.formats.traces.tree import Tree


def read_request(tree: Tree) -> tuple[Any, str | None]:
    """Returns the trace's inputs and its question."""
    inputs = None
    for step in entry_steps(tree):
        own = step.inputs()
        inputs = own if inputs is None else inputs
        if question := question_of(step, own):
            return inputs, question
    return inputs, only_text(inputs)


def read_response(tree: Tree) -> tuple[Any, str | None]:
    """Returns the trace's outputs and its answer."""
    outputs = None
    for step in _exit_steps(tree):
        own = step.outputs()
        outputs = own if outputs is None else outputs
        if answer := answer_of(step, own):
            # Strands adds a line break to what the model said.
            if answer[-1] == "\n" and tree.models and final_text(tree.models[-1].reply()) == answer[:-1]:
                answer = answer[:-1]
            return outputs, answer
    return outputs, None if tree.models else only_text(outputs)


def question_of(step: Step, inputs: Any) -> str | None:
    return last_question(step.prompt()) if step.kind == "model" else question_in(inputs)


def answer_of(step: Step, outputs: Any) -> str | None:
    return final_text(step.reply()) if step.kind == "model" else answer_in(outputs)


def entry_steps(tree: Tree) -> Iterator[Step]:
    """The steps that may hold the request, best first."""
    if tree.root:
        yield tree.root
    if tree.models:
        yield from (step for step in tree.path_to(tree.models[0])[:-1] if step is not tree.root)
        yield from (step for step in tree.models if step is not tree.root)
    yield from (step for step in tree.steps if step.kind in ("app", "retriever") and step is not tree.root)


def _exit_steps(tree: Tree) -> Iterator[Step]:
    if tree.root:
        yield tree.root
    if tree.models:
        # An earlier call's reply is not the answer, even when the last call failed.
        last = max(reversed(tree.leaves(tree.models)), key=lambda step: step.span.end_ns)
        steps = tree.path_to(last)
        # Nor is the reply of a call that only handed the work to a tool or to another agent.
        handover = max((at for at, step in enumerate(steps) if step.does_own_calls()), default=0)
        steps = [step for at, step in enumerate(steps) if at >= handover or step.kind != "model"]
    else:
        steps = sorted(
            (step for step in tree.steps if step.kind == "app"), key=lambda step: -step.span.end_ns
        )
    yield from (step for step in steps if step is not tree.root)
