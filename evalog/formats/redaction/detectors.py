"""Finds personal data, secrets and stack traces in plain text.

Each detector has a cheap hint pattern. One pass of RE2 tests all the hints, and only the detectors whose hint
matched are run; for most text that is none. The detectors' own patterns need look-around, so they use `re`,
and their repeats are bounded or possessive to keep the time linear.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import phonenumbers
import re2
from stdnum import iban, luhn, numdb

EMAIL, PHONE, CARD, BANK_ACCOUNT = "[EMAIL]", "[PHONE]", "[CARD]", "[BANK_ACCOUNT]"
API_KEY, STACK_TRACE = "[API_KEY]", "[STACK_TRACE]"

# The start and end of some sensitive text, and the placeholder that replaces it.
Finding = tuple[int, int, str]
_Ranges = Iterator[tuple[int, int]]

_LETTER = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f"
_LOCAL = f"[{_LETTER}0-9._+-]"
_EMAIL = re.compile(
    rf"(?<!{_LOCAL})\.*+({_LOCAL}++(?:(?:'|%2[Bb]){_LOCAL}++)?(?:@|%40|\uff20)(?:[{_LETTER}0-9-]++\.){{1,8}}"
    rf"(?!(?:png|jpe?g|gif|svg|webp)\b)[{_LETTER}]{{2,}})"
)

# These two keep a number from matching inside a word, an id or a decimal fraction.
_START = r"(?<![A-Za-z0-9_])(?<!\d\.)"
_END = r"(?![A-Za-z0-9_]|\.\d)"
_GAP = "[ \u00a0\u202f\u2010-\u2013.-]"
_AFTER_LABEL = r"[\s\"':=#.]{0,6}"
_CARD = re.compile(
    rf"{_START}(?=([2-6]\d{{3}}(?:\d{{9,15}}|({_GAP})(?:\d{{4}}\2\d{{4}}\2\d{{1,4}}|\d{{6}}\2\d{{4,5}})))"
    rf"{_END}(?:({_GAP}\d{{3}}){_END})?)",
    re.A,
)
_IBAN = re.compile(rf"{_START}(?=([A-Za-z]{{2}}\d\d(?:[ \u00a0-]?[A-Za-z0-9]){{11,30}}){_END})", re.A)
_ACCOUNT = re.compile(
    r"(?:bank[ _]?account|(?:account|acct|a/c)[ _.]{0,2}(?:number|num|no|#)|\bacct"
    r"|routing|\baba|sort[ _]?code|\bbsb|\b(?:checking|savings) account)"
    rf"(?:[ _]?(?:number|no))?(?: is)?{_AFTER_LABEL}(\d(?:[ -]?\d){{5,19}}){_END}",
    re.I | re.A,
)
_INTERNATIONAL = re.compile(
    rf"{_START}(?:\(?\+|00(?=[1-9]\d{{0,2}} ))[1-9](?:(?:{_GAP}|[()/]){{0,3}}\d){{6,17}}", re.A
)
_NORTH_AMERICAN = re.compile(
    rf"{_START}(?<!\w-)(?:1{_GAP}?)?(?:\([2-9]\d\d\){_GAP}?\d{{3}}{_GAP}?|[2-9]\d\d({_GAP})\d{{3}}(?:\1|-))"
    rf"\d{{4}}(?!-\d)(?:x\d{{1,5}})?{_END}",
    re.A,
)
_NATIONAL = re.compile(rf"{_START}(?<!\w-)\(?0[1-9]\d{{0,3}}\)?(?:{_GAP}|/)(?:{_GAP}?\d){{6,12}}{_END}", re.A)
_CALLED = re.compile(
    r"(?:phone|\btel|mobile|\bcell|\bfax|whatsapp|\bcall|\bdial|\bmy number|telefon|t.l.fono|t.l.phone"
    r"|\b(?:call|text|ring|reach|contact) (?:me|us|him|her|them)|contact[ _]?number)"
    rf"s?(?:[ _-]?(?:number|no|num))?(?: back)?(?: (?:is|at|on))?{_AFTER_LABEL}"
    rf"(\(?\d(?:(?:{_GAP}|[()]){{0,2}}\d){{6,14}}){_END}",
    re.I | re.A,
)
_DATE_OR_PRICE = re.compile(
    r"(?:\d\d )?(?:(?:19|20)\d\d([-./])\d\d?\1\d\d?|\d\d?([-./])\d\d?\2(?:19|20)\d\d)(?!\d)"
    r"|\d\d([-./])\d\d\3\d\d |\d\d (?:19|20)\d\d \d\d\b|[\d ]+\.\d\d?$"
)
_NAMED_AS_REFERENCE = re.compile(
    r"(?:order|\bord|invoice|\binv|tracking|ticket|\bref|reference|\bsku|serial|isbn|imei|version"
    r"|span|trace|timestamp)"
    rf"(?:[ _.-]?(?:number|num|no|id))?(?: is)?(?:-|{_AFTER_LABEL})$",
    re.I,
)

_KEY_PREFIXES = (
    r"[sprw]k[-_](?:live|test|proj|ant|lf|or|svcacct|admin)[-_]|sk-|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-"
    r"|hf_|gsk_|xai-|pplx-|r8_|npm_|pypi-|lsv2_|whsec_|shpat_|tvly-|pcsk_|nvapi-|dapi|AIza|ya29\.|SG\."
)
_TOKEN = re.compile(
    rf"(?<![A-Za-z0-9_-])(?:(?:{_KEY_PREFIXES})([\w-]{{12,}}+(?:\.[\w-]{{16,}}+)*+)|(?:AKIA|ASIA)[A-Z0-9]{{16}}\b"
    r"|eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*+)",
    re.A,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[\w\s+/=:,]|-(?!----))*+"
    r"(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?"
)
SECRET_NAMES = (
    r"api[ _-]?key|(?:access|secret|private|subscription)[ _-]?key|secret|passw(?:or)?d"
    r"|(?:access|refresh|auth|api|session|bearer|id)[ _-]?token"
)
_LABELLED_SECRET = re.compile(
    rf"(?:(?:{SECRET_NAMES}|token|[?&]key)[\"']?(?: is:? | ?[:=] ?)[\"']?|\b(?:bearer|(?<=: )basic) )"
    r"([\w+/~!@#$%^*.=-]{6,}+)",
    re.I | re.A,
)
_URL_PASSWORD = re.compile(r"://[^\s:/@\"]{0,64}:([^\s/@\"\[]{1,128})@")
_WORDS = re.compile(r"[A-Z]?[a-z]+(?:[-_.][a-z]+)*[.!]*|[A-Z_]+|[\d.-]{1,9}|\$\w+|\*+")

_STACK_TRACE = re.compile(
    # Python, whole or cut short; then JavaScript, Java and .NET; then Go.
    r"(?:Traceback \(most recent call last\):|File \"[^\"\n]{1,500}\", line \d++, in [^\n\"]*+)"
    r"(?:\r?\n[ \t]++[^\n]*+)*+"
    r"|(?:\r?\n[ \t]{1,16}(?:at "
    r"(?=[^\n]{0,500}(?:\.\w{1,6}:\d|:\d+:\d+\)|:line \d|\((?:Native|Unknown|<anon)))"
    r"[^\n\"]*+|\.\.\. \d++ more))++"
    r"|goroutine \d++ \[[^\]\n]{1,60}\]:(?:\n[^\n]{1,500}+\n\t[^\n\"]++)++"
)


def _emails(text: str) -> _Ranges:
    return (match.span(1) for match in _EMAIL.finditer(text))


def _cards(text: str) -> _Ranges:
    for match in _CARD.finditer(text):
        start, end = match.span(1)
        digits = re.sub(r"\D", "", match[1])
        # One number in ten passes the Luhn check by chance, so bare digits after a word like "order" are left
        # alone.
        if not match[2] and _is_reference(text, start):
            continue
        if _is_card(digits):
            yield start, end
        elif match[3] and _is_card(digits + match[3][1:]):
            yield start, match.end(3)


def _is_card(digits: str) -> bool:
    match len(digits):
        case 13:
            is_issued = digits[0] == "4"
        case 14 | 15:
            is_issued = digits[0] == "3"
        case length:
            is_issued = length in (16, 19) and digits >= "2200"
    return is_issued and bool(luhn.is_valid(digits))


def _ibans(text: str) -> _Ranges:
    for match in _IBAN.finditer(text):
        length = _iban_length(match[1][:2].upper())
        for candidate in _first_groups(match[1], length, length) if length else ():
            if iban.is_valid(candidate, check_country=False):
                yield match.start(), match.start() + len(candidate)


@cache
def _iban_length(country: str) -> int | None:
    structure = numdb.get("iban").info(country)[0][1].get("bban")
    return 4 + sum(map(int, re.findall(r"\d+", structure))) if structure else None


def _accounts(text: str) -> _Ranges:
    return (match.span(1) for match in _ACCOUNT.finditer(text) if not _DATE_OR_PRICE.match(match[1]))


def _international_phones(text: str) -> _Ranges:
    for match in _INTERNATIONAL.finditer(text):
        if not _DATE_OR_PRICE.match(match[0].lstrip("(+")):
            fit, length = max(
                ((_phone_rating(each), len(each)) for each in _first_groups(match[0], 8, 17)), default=(0, 0)
            )
            if fit:
                yield match.start(), match.start() + length


def _phone_rating(candidate: str) -> int:
    """Rates a phone number: 2 if it is valid, 1 if it only has the right length for its country, and otherwise 0."""
    try:
        # The region only says that "00" stands for "+".
        number = phonenumbers.parse(candidate, "GB")
    except phonenumbers.NumberParseException:
        return 0
    if phonenumbers.is_possible_number_with_reason(number) != phonenumbers.ValidationResult.IS_POSSIBLE:
        return 0
    return 2 if phonenumbers.is_valid_number(number) else 1


def _north_american_phones(text: str) -> _Ranges:
    return (
        match.span() for match in _NORTH_AMERICAN.finditer(text) if not _is_reference(text, match.start())
    )


def _national_phones(text: str) -> _Ranges:
    """Finds numbers without a country code by their shape: a leading 0, groups, and 10 to 12 digits."""
    for match in _NATIONAL.finditer(text):
        if not _DATE_OR_PRICE.match(match[0]) and not _is_reference(text, match.start()):
            for candidate in _first_groups(match[0], 10, 12)[-1:]:
                yield match.start(), match.start() + len(candidate)


def _called_phones(text: str) -> _Ranges:
    """Finds numbers that follow words such as "phone" or "call me"."""
    return (match.span(1) for match in _CALLED.finditer(text) if not _DATE_OR_PRICE.match(match[1]))


def _first_groups(candidate: str, fewest: int, most: int) -> list[str]:
    """Returns the prefixes that end with a whole group and have `fewest` to `most` letters and digits.

    A match may run on into the text after a number, so each of these is a candidate for the number itself.
    """
    cuts, count = [], 0
    for group in re.finditer(r"[A-Za-z0-9]+", candidate):
        count += len(group[0])
        if fewest <= count <= most:
            cuts.append(candidate[: group.end()])
    return cuts


def _is_reference(text: str, start: int) -> bool:
    """Whether the text before `start` introduces a reference, such as an order or invoice number."""
    return bool(_NAMED_AS_REFERENCE.search(text, max(0, start - 30), start))


def _tokens(text: str) -> _Ranges:
    # "sk-learn-compatible" has the prefix of a key, but is made of words.
    return (match.span() for match in _TOKEN.finditer(text) if not _is_hyphenated_words(match[1] or ""))


def _is_hyphenated_words(text: str) -> bool:
    return bool(re.fullmatch(r"[a-z]{1,15}(?:[-_][a-z]{1,15})++", text))


def _labelled_secrets(text: str) -> _Ranges:
    for match in _LABELLED_SECRET.finditer(text):
        secret = match[1].rstrip(".")
        if len(secret) > 200 or not _WORDS.fullmatch(secret) or (len(secret) >= 20 and secret.isalpha()):
            yield match.start(1), match.start(1) + len(secret)


def _whole(pattern: re.Pattern[str], group: int = 0) -> Callable[[str], _Ranges]:
    return lambda text: (match.span(group) for match in pattern.finditer(text))


class _Detector(NamedTuple):
    placeholder: str
    # An RE2 pattern that matches wherever `find` could find something.
    hint: str
    find: Callable[[str], _Ranges]


_DIGITS = r"\d(?:\W{0,3}\d){5}"
# Of two findings that start together and are equally long, the earlier detector names the placeholder.
_DETECTORS = (
    _Detector(STACK_TRACE, r'Traceback \(|", line \d|\n[ \t]+at |goroutine \d', _whole(_STACK_TRACE)),
    _Detector(API_KEY, r"PRIVATE KEY-----", _whole(_PRIVATE_KEY)),
    _Detector(API_KEY, rf"(?:{_KEY_PREFIXES}|AKIA|ASIA|eyJ)[\w-]{{8}}", _tokens),
    _Detector(
        API_KEY,
        rf"(?i)(?:{SECRET_NAMES}|token|[?&]key)[\"']?(?: is| ?[:=])|bearer |: basic ",
        _labelled_secrets,
    ),
    _Detector(API_KEY, r"://[^\s/@]*:[^\s/@]+@", _whole(_URL_PASSWORD, 1)),
    _Detector(EMAIL, "@|%40|\uff20", _emails),
    _Detector(CARD, r"\b[2-6]\d{3}(?:\W?\d){9}", _cards),
    _Detector(BANK_ACCOUNT, r"\b[A-Za-z]{2}\d\d(?:\W?[A-Za-z0-9]){11}", _ibans),
    _Detector(
        BANK_ACCOUNT, rf"(?i)(?:acc|a/c|routing|aba|sort|bsb|checking|savings)\D{{0,36}}{_DIGITS}", _accounts
    ),
    _Detector(PHONE, rf"(?:\+|\b00){_DIGITS}", _international_phones),
    _Detector(PHONE, r"\d{3}\W{1,2}\d{3}\W?\d{4}", _north_american_phones),
    _Detector(PHONE, r"\b0[1-9]\d{0,3}\W(?:\W{0,2}\d){6}", _national_phones),
    _Detector(
        PHONE,
        rf"(?i)(?:phone|t.l|mobile|cell|fax|whatsapp|call|text|ring|reach|contact|dial|number)\D{{0,32}}{_DIGITS}",
        _called_phones,
    ),
)

_HINTS = re2.Set.SearchSet()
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
