"""The numbers that states give to people: social security, tax, passport, licence and identity numbers."""

import re
from collections.abc import Callable

from stdnum.br import cpf
from stdnum.ch import ssn as swiss_ssn
from stdnum.cn import ric
from stdnum.es import dni, nie
from stdnum.fi import hetu
from stdnum.fr import nir
from stdnum.in_ import aadhaar, pan
from stdnum.it import codicefiscale
from stdnum.kr import rrn
from stdnum.mx import curp
from stdnum.se import personnummer

from evalog.formats.redaction.findings import (
    AFTER_LABEL,
    DATE_OR_PRICE,
    END,
    NATIONAL_ID,
    START,
    Detector,
    Ranges,
    is_reference,
)

# Shapes that need no label, each with the check that its country defines.
_SHAPES: dict[str, Callable[[str], object]] = {
    # A United States social security number and a British national insurance number have no check digit.
    r"\d{3}-\d\d-\d{4}": bool,
    r"\d{3} \d\d \d{4}": bool,
    r"[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]": bool,
    r"\d{3}\.\d{3}\.\d{3}-\d\d": cpf.is_valid,
    r"756\.\d{4}\.\d{4}\.\d\d": swiss_ssn.is_valid,
    r"\d{6}(?:19|20)\d{9}[\dX]": ric.is_valid,
    r"\d{8}-?[A-Z]": dni.is_valid,
    r"[XYZ]-?\d{7}-?[A-Z]": nie.is_valid,
    r"\d{6}[-A]\d{3}[\dA-Y]": lambda number: hetu.is_valid(number) or personnummer.is_valid(number),
    r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d": nir.is_valid,
    r"[2-9]\d{3} \d{4} \d{4}": aadhaar.is_valid,
    r"[A-Z]{5}\d{4}[A-Z]": pan.is_valid,
    r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]": codicefiscale.is_valid,
    r"\d{6}-\d{7}": rrn.is_valid,
    r"[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d": curp.is_valid,
}
_CHECKS = list(_SHAPES.values())
_SHAPED = re.compile(
    rf"{START}(?<!\w-)(?<!\d )(?:{'|'.join(f'({shape})' for shape in _SHAPES)}){END}(?!-\w| \d{{4}})", re.A
)
_LABELS = (
    r"ssn|social[ _]?(?:security|insurance)|national[ _]?(?:id|identity|identification|insurance)|nino|passport"
    r"|driv(?:er|ing)(?:.?s)?[ _]?licen[cs]e|tax(?:payer)?[ _]?(?:id|identification|file|number)|itin|aadhaa?r|cpf|dni"
    r"|licen[cs]e[ _]n(?:umber|o)"
    r"|pesel|bsn|personnummer|codice[ _]fiscale|steuer-?id|nhs[ _]?(?:number|no)|medicare|(?:id|identity)[ _]card"
    r"|(?:government|personal|state|citizen)[ _]id|(?:my|his|her|your) (?:id|identity|identification)(?: number| no)"
    r"|(?:my|your) social|ni[ _]n(?:umber|o)|(?-i:SIN|TIN|NIE|NIF)"
)
_LABELLED = re.compile(
    rf"(?<![a-z])(?:{_LABELS})(?:[ _]?(?:card|number|num|no|id|#)){{0,2}}(?![a-z])\)?"
    rf"(?: on file)?(?:[?,.]? (?:is|was|it'?s|it is|-))?{AFTER_LABEL}\(?"
    r"((?-i:[A-Z]{1,2} )?[a-z]{0,6}-?\d[a-z\d]{0,19}+(?:[-./][a-z\d]{1,12}+| \d{2,6}+\b){0,6}+(?-i: [A-HJ-Z]\b)?)",
    re.I | re.A,
)


def _by_shape(text: str) -> Ranges:
    for match in _SHAPED.finditer(text):
        assert match.lastindex
        if _CHECKS[match.lastindex - 1](match[0]) and not is_reference(text, match.start()):
            yield match.span()


def _by_label(text: str) -> Ranges:
    for match in _LABELLED.finditer(text):
        if sum(map(str.isdecimal, match[1])) >= 5 and not DATE_OR_PRICE.match(match[1]):
            yield match.span(1)


DETECTORS = [
    Detector(NATIONAL_ID, rf"\b(?:{'|'.join(_SHAPES)})\b", _by_shape),
    Detector(NATIONAL_ID, rf"(?i)(?:\b|_)(?:{_LABELS})\D*\d", _by_label),
]
