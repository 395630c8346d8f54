"""ClickHouse's own HTTP listener on loopback, with users, grants and a server's limits. `make clickhouse` runs one.

It is the listener of clickhouse-local, which chDB contains, and not the ClickHouse server's image.
"""

import argparse
import hashlib
import json
import os
import secrets
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote
from xml.sax.saxutils import escape

from deploy.programs import Program, run_until_interrupted

HERE = Path(__file__).parent
USERS = ("evalog", "admin", "grafana")
_RIGHTS = (
    "SELECT, INSERT, ALTER TABLE, "
    "CREATE DATABASE, CREATE TABLE, CREATE VIEW, DROP DATABASE, DROP TABLE, DROP VIEW"
)

_SETTINGS = {
    "listen_host": "127.0.0.1",
    "users_config": "users.xml",
    # These are the values in the config.xml that the server ships.
    "access_control_improvements": {
        "users_without_row_policies_can_read_rows": "true",
        "on_cluster_queries_require_cluster_grant": "true",
        "select_from_system_db_requires_grant": "true",
        "select_from_information_schema_requires_grant": "true",
        "settings_constraints_replace_previous": "true",
        "table_engines_require_grant": "false",
    },
}
# clickhouse-local changes these settings, so the default profile gives them a server's values again.
_SERVER_PROFILE = {
    "allow_introspection_functions": 0,
    "implicit_select": 0,
    "storage_file_read_method": "pread",
}


def evalog_grants(database: str) -> list[str]:
    """All that evalog may do. docs/operations.md lists the same statements, and a test compares the two."""
    return [f"GRANT {_RIGHTS} ON {databases}.*" for databases in (database, f"{database}_*")]


def _xml(name: str, value: Any) -> str:
    """A mapping becomes nested elements, and a list becomes one element for each of its items."""
    if isinstance(value, list):
        return "".join(_xml(name, item) for item in value)
    if isinstance(value, Mapping):
        return f"<{name}>{''.join(_xml(key, item) for key, item in value.items())}</{name}>"
    return f"<{name}>{escape(str(value))}</{name}>"


def _kept_passwords(file: Path) -> dict[str, str]:
    """Makes a random password for each user the first time, and reads the same ones afterwards."""
    if not file.exists():
        file.touch(mode=0o600)
        file.write_text(json.dumps({user: secrets.token_hex(16) for user in USERS}))
    return dict(json.loads(file.read_text()))


class Listener(Program):
    """Has three users: `evalog` with the documented rights, `admin` with all rights, and the shipped `grafana`.

    `databases` are the names that evalog may be given in its URL. `settings` are added to config.xml.
    """

    title = "ClickHouse"

    def __init__(
        self,
        directory: Path,
        port: int,
        *,
        passwords: Mapping[str, str] | None = None,
        databases: Sequence[str] = ("evalog",),
        settings: Mapping[str, Any] = {},
    ) -> None:
        self.port = port
        self.ports = [port]
        self._directory = directory.resolve()
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.output = self._directory / "listener.log"
        self.passwords_file = self._directory / "passwords.json"
        self._passwords = passwords or _kept_passwords(self.passwords_file)
        self._config = {**_SETTINGS, "http_port": port, **settings}
        self._grants = [grant for database in databases for grant in evalog_grants(database)]
        self.url = self.url_for("evalog")

    def url_for(self, user: str) -> str:
        return f"http://{user}:{quote(self._passwords[user], safe='')}@127.0.0.1:{self.port}"

    def _users(self) -> dict[str, Any]:
        def login(user: str) -> dict[str, str]:
            digest = hashlib.sha256(self._passwords[user].encode()).hexdigest()
            return {"password_sha256_hex": digest, "profile": "default"}

        return {
            # clickhouse-local runs its own statements as `default`, and cannot give a password. So that user
            # may only start the listener, and its one session is taken by the statement that keeps it open.
            "profiles": {"default": _SERVER_PROFILE, "one_session": {"max_sessions_for_user": 1}},
            "quotas": {"default": ""},
            "users": {
                "default": {
                    "password": "",
                    "profile": "one_session",
                    "grants": {"query": ["GRANT SYSTEM LISTEN ON *.*", "GRANT SELECT ON system.numbers"]},
                },
                "evalog": {**login("evalog"), "grants": {"query": self._grants}},
                "admin": {**login("admin"), "access_management": 1},
            },
        }

    def launch(self) -> Self:
        (self._directory / "config.xml").write_text(_xml("clickhouse", self._config))
        (self._directory / "users.xml").write_text(_xml("clickhouse", self._users()))
        (self._directory / "users.d").mkdir(exist_ok=True)
        shutil.copy(HERE / "grafana-user.xml", self._directory / "users.d")
        passwords = {
            "GRAFANA_CLICKHOUSE_PASSWORD": self._passwords["grafana"],
            "CLICKHOUSE_ADMIN_PASSWORD": self._passwords["admin"],
        }
        command = [sys.executable, HERE / "engine.py", str(self.port)]
        return self.run(command, cwd=self._directory, env=os.environ | passwords)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8123)
    parser.add_argument("--data-dir", type=Path, default=HERE / "data")
    options = parser.parse_args()
    listener = Listener(options.data_dir, options.port)
    run_until_interrupted(
        [listener],
        lambda: (
            f"ClickHouse is ready. Use it with: evalog serve --clickhouse {listener.url}/evalog\n"
            f"The passwords of the users admin and grafana are in {listener.passwords_file}"
        ),
    )


if __name__ == "__main__":
    main()
