"""An alert's condition: reading its value, and whether its threshold is one that the value can cross."""

import operator
from datetime import timedelta
from typing import NamedTuple

from evalog.projections.rollups.measures import BUILT_IN_METRICS, Measure, MeasureValues
from evalog.projections.rollups.unpriced import unpriced_in
from evalog.projections.traces.search import TraceQuery
from evalog.schemas.api.monitoring import AlertSettings, value_text
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.names import parse_duration
from evalog.server.dashboards.meter import DATASET_METRICS, Meter, is_additive
from evalog.server.dashboards.unpriced import have_no_price

_OPERATORS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def is_met(settings: AlertSettings, value: float) -> bool:
    return bool(_OPERATORS[settings.operator](value, settings.threshold))


class WindowValue(NamedTuple):
    value: float | None
    no_data: bool
    # For an alert on cost: how many calls the value leaves out, if that is known.
    unpriced_calls: int | None = None


def value_at(meter: Meter, settings: AlertSettings, time: int) -> WindowValue:
    """The metric over the window that ends at `time`."""
    since = time - parse_duration(settings.window) // timedelta(milliseconds=1)
    measure = Measure(settings.metric, settings.aggregate)
    readings = meter.read_window(measure, TraceQuery(settings.filter, settings.experiment, since, time + 1))
    total = readings.get(measure, MeasureValues()).total
    return WindowValue(
        value=0.0 if total is None and is_additive(measure) else total,
        no_data=total is None,
        unpriced_calls=unpriced_in(readings).if_known if settings.metric == "cost" else None,
    )


def note_on(settings: AlertSettings, firing: bool, no_data: bool, unpriced_calls: int | None) -> str | None:
    """Says what a value leaves out."""
    if unpriced_calls:
        return f"{have_no_price(unpriced_calls)}, and the value leaves that out."
    return _no_data_note(settings, firing) if no_data else None


def _no_data_note(settings: AlertSettings, firing: bool) -> str:
    """Says what a window with no data means for the alert."""
    matching = " matched the filter" if settings.filter else ""
    nothing = f"No data{matching} in the last {settings.window}"
    if is_additive(Measure(settings.metric, settings.aggregate)):
        return f"{nothing}, which counts as 0."
    if firing:
        return f"{nothing}. It fired on earlier data, and keeps firing until new data shows a recovery."
    return f"{nothing}, so there is nothing to judge."


def why_never_crossed(settings: AlertSettings) -> str | None:
    """Why the threshold is out of the metric's reach, as far as the metric's name tells."""
    if settings.unit == "share":
        return _why_not_a_share(settings, f"{settings.metric} is a fraction from 0 to 1")
    never_negative = settings.metric in (*BUILT_IN_METRICS, *DATASET_METRICS) or settings.aggregate == "count"
    if never_negative and settings.operator in ("<", "<=") and not is_met(settings, 0):
        return f"{settings.metric} is never below 0, so this alert could never fire"
    return None


def check_threshold(meter: Meter, settings: AlertSettings) -> None:
    """Raises if the threshold is out of reach. For feedback and scores, that depends on the values seen so far."""
    if why := why_never_crossed(settings):
        raise InvalidInputError(why)
    if not is_additive(Measure(settings.metric, settings.aggregate)):
        why = _why_not_a_share(
            settings, f"{settings.metric} is true or false, which makes a fraction from 0 to 1"
        )
        if why and meter.is_true_or_false(settings.metric, settings.experiment):
            raise InvalidInputError(why)


def _why_not_a_share(settings: AlertSettings, cause: str) -> str | None:
    threshold = settings.threshold
    fires = is_met(settings, 0) or is_met(settings, 1)
    if fires and 0 <= threshold <= 1:
        return None
    outcome = "would always fire" if fires else "could never fire"
    advice = f"; {threshold:g}% is the fraction {threshold / 100:g}" if 1 <= threshold <= 100 else ""
    return f"{cause}, so an alert on {settings.operator} {value_text(threshold, 'share')} {outcome}{advice}"
