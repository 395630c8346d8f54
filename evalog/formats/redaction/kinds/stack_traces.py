"""Stack traces, which show a program's paths and source."""

import re

from evalog.formats.redaction.findings import (
    STACK_TRACE,
    Detector,
    every_match,
)

_STACK_TRACE = re.compile(
    # Python, whole or cut short; then JavaScript, Java and .NET; then Go.
    r"(?:Traceback \(most recent call last\):|File \"[^\"\n]{1,500}\", line \d++, in [^\n\"]*+)"
    r"(?:\r?\n[ \t]++[^\n]*+)*+"
    r"|(?:\r?\n[ \t]{1,16}(?:at "
    r"(?=[^\n]{0,500}(?:\.\w{1,6}:\d|:\d+:\d+\)|:line \d|\((?:Native|Unknown|<anon)))"
    r"[^\n\"]*+|\.\.\. \d++ more))++"
    r"|goroutine \d++ \[[^\]\n]{1,60}\]:(?:\n[^\n]{1,500}+\n\t[^\n\"]++)++"
)


DETECTORS = [
    Detector(STACK_TRACE, r'Traceback \(|", line \d|\n[ \t]+at |goroutine \d', every_match(_STACK_TRACE))
]
