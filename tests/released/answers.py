"""Asking a server a recorded question, and comparing its reply with the recorded one.

A question has a `path`, and may have a `method`, a `query`, a JSON `body` and a `caller`, which is the owner
unless it is given. An answer is a question with the `status` and the `reply` that a release gave.
"""

import csv
import hashlib
import io
import json
import math
from urllib.parse import urlencode

# Every text that was erased from an installation has this word in it.
ERASED = "forgotten"
# Users choose the keys of these objects, so an extra key in one is wrong data and not a new field of the API.
USERS_KEYS = {
    *("attributes", "configs", "data", "expectations", "feedback", "inputs", "labels", "metrics"),
    *("column_mapping", "outputs", "reasons", "scores", "source", "tags", "trace_metadata"),
}
LONGEST_TEXT = 20_000


def ask(server, question, tokens):
    """Returns the status and the reply. The reply to a question that is `paged` is the list of its pages."""
    token = tokens[question.get("caller", "owner")]
    query, pages = dict(question.get("query", {})), []
    while True:
        response = server.request(
            question.get("method", "GET"),
            f"{question['path']}?{urlencode(query, doseq=True)}",
            json=question.get("body"),
            headers={"Authorization": f"Bearer {token}"} if token else {},
        )
        assert ERASED.encode() not in response.data, f"erased text is in the reply to {describe(question)}"
        reply = _content(response)
        if response.status != 200 or not question.get("paged"):
            return response.status, reply
        # A page token is opaque, so what counts is where it leads.
        query["page"] = reply.pop("next_page")
        pages.append(reply)
        if not query["page"]:
            return response.status, pages


def _content(response):
    if not response.headers.get("Content-Type", "").startswith("application/json"):
        return _shortened(response.data.decode())
    content = response.json()
    if response.status >= 400:
        # Programs depend on an error's code. Its message is for people, and may be reworded.
        return {key: content[key] for key in ("code", "error_code") if key in content}
    return _shortened(content)


def _shortened(value):
    """Puts a hash in the place of each very long text, which keeps the recorded answers small."""
    if isinstance(value, dict):
        return {key: _shortened(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_shortened(each) for each in value]
    if isinstance(value, str) and len(value) > LONGEST_TEXT:
        return f"{len(value)} characters with the SHA-256 {hashlib.sha256(value.encode()).hexdigest()}"
    return value


def differences(recorded, given, path="reply"):
    """Says where a reply departs from the recorded one. It may have fields that the recorded one lacks."""
    if isinstance(recorded, dict) and isinstance(given, dict):
        is_closed = not recorded or path.rpartition(".")[2] in USERS_KEYS
        if is_closed and (extra := given.keys() - recorded.keys()):
            yield f"{path} has the extra keys {sorted(extra)}"
        for key, value in recorded.items():
            if key in given:
                yield from differences(value, given[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is missing"
    elif isinstance(recorded, list) and isinstance(given, list):
        if len(recorded) != len(given):
            yield f"{path} had {len(recorded)} items and has {len(given)}"
        else:
            for index, pair in enumerate(zip(recorded, given, strict=True)):
                yield from differences(*pair, f"{path}[{index}]")
    elif not _is_same_value(recorded, given):
        yield f"{path} was {recorded!r:.300} and is {given!r:.300}"


def _is_same_value(recorded, given):
    if type(recorded) is not type(given):
        return False
    # ClickHouse adds floats in no fixed order, which can change the last digits of a sum.
    return math.isclose(recorded, given, rel_tol=1e-12) if isinstance(recorded, float) else recorded == given


def describe(question):
    query = urlencode(question.get("query", {}), doseq=True)
    target = f"{question['path']}?{query}".rstrip("?")
    return f"{question.get('method', 'GET')} {target} as {question.get('caller', 'owner')}"


def read_answers(release):
    """Returns the `tokens` by caller, and the `answers`."""
    return json.loads((release / "answers.json").read_bytes())


def _remove_session_tags(preview):
    """A preview is of records that are not stored yet, and today's remember their conversation."""
    for item in preview:
        if item["record"]:
            item["record"]["tags"].pop("session_id", None)


def _accept_new_intervals(recorded, given):
    """Today's intervals also hold for few records. Each must be there if it was, and lie around the same value."""
    for name, old in recorded.items():
        new, centre = given.get(name, {}), old.get("difference", old.get("mean"))
        if None not in (old["low"], new.get("low")) and new["low"] <= centre <= new["high"]:
            new["low"], new["high"] = old["low"], old["high"]


def _rows_of(text):
    """A run's export has gained columns. As rows of named cells, it is checked like any reply that gains fields."""
    return list(csv.DictReader(io.StringIO(text, newline="")))


def wrong_answers(server, release):
    """Asks every recorded question again, and lists what differs."""
    recorded, faults = read_answers(release), []
    for answer in recorded["answers"]:
        status, reply = ask(server, answer, recorded["tokens"])
        if status == answer["status"]:
            if answer["path"].endswith("/rules/preview"):
                _remove_session_tags(reply)
            elif status == 200 and answer["path"].endswith("/statistics"):
                _accept_new_intervals(answer["reply"], reply)
            elif status == 200 and answer["path"].endswith("/runs/compare"):
                _accept_new_intervals(answer["reply"]["scores"], reply["scores"])
            elif status == 200 and "/runs/" in answer["path"] and answer["path"].endswith("/export"):
                answer["reply"], reply = _rows_of(answer["reply"]), _rows_of(reply)
            faults += [f"{describe(answer)}: {each}" for each in differences(answer["reply"], reply)]
        else:
            faults.append(f"{describe(answer)}: the status was {answer['status']} and is {status}")
    return faults
