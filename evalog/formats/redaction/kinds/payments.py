"""Payment cards, their security codes, and bank accounts."""

import re
from functools import cache

from stdnum import iban, luhn, numdb

from evalog.formats.redaction.findings import (
    AFTER_LABEL,
    BANK_ACCOUNT,
    CARD,
    DATE_OR_PRICE,
    END,
    GAP,
    SIX_DIGITS,
    START,
    Detector,
    Ranges,
    every_match,
    first_groups,
    is_reference,
    precedes,
)

_CARD = re.compile(
    rf"{START}(?=(\d{{4}}(?:\d{{8,15}}|({GAP})(?:\d{{4}}\2\d{{4}}(?:\2\d{{1,4}})?|\d{{6}}\2\d{{4,5}})))"
    rf"{END}(?:({GAP}\d{{3}}){END})?)",
    re.A,
)
# The first digits that card networks issue, by the length of the number.
_ISSUED = {
    12: r"50(?:18|20|38)|5[6-8]|6(?:304|39|7[56])|0604",
    13: r"4",
    14: r"3",
    15: r"3|1800|2131",
    16: r"2[2-9]|[3-6]",
    19: r"2[2-9]|[3-6]",
}
_NUMBER_BEFORE = re.compile(r"(\d{17,}),\s*-?$", re.A)
_NUMBER_AFTER = re.compile(r",\s{0,10}-?(\d{17,20})", re.A)
_CARD_WORD = re.compile(r"card(?![a-z]{2})|\b(?:cc|credit|debit|visa|amex|maestro)\b", re.I)
_CARD_LABEL = re.compile(
    rf"(?:card[ _]?(?:number|num|no)|(?:credit|debit)[ _]?card)(?: is)?{AFTER_LABEL}$", re.I
)
_EXPIRY_AND_CODE = re.compile(rf"[ ,|]{{1,3}}[01]\d[/|](?:20)?\d\d[ ,|]{{1,3}}\d{{3,4}}{END}")
_CODE_NAMES = (
    r"cv[vc]2?|ccv|csc|security[ _]?code|card[ _]?(?:verification[ _]?)?(?:code|value)"
    r"|(?:digits|numbers?|code) on the back"
)
_SECURITY_CODE = re.compile(
    rf"(?<![a-z])(?:{_CODE_NAMES})(?:[ _]?(?:code|number|no))?\)?(?: on the back)?"
    r"(?: (?:of|on|for) (?:my|the|this|that) card)?(?: (?:is|are|was|of|-))?"
    rf"{AFTER_LABEL}(\d{{3,4}}){END}",
    re.I | re.A,
)
_CODE_BEFORE_LABEL = re.compile(rf"{START}\d{{3,4}}(?= is (?:my|the) (?:{_CODE_NAMES}))", re.I | re.A)
_IBAN = re.compile(rf"{START}(?=([A-Za-z]{{2}}\d\d(?:[ \u00a0-]?[A-Za-z0-9]){{11,30}}){END})", re.A)
_ACCOUNT = re.compile(
    r"(?:bank[ _]?account|(?:account|acct|a/c)[ _.]{0,2}(?:number|num|no|#)|\bacct"
    r"|routing|\baba|sort[ _]?code|\bbsb|\b(?:checking|savings) account)"
    rf"(?:[ _]?(?:number|no))?(?: is)?{AFTER_LABEL}(\d(?:[ -]?\d){{5,19}}){END}",
    re.I | re.A,
)
_LABELLED_IBAN = re.compile(
    rf"(?i:iban(?: number)?(?: is)?){AFTER_LABEL}([A-Z]{{2}}\d\d(?: ?[A-Z0-9]{{4}}){{2,7}}(?: ?\d{{1,3}})?){END}",
    re.A,
)


def _cards(text: str) -> Ranges:
    for match in _CARD.finditer(text):
        start, end = match.span(1)
        digits = re.sub(r"\D", "", match[1])
        # One number in ten passes the Luhn check by chance, so bare digits after a word like "order" are left
        # alone.
        if not match[2] and (is_reference(text, start) or _is_among_64_bit_numbers(text, start, end)):
            continue
        if match[3] and _is_card(digits + match[3][1:], text, start):
            yield start, match.end(3)
        elif _is_card(digits, text, start):
            rest = _EXPIRY_AND_CODE.match(text, end)
            yield start, rest.end() if rest else end
        elif precedes(_CARD_LABEL, text, start, 30):
            # A mistyped number gives most of the real one away.
            yield start, end


def _is_among_64_bit_numbers(text: str, start: int, end: int) -> bool:
    """The longest card numbers are as long as the hashes and seeds that code lists."""
    if end - start < 19:
        return False
    neighbours = (_NUMBER_BEFORE.search(text, max(0, start - 32), start), _NUMBER_AFTER.match(text, end))
    return any(each and not _is_card(each[1], "", 0) for each in neighbours)


def _is_card(digits: str, text: str, start: int) -> bool:
    is_issued = len(digits) in _ISSUED and re.match(_ISSUED[len(digits)], digits)
    is_likely = is_issued or (digits[0] in "3456" and precedes(_CARD_WORD, text, start, 50))
    return bool(is_likely and luhn.is_valid(digits))


def _ibans(text: str) -> Ranges:
    for match in _IBAN.finditer(text):
        length = _iban_length(match[1][:2].upper())
        for candidate in first_groups(match[1], length, length) if length else ():
            if iban.is_valid(candidate, check_country=False):
                yield match.start(), match.start() + len(candidate)


@cache
def _iban_length(country: str) -> int | None:
    structure = numdb.get("iban").info(country)[0][1].get("bban")
    return 4 + sum(map(int, re.findall(r"\d+", structure))) if structure else None


def _accounts(text: str) -> Ranges:
    return (match.span(1) for match in _ACCOUNT.finditer(text) if not DATE_OR_PRICE.match(match[1]))


DETECTORS = [
    Detector(CARD, r"\b\d{4}(?:\W?\d){8}", _cards),
    Detector(CARD, rf"(?i)(?:{_CODE_NAMES})\D*\d{{3}}", every_match(_SECURITY_CODE, 1)),
    Detector(CARD, r"(?i)\d is (?:my|the) ", every_match(_CODE_BEFORE_LABEL)),
    Detector(BANK_ACCOUNT, r"\b[A-Za-z]{2}\d\d(?:\W?[A-Za-z0-9]){11}", _ibans),
    Detector(BANK_ACCOUNT, r"(?i)iban", every_match(_LABELLED_IBAN, 1)),
    Detector(
        BANK_ACCOUNT,
        rf"(?i)(?:acc|a/c|routing|aba|sort|bsb|checking|savings)\D{{0,36}}{SIX_DIGITS}",
        _accounts,
    ),
]
