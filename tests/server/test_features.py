"""How features declare themselves to the server."""

import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

import evalog
from evalog.schemas.encoding import codec
from evalog.schemas.events.base import Actor
from evalog.schemas.events.catalog import CatalogEvent
from evalog.server.access.caller import Caller
from evalog.server.access.rights import Rights
from evalog.server.feature import all_features
from evalog.server.wiring import Wiring
from tests.support.next_release import next_release
from tests.support.processes import Server, eventually
from tests.support.spans import chat_trace, send

EXAMPLE = Path(__file__).parents[1] / "data" / "example_feature"
EVENT_TYPES = {schema.event_type for schema in codec.event_schemas()}


def test_every_type_of_event_has_exactly_one_erasure_policy():
    declared = Counter(event_type for feature in all_features() for event_type in feature.erasure)
    assert declared == dict.fromkeys(EVENT_TYPES, 1)


def test_every_catalog_event_is_decided_by_exactly_one_section():
    sections = [section for feature in all_features() for section in feature.catalog]
    decided = Counter(event_type for section in sections for event_type in section.events)
    assert decided == {each: 1 for each in EVENT_TYPES if issubclass(each, CatalogEvent)}


def test_no_two_reactors_share_a_name():
    names = [reactor.name for feature in all_features() for reactor in feature.reactors]
    assert len(set(names)) == len(names) > 0


@pytest.fixture
def with_example(tmp_path, monkeypatch):
    """A copy of the package with the example's files added, and not one file changed."""
    package = next_release(tmp_path / "release", monkeypatch)
    assert not any((package / path.relative_to(EXAMPLE)).is_file() for path in EXAMPLE.rglob("*"))
    return shutil.copytree(EXAMPLE, package, dirs_exist_ok=True)


def add_note(server, text):
    [trace_id] = send(server, "app", chat_trace("q"))
    assert server.request("POST", f"/api/v1/notes/{trace_id}", json=text).json() == [text]
    return trace_id


def test_a_feature_works_by_adding_its_own_files_alone(with_example, tmp_path, started, monkeypatch):
    monkeypatch.setenv("EVALOG_LOG_LEVEL", "info")
    server = started(Server(tmp_path))
    erased = add_note(server, "a private remark")
    add_note(server, "a harmless remark")
    eventually(lambda: server.has_printed("traces with notes: 2"))
    assert "/api/v1/notes/{trace_id}" in server.request("GET", "/api/v1/openapi/openapi.json").json()["paths"]

    evalog.erase(trace_id=erased)
    catalog = server.cli("log", "tail", "catalog", "--from-start").stdout
    assert ("a harmless remark" in catalog, "a private remark" in catalog) == (True, False)


def test_an_erasure_fails_rather_than_pass_over_an_event_with_no_policy(with_example, tmp_path, started):
    feature = with_example / "server" / "notes" / "feature.py"
    feature.write_text(feature.read_text().replace(", erasure={NoteAdded: blank_note}", ""))
    server = started(Server(tmp_path))
    with pytest.raises(evalog.EvalogError, match="no feature says how to erase a NoteAdded event"):
        evalog.erase(trace_id=add_note(server, "a private remark"))
    assert [each.completion_time for each in evalog.list_erasures()] == [None]


class Given:
    pass


@dataclass
class Shared:
    given: Given


@dataclass
class Limited:
    shared: Shared
    rights: Rights


@dataclass
class UsesLimited:
    limited: Limited
    again: Limited


def caller_named(name):
    return Caller(Actor(name, verified=True), "api", Rights(name))


def test_whatever_depends_on_a_callers_rights_is_never_shared():
    wiring = Wiring({Given: (given := Given())})
    first, second = (wiring.get(UsesLimited, caller_named(name)) for name in ("first", "second"))
    assert [each.limited.rights.principal for each in (first, second)] == ["first", "second"]
    assert first.limited is first.again
    assert first.limited.shared is second.limited.shared is wiring.get(Shared)
    assert wiring.get(Shared).given is given


@pytest.mark.parametrize("was_built_before", [False, True])
def test_nothing_that_needs_a_caller_is_given_out_without_one(was_built_before):
    wiring = Wiring({Given: Given()})
    if was_built_before:
        wiring.get(UsesLimited, caller_named("first"))
    with pytest.raises(TypeError, match="exists only for a caller"):
        wiring.get(UsesLimited)
