"""Saying on a panel of cost how many calls it leaves out."""

from collections.abc import Sequence

from evalog.projections.rollups.unpriced import Unpriced
from evalog.schemas.api import monitoring as api

_MOST_MODELS_NAMED = 3


def have_no_price(calls: int) -> str:
    return f"{calls:,} {'call has' if calls == 1 else 'calls have'} no price"


def note_unpriced(panel: api.Panel, unpriced: Unpriced, models: Sequence[str]) -> None:
    panel.unpriced_calls, panel.unchecked_traces = unpriced.if_known, unpriced.unchecked_traces
    if not unpriced.calls:
        return
    note = have_no_price(unpriced.calls)
    if unpriced.unchecked_traces:
        note = f"At least {note}"
    if models:
        others = " and others" if len(models) > _MOST_MODELS_NAMED else ""
        note += f": {', '.join(models[:_MOST_MODELS_NAMED])}{others}"
    panel.note = f"{note}. {panel.note}" if panel.note else note
