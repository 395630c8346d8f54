"""Stored connections."""

from collections.abc import Mapping

from evalog.flows.connections import Connection, ConnectionLookup


def connection_lookup(given: Mapping[str, Connection] | None) -> ConnectionLookup:
    return dict(given or {}).__getitem__
