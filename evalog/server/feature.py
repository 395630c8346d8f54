"""What a feature declares, and finding all the features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path

from evalog.schemas.events.base import Event
from evalog.server.erasure.policy import ErasurePolicy
from evalog.server.http.routes import Routes
from evalog.streams.catalog.state import Section
from evalog.streams.reactors.reactor import Reactor


@dataclass(frozen=True, kw_only=True)
class Feature:
    """All that the server needs to know of a feature. Its folder's `feature.py` holds one, named FEATURE."""

    routes: Sequence[Routes] = ()
    # Its sections of the catalog, which decide its catalog events.
    catalog: Sequence[type[Section]] = ()
    # What it repeats in the background, in every server and worker.
    reactors: Sequence[type[Reactor]] = ()
    # For each type of event that it appends, what an erasure does to events of that type.
    erasure: Mapping[type[Event], ErasurePolicy] = field(default_factory=dict)


@cache
def all_features() -> list[Feature]:
    folders = sorted(path.parent.name for path in Path(__file__).parent.glob("*/feature.py"))
    return [import_module(f"evalog.server.{folder}.feature").FEATURE for folder in folders]


def catalog_sections() -> list[type[Section]]:
    return [section for feature in all_features() for section in feature.catalog]


def erasure_policies() -> dict[type[Event], ErasurePolicy]:
    return {event: policy for feature in all_features() for event, policy in feature.erasure.items()}
