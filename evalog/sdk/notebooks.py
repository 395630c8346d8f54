"""Building the HTML that a notebook shows for evalog's objects. Every text is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from evalog.schemas.api.datasets import Experiment
from evalog.schemas.values import dumps
from evalog.sdk.client import Client

_LONGEST_CELL = 200
# Without these classes, Jupyter would set the text between two dollar signs as a formula.
_PLAIN_TEXT = "tex2jax_ignore mathjax_ignore"


def page_url(client: Client, experiments: Sequence[str | None], path: str) -> str:
    """The address of a page of the web app, under the first of these experiments that the caller sees, or any."""
    ids = {each.name: each.experiment_id for each in client.get("/experiments", list[Experiment])}
    found = next((ids[name] for name in (*experiments, *ids) if name in ids), None)
    return f"{client.url}/experiments/{found}/{path}" if found else client.url


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    text = "" if value is None else value if isinstance(value, str) else dumps(value)
    return escape(text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…")


def _row(tag: str, cells: Iterable[Any]) -> str:
    return (
        f"""<tr>{"".join(f'<{tag} style="text-align: left">{_text(each)}</{tag}>' for each in cells)}</tr>"""
    )


def table(head: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    """Returns no table if there are no rows."""
    body = "".join(_row("td", row) for row in rows)
    return body and f"<table><thead>{_row('th', head) if head else ''}</thead><tbody>{body}</tbody></table>"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def card(title: str, url: str, parts: Iterable[str]) -> str:
    """Puts a title with a link above the parts, which come from `table` and `paragraph`."""
    link = f'<a href="{escape(url)}" target="_blank" rel="noopener">Open in evalog</a>'
    return (
        f'<div class="{_PLAIN_TEXT}"><p><strong>{escape(title)}</strong> · {link}</p>{"".join(parts)}</div>'
    )
