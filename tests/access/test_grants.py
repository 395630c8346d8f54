"""Tokens, grants and their audit."""

import json
from hashlib import sha256

import pytest

import evalog
from evalog import NotFoundError, PermissionDeniedError
from tests.access.access_kit import User, new_user
from tests.monitoring.monitoring_kit import until_shown, watching
from tests.support.processes import eventually
from tests.support.spans import chat_trace, send

ROW = [{"inputs": {"q": "a"}}]


def test_a_dataset_joins_only_experiments_that_its_creator_knows_of(user, name):
    evalog.create_dataset(f"{name}.cx.first", experiment=name)
    evalog.delete_dataset(f"{name}.cx.first")
    evalog.create_experiment(f"{name}_hidden")
    with user(f"create namespace {name}.cx"):
        assert evalog.whoami().namespaces == {f"{name}.cx": ["read", "write", "create"]}
        assert [each.name for each in evalog.list_experiments()] == ["Default", name]
        assert evalog.create_dataset(f"{name}.cx.second", experiment=name).info().experiments == [name]
        for unknown in (f"{name}_hidden", f"{name}_absent"):
            with pytest.raises(PermissionDeniedError, match="lacks read on the experiment"):
                evalog.create_dataset(f"{name}.cx.third", experiment=unknown)


def test_each_level_on_a_namespace_adds_to_the_one_below(user, name):
    dataset = evalog.create_dataset(f"{name}.cx.golden").name
    theirs = evalog.create_dataset(f"{name}.cx.theirs").name
    steps = {
        "read": lambda: len(evalog.get_dataset(dataset)),
        "write": lambda: evalog.get_dataset(dataset).merge_records(ROW),
        "create": lambda: evalog.delete_dataset(evalog.create_dataset(f"{name}.cx.mine").name),
        "manage": lambda: evalog.delete_dataset(theirs),
    }
    with user() as ana:
        with pytest.raises(NotFoundError, match=f"^there is no dataset '{dataset}'$"):
            steps["read"]()
        for level, step in steps.items():
            if level != "read":
                with pytest.raises(
                    PermissionDeniedError, match=f"lacks {level} on the namespace '{name}.cx'"
                ):
                    step()
            ana.grant(f"{level} namespace {name}.cx")
            step()
        [version] = evalog.get_dataset(dataset).versions()
        assert (version.actor, version.actor_verified) == (ana.name, True)
        assert [each.name for each in evalog.search_datasets()] == [dataset]
        assert ana.api("GET", "/namespaces") == [f"{name}.cx"]


def test_a_catalogs_grant_covers_its_schemas_and_nothing_that_only_looks_like_them(user, name):
    names = [f"{name}.a.t", f"{name}.b.t", f"{name}x.a.t", f"{name}.a", f"{name}.a.b.t"]
    for each in names:
        evalog.create_dataset(each)
    with user(f"read namespace {name}.*"):
        assert sorted(each.name for each in evalog.search_datasets()) == names[:2]


def test_a_deleted_dataset_cannot_be_brought_back_into_another_namespace(user, name):
    dataset = evalog.create_dataset(f"{name}.old.t")
    evalog.delete_dataset(dataset.name)
    with user(f"write namespace {name}.old", f"manage namespace {name}.mine") as ana:
        with pytest.raises(PermissionDeniedError, match="lacks manage"):
            evalog.undelete_dataset(dataset.dataset_id, new_name=f"{name}.mine.t")
        ana.grant(f"manage namespace {name}.old")
        with pytest.raises(PermissionDeniedError, match="lacks create"):
            evalog.undelete_dataset(dataset.dataset_id, new_name=f"{name}.theirs.t")
        assert evalog.undelete_dataset(dataset.dataset_id, new_name=f"{name}.mine.t").name == f"{name}.mine.t"


def test_a_manager_grants_only_on_what_they_manage_and_each_change_is_audited(user, name):
    ana, ben = user(f"manage namespace {name}.cx"), user("monitor")
    with ana:
        for right, place in (
            ("admin", {}),
            ("read", {"namespace": f"{name}.*"}),
            ("read", {"experiment": name}),
        ):
            with pytest.raises(PermissionDeniedError):
                evalog.add_grant(ana.name, right, **place)
        with pytest.raises(PermissionDeniedError, match="admin"):
            evalog.create_token("accomplice")
        with pytest.raises(NotFoundError):
            evalog.revoke_token(ben.token_id)
        for change in (evalog.add_grant, evalog.add_grant, evalog.remove_grant):
            change(ben.name, "read", namespace=f"{name}.cx")
        seen = [
            (each.actor, each.action, (each.grant or each.token).principal) for each in evalog.access_audit()
        ]
    assert seen == [
        (ana.name, "remove_grant", ben.name),
        (ana.name, "add_grant", ben.name),
        ("owner", "add_grant", ana.name),
        ("owner", "create_token", ana.name),
    ]
    assert ben.request("GET", "/metrics").status == 200


