"""A server that needs a login, and the people who use it."""

import os

import evalog
from tests.support.processes import Server, unique


class User:
    """The SDK acts as this user inside `with`. It can stand in for a server in the other tests' helpers."""

    def __init__(self, server, name, token, token_id=None):
        self.server, self.name, self.token, self.token_id = server, name, token, token_id
        self._outer = []

    def __enter__(self):
        self._outer.append({name: os.environ.get(name, "") for name in ("EVALOG_URL", "EVALOG_TOKEN")})
        os.environ.update(EVALOG_URL=self.server.url, EVALOG_TOKEN=self.token)
        return self

    def __exit__(self, *_):
        os.environ.update(self._outer.pop())

    def request(self, method, path, headers=None, **arguments):
        bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return self.server.request(method, path, headers=bearer | (headers or {}), **arguments)

    def api(self, method, path, body=None, status=200):
        reply = self.request(method, f"/api/v1{path}", json=body)
        assert reply.status == status, reply.data
        return reply.json()

    def wait_for_processors(self):
        Server.wait_for_processors(owner_of(self.server))

    def grant(self, *grants):
        """Each is "RIGHT", "RIGHT namespace NAME" or "RIGHT experiment NAME"."""
        return self._change(evalog.add_grant, grants)

    def lose(self, *grants):
        return self._change(evalog.remove_grant, grants)

    def _change(self, change, grants):
        with owner_of(self.server):
            for right, *place in map(str.split, grants):
                change(self.name, right, **dict([place] if place else []))
        return self

    def revoke(self):
        owner_of(self.server).api("DELETE", f"/access/tokens/{self.token_id}")


def owner_of(server):
    token = os.environ.get("EVALOG_OWNER_TOKEN") or (server.data_dir / "owner-token").read_text().strip()
    return User(server, "owner", token)


def new_user(server, *grants, **options):
    with owner_of(server):
        issued = evalog.create_token(unique("user"), **options)
    return User(server, issued.info.principal, issued.token, issued.info.token_id).grant(*grants)
