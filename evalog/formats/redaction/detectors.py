"""Runs the detectors over plain text.

Each detector has a cheap hint pattern. One pass of RE2 tests all the hints, and only the detectors whose hint
matched are run; for most text that is none.
"""

import re2

from evalog.formats.redaction.findings import Finding
from evalog.formats.redaction.kinds import (
    addresses,
    internet,
    names,
    national_ids,
    payments,
    phones,
    secrets,
    stack_traces,
)

# Of two findings that start together and are equally long, the earlier detector names the placeholder.
_DETECTORS = [
    detector
    for kind in (stack_traces, secrets, internet, payments, national_ids, phones, addresses, names)
    for detector in kind.DETECTORS
]

_OPTIONS = re2.Options()
_OPTIONS.max_mem = 32 << 20
_HINTS = re2.Set.SearchSet(_OPTIONS)
for _detector in _DETECTORS:
    _HINTS.Add(_detector.hint)
_HINTS.Compile()


def find_sensitive(text: str) -> list[Finding]:
    """Returns everything that the detectors find in the text. The findings may overlap."""
    hinted = _HINTS.Match(text.encode(errors="replace"))
    if not hinted:
        return []
    detectors = [_DETECTORS[index] for index in sorted(hinted)]
    return [
        (start, end, detector.placeholder) for detector in detectors for start, end in detector.find(text)
    ]
