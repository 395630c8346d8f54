"""Flows that are saved on the server. The web app shows them in its Flows tab."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from evalog.flows.loading.flow import clone_flow, load_flow, require_empty
from evalog.flows.loading.snapshot import FlowSnapshot
from evalog.schemas.api.flows import FlowContent, FlowDetails, FlowInfo, FlowVersion
from evalog.schemas.api.runs import RunInfo
from evalog.schemas.errors import InvalidInputError, NotFoundError, TooLargeError
from evalog.sdk.owner import owner_client
from evalog.sdk.runs.results import Run


class SavedFlow:
    """A flow that is saved on the server, with its versions.

    Its attributes show what the last call read or changed; they do not update by themselves.
    """

    def __init__(self, info: FlowInfo) -> None:
        self._path = f"/flows/{info.flow_id}"
        self.info = info
        self.flow_id = info.flow_id
        self.name = info.name

    def __repr__(self) -> str:
        return f"<SavedFlow {self.name}, version {self.version}>"

    @property
    def version(self) -> int:
        return self.info.version

    def _details(self, version: int | None = None) -> FlowDetails:
        return owner_client().get(self._path, FlowDetails, version=version)

    def versions(self) -> list[FlowVersion]:
        """Returns the flow's versions, newest first."""
        return self._details().versions

    def pull(self, folder: str | Path, version: int | None = None) -> None:
        """Writes the files of a version, by default the newest, into an empty folder."""
        require_empty(Path(folder))
        FlowSnapshot(self._details(version).content.files).write(Path(folder))

    def _save(self, snapshot: FlowSnapshot, message: str, base_version: int | None) -> None:
        newest = self._details()
        self.info = newest.flow
        if newest.versions[0].digest != snapshot.digest:
            content = FlowContent(binary=snapshot.files)
            save = {"base_version": base_version or newest.version, "content": content, "message": message}
            self.info = owner_client().post(f"{self._path}/versions", FlowInfo, save)

    def share(self, shared: bool = True) -> None:
        """Lets other users see the flow. With `shared=False`, makes it private again."""
        self.info = owner_client().call("PATCH", self._path, FlowInfo, {"shared": shared})

    def delete(self) -> None:
        """Deletes the flow. Its runs are kept, along with the files that they used."""
        owner_client().call("DELETE", self._path, type(None))

    def start(
        self,
        dataset: str,
        *,
        evaluations: Iterable[Mapping[str, Any]] = (),
        name: str | None = None,
        experiment: str | None = None,
        tags: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Run:
        """Has the server run the flow on a dataset, and returns once the run has started.

        `options` are the fields of FlowChoice. Each of `evaluations` is a dict of the same fields, with the name of
        a saved flow under the key "flow".
        """
        batch = {
            "flow": {"flow_id": self.flow_id, "dataset": dataset, **options},
            "evaluations": [_choice(**each) for each in evaluations],
            "name": name,
            "experiment": experiment,
            "tags": tags or {},
        }
        client = owner_client()
        return Run(client, client.post("/batches", RunInfo, batch))


def _choice(flow: str, **options: Any) -> dict[str, Any]:
    return {"flow_id": get_saved_flow(flow).flow_id, **options}


def list_saved_flows() -> list[SavedFlow]:
    """Returns your own flows and the shared ones, last saved first, followed by the gallery's."""
    return [SavedFlow(info) for info in owner_client().get("/flows", list[FlowInfo])]


def get_saved_flow(name: str) -> SavedFlow:
    """Returns the saved flow with this name or id."""
    found = [each for each in list_saved_flows() if name in (each.name, each.flow_id)]
    if not found:
        raise NotFoundError(f"the server has no flow {name!r}, or it is private")
    if len(found) > 1:
        choices = ", ".join(f"{each.flow_id} ({each.info.owner})" for each in found)
        raise InvalidInputError(f"several flows are named {name!r}; give the id of one: {choices}")
    return found[0]


def save_flow(
    folder: str | Path, name: str | None = None, *, message: str = "", base_version: int | None = None
) -> SavedFlow:
    """Saves a folder as a new flow, or as the next version of the flow with that name.

    If no file has changed, no version is made. `name` defaults to the folder's name. With `base_version`,
    ConflictError is raised if that version is no longer the newest.
    """
    name = name or load_flow(folder).path.parent.name
    with tempfile.TemporaryDirectory() as scratch:
        # Cloning copies the flow's additional includes into its folder, which is where the server needs them.
        snapshot = clone_flow(folder, scratch).snapshot()
    if snapshot.omitted:
        raise TooLargeError(f"too large for a flow on the server: {', '.join(snapshot.omitted)}")
    try:
        saved = get_saved_flow(name)
    except NotFoundError:
        new = {"name": name, "content": FlowContent(binary=snapshot.files)}
        return SavedFlow(owner_client().post("/flows", FlowInfo, new))
    saved._save(snapshot, message, base_version)
    return saved
