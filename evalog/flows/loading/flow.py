"""Finding, loading, creating and copying flows."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from evalog.flows.graph import Graph, Node, parse_value
from evalog.flows.loading.definition import Definition, parse_definition, read_yaml
from evalog.flows.loading.snapshot import FlowSnapshot, list_files, take_snapshot
from evalog.flows.loading.validation import build_graph
from evalog.schemas.errors import AlreadyExistsError, InvalidInputError, NotFoundError
from evalog.schemas.lines import Direction

FLOW_FILE = "flow.dag.yaml"
GALLERY_PREFIX = "gallery/"

_GALLERY = Path(__file__).parents[1] / "gallery"
_TEMPLATE = Path(__file__).parents[1] / "template"


@dataclass(frozen=True)
class Flow:
    name: str
    # The YAML file.
    path: Path
    definition: Definition
    graph: Graph
    variant: str | None = None
    # The additional includes that are not yet in the folder.
    includes: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        return self.path.parent

    @cached_property
    def directions(self) -> dict[str, Direction]:
        """Whether higher or lower is better, for each output that states it."""
        return {name: each.direction for name, each in self.definition.outputs.items() if each.direction}

    @property
    def calls_model(self) -> bool:
        return any(node.calls_model for node in self.graph.nodes)

    def snapshot(self) -> FlowSnapshot:
        return take_snapshot(self._files())

    def copy_to(self, folder: Path, *, secrets: bool = False) -> None:
        """Copies the flow's files and its includes. Files that hold secrets are copied only if `secrets`."""
        for name, path in self._files(secrets).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / name)
            if path.stat().st_mode & 0o100:
                shutil.copymode(path, folder / name)

    def _files(self, secrets: bool = False) -> dict[str, Path]:
        return list_files(self.folder, self.includes, secrets=secrets) | {FLOW_FILE: self.path}

    def with_connection(self, connection: str | None, model: str | None = None) -> "Flow":
        """Returns a copy whose LLM and embedding nodes use this connection and this model, where given."""
        given = {"connection": connection, "model": model, "deployment_name": model}
        settings = {key: value for key, value in given.items() if value}
        return self.with_overrides({node.name: settings for node in self.graph.nodes if node.calls_model})

    def with_overrides(self, overrides: Mapping[str, Mapping[str, Any]]) -> "Flow":
        """Returns a copy with some nodes' inputs replaced, as prompt flow's `--connections NODE.KEY=VALUE` does."""
        if unknown := sorted(overrides.keys() - {node.name for node in self.graph.nodes}):
            raise InvalidInputError(f"flow {self.name} has no node {unknown[0]!r}")
        nodes = tuple(_override(node, overrides.get(node.name, {})) for node in self.graph.nodes)
        return replace(self, graph=self.graph._replace(nodes=nodes))


def _override(node: Node, settings: Mapping[str, Any]) -> Node:
    inputs = node.inputs | {key: parse_value(value) for key, value in settings.items()}
    connection = inputs.pop("connection", node.connection) if node.kind == "llm" else node.connection
    return node._replace(inputs=inputs, connection=connection)


def gallery_names() -> list[str]:
    """Returns the name of each flow in the gallery, as "gallery/NAME"."""
    return sorted(GALLERY_PREFIX + path.parent.name for path in _GALLERY.glob(f"*/{FLOW_FILE}"))


def load_flow(source: str | Path, variant: str | None = None) -> Flow:
    """Loads a folder, its YAML file or "gallery/NAME". `variant` is "${NODE.ID}". Runs no user code."""
    return _load(_locate(source), variant, pinned=False)


def _load(path: Path, variant: str | None, *, pinned: bool) -> Flow:
    name = GALLERY_PREFIX + path.parent.name if path.is_relative_to(_GALLERY.resolve()) else path.parent.name
    try:
        definition = parse_definition(path.read_bytes())
        # A snapshot already holds its includes, so the paths that they came from are ignored.
        includes = () if pinned else tuple(definition.additional_includes)
        for include in includes:
            if not (path.parent / include).exists():
                raise InvalidInputError(f"additional include {include!r} does not exist")
        included = list_files(path.parent, includes) if includes else {}
        graph = build_graph(
            definition,
            variant,
            lambda file: Path(file).as_posix() in included or (path.parent / file).is_file(),
        )
    except (InvalidInputError, OSError) as error:
        raise InvalidInputError(f"{path}: {error}") from None
    return Flow(name=name, path=path, definition=definition, graph=graph, variant=variant, includes=includes)


def restore_flow(snapshot: FlowSnapshot, folder: Path, variant: str | None = None) -> Flow:
    """Writes a pinned flow into an empty folder and loads it from there."""
    require_empty(folder)
    snapshot.write(folder)
    return _load(_locate(folder), variant, pinned=True)


def clone_flow(source: str | Path, folder: str | Path) -> Flow:
    """Copies a flow, such as one of the gallery, into a new folder that stands alone."""
    flow = load_flow(source)
    require_empty(Path(folder))
    flow.copy_to(Path(folder))
    if flow.includes:
        document = read_yaml(flow.path.read_bytes())
        del document["additional_includes"]
        text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
        (Path(folder) / FLOW_FILE).write_text(text, encoding="utf-8")
    return load_flow(folder)


def template_flow() -> Flow:
    return load_flow(_TEMPLATE)


def init_flow(folder: str | Path) -> Flow:
    """Writes a small evaluation flow to start from."""
    return clone_flow(_TEMPLATE, folder)


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise AlreadyExistsError(f"{folder} already exists and is not an empty folder")


def _locate(source: str | Path) -> Path:
    path = Path(source).expanduser()
    if isinstance(source, str) and source.startswith(GALLERY_PREFIX):
        if (name := source.rstrip("/").replace("-", "_")) in gallery_names():
            path = _GALLERY / name.removeprefix(GALLERY_PREFIX)
        elif not path.exists():
            raise NotFoundError(f"there is no {source}; the gallery has {', '.join(gallery_names())}")
    if not path.exists():
        raise NotFoundError(f"there is no flow at {source}")
    if path.is_dir():
        patterns = (FLOW_FILE, "flow.dag.yml", "flow.flex.y*ml", "*.prompty")
        if (found := next((file for pattern in patterns for file in path.glob(pattern)), None)) is None:
            raise NotFoundError(f"{source} has no {FLOW_FILE}")
        path = found
    if path.suffix == ".prompty":
        raise InvalidInputError(f"{path}: .prompty files are not supported")
    if path.stem == "flow.flex":
        raise InvalidInputError(f"{path}: flex flows are not supported")
    return path.parent.resolve() / path.name
