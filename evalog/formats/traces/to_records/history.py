"""Finds the earlier turns of a conversation when the app was called with only the newest one.

An app that remembers, such as a LangGraph graph with a checkpointer, adds them itself. A record needs them, or
"And can I return it?" could not be asked again.
"""

from collections.abc import Iterator

from evalog.formats.traces.content.messages import ChatMessage, read_messages
from evalog.formats.traces.content.payloads import is_conversation
from evalog.formats.traces.conventions.step import Step, field_of
from evalog.formats.traces.tree import Tree


def earlier_turns(tree: Tree, app: Step, turn: list[ChatMessage]) -> list[ChatMessage]:
    """The messages before `turn`, which is what the user said to `app`. System messages are left out."""
    said = [message for message in turn if message.role != "system"]
    if not said or any(message.role != "user" for message in said):
        return []
    # A graph returns its state. Unlike a prompt, that has no examples in it and has not been shortened.
    state = field_of(app.outputs(), "messages")
    if is_conversation(state) and (before := _before(read_messages(state, "user"), said)) is not None:
        return before
    return next(filter(None, _in_prompts(tree, said)), [])


def _in_prompts(tree: Tree, said: list[ChatMessage]) -> Iterator[list[ChatMessage] | None]:
    """A first call, such as a router's, may get no history, so the later ones are tried too."""
    for call in tree.models:
        yield _before(call.prompt(), said)
    # The question may be inside a filled-in template. In a later call, what precedes that is the app's own work.
    if tree.models:
        yield _before(tree.models[0].prompt(), said, in_template=True)


def _before(
    messages: list[ChatMessage], said: list[ChatMessage], *, in_template: bool = False
) -> list[ChatMessage] | None:
    """Returns None if the messages do not hold what was said, and [] if no exchange precedes it."""
    messages, text = [message for message in messages if message.role != "system"], said[-1].text
    for end in range(len(messages), 0, -1):
        message = messages[end - 1]
        if message.role == "user" and (text in message.text if in_template else text == message.text):
            before = messages[: max(end - len(said), 0)]
            return before if any(each.role == "assistant" for each in before) else []
    return None