@pytest.mark.parametrize(
    ("right", "place", "cause"),
    [
        ("read", {}, "rights on the server"),
        ("admin", {"namespace": "a.b"}, "rights on a namespace"),
        ("create", {"experiment": "a"}, "rights on an experiment"),
        ("read", {"namespace": "a.b.c"}, "CATALOG.SCHEMA"),
        ("read", {"namespace": "*.*"}, "CATALOG.SCHEMA"),
        ("read", {"namespace": ""}, "empty"),
        ("read", {"namespace": "a.b", "experiment": "a"}, "not on both"),
    ],
)
def test_a_grant_that_could_not_apply_is_refused(user, right, place, cause):
    with pytest.raises(evalog.InvalidInputError, match=cause):
        evalog.add_grant(user().name, right, **place)


def test_mistyped_and_reserved_names_are_refused(user):
    with pytest.raises(NotFoundError, match="no active token"):
        evalog.add_grant("nobody", "run_code")
    with pytest.raises(NotFoundError, match="no grant of read on the experiment x"):
        evalog.remove_grant(user("write experiment x").name, "read", experiment="x")
    for name in ("owner", "Owner", "rule:x", "", "a\n"):
        with pytest.raises(evalog.InvalidInputError):
            evalog.create_token(name)


def test_a_token_is_stored_hashed_and_ends_when_revoked_or_expired(owner, user):
    ana, brief = user(), user(expires_in="0.2s")
    stored = b"".join(path.read_bytes() for path in owner.server.data_dir.glob("log.sqlite*"))
    assert sha256(ana.token.encode()).digest() in stored
    assert ana.token.encode() not in stored
    with ana:
        [mine] = evalog.list_tokens()
        assert evalog.revoke_token(mine.token_id).status == "revoked"
        with pytest.raises(PermissionDeniedError, match="the token is revoked"):
            evalog.whoami()
    eventually(lambda: brief.request("GET", "/api/v1/datasets").status == 401)


@pytest.mark.slow
def test_an_open_stream_follows_the_grants_and_ends_with_them(owner, user, name):
    evalog.create_dataset(f"{name}.cx.t", experiment=name).merge_records(ROW)
    send(owner, name, chat_trace("q"))
    for end in (User.revoke, lambda ana: ana.lose(f"read experiment {name}")):
        ana = user(f"read experiment {name}")
        with watching(ana, experiment=name, since="1h") as updates:
            assert until_shown(updates, "Traffic", 1)["panels"]["Dataset growth"]["series"] == []
            ana.grant(f"read namespace {name}.cx")
            until_shown(updates, "Dataset growth", 1)
            end(ana)
            assert len(list(updates)) < 5


@pytest.mark.slow
def test_on_loopback_data_needs_no_token_but_access_does_and_a_token_limits(shared_servers, name):
    server = shared_servers("embedded")
    anonymous, ana = User(server, None, None), new_user(server)
    anonymous.api("POST", "/datasets", {"name": name})
    ana.api("GET", f"/datasets/find?name={name}", status=404)
    for method, path in (("GET", "tokens"), ("POST", "tokens"), ("POST", "grants"), ("GET", "audit")):
        anonymous.api(method, f"/access/{path}", status=403)


def test_the_commands_find_the_owners_token_on_the_servers_machine(shared_servers, name):
    server = shared_servers("embedded")
    token = server.cli("token", "create", name, "--service").stdout.strip()
    server.cli("grant", "add", name, "read", "--namespace", "main.*")
    with User(server, name, token):
        [mine] = json.loads(server.cli("token", "list", "--json").stdout)
        assert f"{name}: read on the namespace main.*" in server.cli("grant", "audit").stdout
        server.cli("token", "revoke", mine["token_id"])
        assert "the token is revoked" in server.cli("grant", "list", status=1).stderr
