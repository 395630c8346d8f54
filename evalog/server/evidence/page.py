"""The page of an evidence file, which an auditor reads with nothing but a browser."""

from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

from evalog.schemas.api.run_audit import RunLogEntry
from evalog.schemas.api.run_facts import provenance_of
from evalog.schemas.api.run_statistics import ScoreStatistics
from evalog.schemas.api.runs import Line, RunInfo
from evalog.schemas.evidence import BASE, BASELINE_FOLDER, GateFile
from evalog.schemas.values import dumps

if TYPE_CHECKING:
    from jinja2 import Template

LINES_SHOWN = 200
_LONGEST_CELL = 600


class RunSection(NamedTuple):
    folder: str
    info: RunInfo
    statistics: dict[str, ScoreStatistics]
    log: list[RunLogEntry]

    @property
    def title(self) -> str:
        whose = "baseline" if self.folder.startswith(BASELINE_FOLDER) else "run"
        return f"Evaluated by the {whose}" if self.folder.endswith(BASE) else f"The {whose}"


def _text(value: Any) -> str:
    text = value if isinstance(value, str) else "" if value in (None, {}) else dumps(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}… ({len(text)} characters in all)"


def _figure(value: float | None) -> str:
    return "none" if value is None else f"{value:.6g}"


@cache
def _template() -> "Template":
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(text=_text, figure=_figure, provenance=provenance_of)
    return environment.from_string(files("evalog.server.evidence").joinpath("page.html").read_text("utf-8"))


def render_page(gate: GateFile, sections: list[RunSection], lines: list[Line]) -> str:
    """The first section is of the run that the evidence is about, and `lines` are its first ones."""
    return _template().render(gate=gate, sections=sections, run=sections[0].info, lines=lines)
