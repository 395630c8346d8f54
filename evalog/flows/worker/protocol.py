"""What a caller and its workers say to each other: pickles, over sockets that tools do not print to.

On the control socket the caller sends Setup, the worker Loaded, the caller the connections that were
asked for, and the worker Loaded again; after that the worker echoes what it gets.
On each slot's socket the caller sends a line's inputs or Aggregate, and the worker answers.
A worker's answers hold only plain values, so the caller never imports a flow's code.
"""

from typing import Any, NamedTuple

from evalog.flows.graph import Graph
from evalog.models.tally import ModelCall

# What a line hands to aggregation: JSON if that loses nothing, and otherwise a pickle.
Carried = dict[str, Any] | bytes


class Setup(NamedTuple):
    graph: Graph
    import_path: list[str]


class Loaded(NamedTuple):
    connection_names: list[str]
    error: str | None = None


class LineReply(NamedTuple):
    status: Any
    outputs: dict[str, Any] | None = None
    error: str | None = None
    bypassed: tuple[str, ...] = ()
    carried: Carried | None = None
    # The names of the values that were NaN or infinite, which `outputs` holds as None.
    nans: tuple[str, ...] = ()
    spans: tuple[Any, ...] = ()
    # The calls that the worker has made since its last reply, for this line or for another.
    model_calls: tuple[ModelCall, ...] = ()


class Aggregate(NamedTuple):
    """Asks for aggregation. Lists of what the lines carried follow it, in line order, and then an empty list."""
