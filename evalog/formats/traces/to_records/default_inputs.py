"""Chooses a record's inputs when its mapping names none.

They are what `app(**inputs)` needs, without values such as request ids that differ each time the same thing
is asked.
"""

import re
from typing import Any

from evalog.formats.traces.content.messages import ChatMessage, is_message, read_messages
from evalog.formats.traces.content.openai_shape import openai_messages
from evalog.formats.traces.content.payloads import is_conversation, split_arguments
from evalog.formats.traces.conventions.step import Step
from evalog.formats.traces.exchange import entry_steps, question_of
from evalog.formats.traces.to_records.history import earlier_turns
from evalog.formats.traces.to_records.references import UnmappableTrace, find_step
from evalog.formats.traces.tree import Tree
from evalog.schemas.traces import Trace
from evalog.schemas.values import JsonObject, dumps

# Names are compared in lower case, without separators.
_VOLATILE = re.compile(
    r"x?(session|request|trace|span|run|conversation|thread|chat|correlation|message|invocation)id"
    r"|self|cls|timestamp|traceparent|idempotencykey|callbacks|runmanager|langfuse.*"
)
_SESSION = re.compile(r"x?(session|conversation|thread|chat)id")
_MODEL_PARAMETERS = re.compile(
    r"topp|max(output|completion|new)?tokens|(frequency|presence)penalty|stream(options)?|reasoningeffort"
)


def default_inputs(trace: Trace, span: str | None) -> JsonObject:
    tree = Tree(trace.spans, trace.logs)
    for step in entry_steps(tree) if span is None else [find_step(trace, span)]:
        inputs = step.inputs()
        is_call = step.kind == "model" or _is_request_to_model(step)
        if is_call:
            # In a span below the root, the system prompt is the app's own and not an input, so it is left out.
            found = _from_messages(step.prompt(), with_system=step is tree.root or span is not None)
        elif is_conversation(inputs):
            found = _from_messages(read_messages(inputs, "user"), with_system=True)
        elif type(inputs) is dict and inputs.keys() >= {"resume", "goto"}:
            # LangGraph's command to go on after a pause means nothing alone, so the turn that paused is taken.
            found = {"messages": [{"role": "user", "content": trace.question}]} if trace.question else {}
        elif type(inputs) is dict and step.kind != "embedding":
            found = _from_arguments(inputs, trace)
        else:
            found = _from_question(question_of(step, inputs))
        if found:
            return found if is_call or span is not None else _with_history(found, tree, step, trace)
    raise UnmappableTrace(f"the {'trace' if span is None else 'span'} has no inputs and no question")


def _is_request_to_model(step: Step) -> bool:
    """Whether this is the Vercel SDK's outer span, whose inputs are a prompt and not an app's arguments."""
    return "ai.prompt" in step.attributes


def _from_question(question: str | None) -> JsonObject:
    return {"question": question} if question else {}


def _from_messages(messages: list[ChatMessage], *, with_system: bool) -> JsonObject:
    turns = [message for message in messages if message.role != "system"]
    match turns:
        case []:
            return {}
        case [ChatMessage(role="user", attachments=[], text=question)]:
            return _from_question(question)
    return {"messages": openai_messages(messages if with_system else turns)}


def _with_history(found: JsonObject, tree: Tree, app: Step, trace: Trace) -> JsonObject:
    """Adds the earlier turns that the app remembered by itself."""
    listed = [name for name, value in found.items() if name == "messages" or is_conversation(value)]
    if listed:
        turn = read_messages(found[listed[0]], "user")
        if len(listed) > 1 or not (earlier := earlier_turns(tree, app, turn)):
            return found
        system = [message for message in turn if message.role == "system"]
        messages = openai_messages(system + earlier + [each for each in turn if each.role != "system"])
        # An argument that is one message cannot take the others.
        return found | {"messages" if is_message(found[listed[0]]) else listed[0]: messages}
    # Outside a session, what precedes the question in a prompt is examples, which are the app's own.
    if not trace.question or not (trace.session_id or _names_session(app.inputs())):
        return found
    turn = [ChatMessage("user", trace.question)]
    earlier = earlier_turns(tree, app, turn)
    last_answer = next(
        (each.text for each in reversed(earlier) if each.role == "assistant" and each.text), ""
    )
    # The app may take the history in a shape of its own, such as pairs of texts.
    others = dumps([value for value in found.values() if value != trace.question])
    if dumps(last_answer)[1:-1] in others:
        return found
    return found | {"messages": openai_messages(earlier + turn)}


def _names_session(inputs: Any) -> bool:
    named = arguments[1] if (arguments := split_arguments(inputs)) else inputs
    return type(named) is dict and any(_SESSION.fullmatch(_plain(name)) for name in named)


def _plain(name: str) -> str:
    return re.sub("[-_.]", "", name.lower())


def _from_arguments(inputs: JsonObject, trace: Trace) -> JsonObject:
    if arguments := split_arguments(inputs):
        inputs = _name_positional(arguments[0], trace) | arguments[1]
    return {
        name: _without_message_ids(value) for name, value in inputs.items() if not _varies(name, value, trace)
    }


def _name_positional(positional: list[Any], trace: Trace) -> JsonObject:
    """A decorator does not record the names of positional arguments, so the usual ones are assumed."""
    named: JsonObject = {}
    for value in positional:
        if type(value) is str and value == trace.question and "question" not in named:
            named["question"] = value
        elif type(value) is list and is_conversation(value) and "messages" not in named:
            named["messages"] = value
        elif type(value) is dict and len(positional) == 1:
            return value
        elif type(value) is not str or value not in (trace.session_id, trace.user_id):
            named.setdefault("args", []).append(value)
    return named


def _varies(name: str, value: Any, trace: Trace) -> bool:
    """Whether an argument is an id or a model setting, and so not part of what was asked.

    If its name could also be the app's own (a car's model, a city's temperature), its value decides.
    """
    name = _plain(name)
    match name:
        case "model" | "modelname":
            return type(value) is str and bool(value) and (trace.model or "").startswith(value)
        case "temperature":
            return trace.llm_calls > 0 and type(value) in (int, float) and 0 <= value <= 2
        case "user" | "userid" | "session":
            return type(value) in (str, int) and str(value) in (trace.user_id, trace.session_id)
    return bool(_VOLATILE.fullmatch(name) or _MODEL_PARAMETERS.fullmatch(name))


def _without_message_ids(value: Any) -> Any:
    """Frameworks give each message a fresh id, which would make a new record of every request."""
    if type(value) is not list or not all(is_message(item) or _is_pair(item) for item in value):
        return value
    if all(type(message) is dict and not message.keys().isdisjoint(("role", "parts")) for message in value):
        return [{key: field for key, field in message.items() if key != "id"} for message in value]
    return openai_messages([message for item in value for message in read_messages(item, "user")])


def _is_pair(item: Any) -> bool:
    """Whether this is LangChain's short form of a message, such as ("user", "Hello")."""
    match item:
        case ["user" | "human" | "assistant" | "ai" | "system", str()]:
            return True
    return False
