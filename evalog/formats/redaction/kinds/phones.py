"""Phone numbers, by their shape or by the words around them."""

import re

import phonenumbers

from evalog.formats.redaction.findings import (
    AFTER_LABEL,
    DATE_OR_PRICE,
    END,
    GAP,
    PHONE,
    SIX_DIGITS,
    START,
    Detector,
    Ranges,
    first_groups,
    is_reference,
    precedes,
)

_EXTENSION = r"(?:(?: ?x| ?ext\.? ?)\d{1,5})?"
_INTERNATIONAL = re.compile(
    rf"{START}(?:\(?\+|00(?=[1-9]\d{{0,2}} ))[1-9](?:(?:{GAP}|[()/]){{0,3}}\d){{6,17}}", re.A
)
_NORTH_AMERICAN = re.compile(
    rf"{START}(?<!\w-)(?:(?:00)?1{GAP}?)?(?:\([2-9]\d\d\){GAP}?\d{{3}}{GAP}?|[2-9]\d\d({GAP})\d{{3}}(?:\1|-))"
    rf"\d{{4}}(?!-\d){_EXTENSION}{END}",
    re.A,
)
_NATIONAL = re.compile(
    rf"{START}(?<!\w-)\(?0[1-9]\d{{0,3}}\)?(?:{GAP}|/)(?:{GAP}?\d){{6,12}}(?:(?=x\d)|{END})", re.A
)
_AFTER_NUMBER = re.compile(_EXTENSION)
# Any number of a phone number's length. The words around it decide.
_NUMBER = re.compile(
    rf"{START}(?<!\w[-/])(?<![$€£+])(?<!\d[ ,:])(\+?\(?\d(?:(?:{GAP}|\) ?| ?\()?\d){{6,14}}){_EXTENSION}{END}"
    r"(?![-:,/]\d|-[A-Za-z0-9]*\d)",
    re.A,
)
_PHONE_WORDS = (
    r"phone|\btel(?!l)|mobile?|\bmob\b|\bcell|\bfax|whatsapp|landline|hotline|telefo+ne?|t.l.fono|t.l.phone"
    r"|\bhandy|celular|cellulare|m.vil|msisdn"
)
_LABEL = re.compile(
    rf"(?:{_PHONE_WORDS}|\bcall|\bdial|\b(?:my|his|her|our|new) number|contact[ _]?number"
    r"|\bph(?=[:.])"
    r"|\b(?:call|text|ring|reach|contact) (?:me|us|him|her|them))"
    rf"s?(?:[ _-]?(?:number|no|num))?(?: back)?(?: (?:is|at|on|to))?{AFTER_LABEL}$",
    re.I,
)
_LABEL_AFTER = re.compile(
    r"(?: is (?:my|his|her|our|their)(?: \w+)? | ?[(-] ?| )"
    r"(?:(?:tele|cell)?phone|mobile|cell|fax|landline|whatsapp)\b(?! ?\w*:)"
    r"| is (?:my|his|her|our|their)(?: (?:new|old|home|work))? number\b",
    re.I,
)
# These are weaker signs, which count only for a number that is written like a phone number.
_PLACE = r"(?:office|home|work|desk|direct)\b"
_PLACE_AFTER = re.compile(rf" ?[(-]? ?{_PLACE}", re.I)
_TALK_OF_PHONES = re.compile(
    rf"(?:{_PHONE_WORDS})|\b(?:{_PLACE}|contact){AFTER_LABEL}$|(?<![\w.])(?:call|dial|ring|rang|reach|contact|text|sms|messag|"
    r"answer|voicemail|number|num.ro|nummer|bel|ruf|appel|ll.m|lig)(?:e|s|es|ed|ing|en|ez|ame|ar|ue)?[ ,?]",
    re.I,
)
_TALK_AFTER = re.compile(
    rf"[^\n\d.]{{0,50}}?(?:{_PHONE_WORDS}|\b(?:call|ring|text|sms|voicemail)(?:s|ed|ing)?\b)", re.I
)
_CONTACT_DETAILS = re.compile(r"\w@\w|\[(?:EMAIL|ADDRESS|PHONE)\]")
# In a sentence, digits in groups that are not thousands are hardly ever anything else.
_WHERE_TO_REACH = re.compile(r"(?:\b(?:(?:me|us|him|her|them) (?:at|on)|no\. is)|(?<![^\n])[MTPF]:) $")
_RANGE_OR_CODE = re.compile(r"\d+-\d+|(?:19|20)\d\d-.*")
_IN_SENTENCE = re.compile(r"\b(?:at|on|to|is|try|use|from|via|under) $", re.I)
_GROUPED = re.compile(r"(?!\d{1,3}(?: \d{3})+$)(?:\d{2,5}(?:[ -]\d{2,5}){1,4}(?<=\d)|\d{2,4} \d{6,8})")
_AREA_CODE = re.compile(rf"\(\d{{2,4}}\) ?\d{{3,5}}{GAP}\d{{3,4}}|\(0\d{{1,5}}\) ?\d{{5,8}}")
_QUANTITY = re.compile(
    # A round number, a range, a version, a postcode, a list of numbers or a date.
    r".*[ .]000|\d+0-\d+0|(?:19|20)\d\d[ -](?:19|20)\d\d|\d+\.\d+|(?:\d+\.)*\d(?:\.\d+)+|\d{5}-\d{4}|(?:\d+0 )+\d+0"
    r"|(?:\d )+\d+|\d{4}-[01]\d-[0-3]\d|\d+\.\d-\d+"
)
_UNIT = re.compile(
    r" ?(?:[%$€£]|(?:eur|usd|gbp|euros|dollars|kr|km|kg|ms|bytes|tokens|people|times|users)\b)", re.I
)
_DIALLED = re.compile(r"1?[2-9]\d\d[2-9]\d{6}|0[1-9]\d{7,10}")


def _international_phones(text: str) -> Ranges:
    for match in _INTERNATIONAL.finditer(text):
        if not DATE_OR_PRICE.match(match[0].lstrip("(+")):
            fit, length = max(
                ((_phone_rating(each), len(each)) for each in first_groups(match[0], 8, 17)), default=(0, 0)
            )
            if fit:
                yield match.start(), _with_extension(text, match.start() + length)


def _with_extension(text: str, end: int) -> int:
    extension = _AFTER_NUMBER.match(text, end)
    return extension.end() if extension else end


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


def _north_american_phones(text: str) -> Ranges:
    return (match.span() for match in _NORTH_AMERICAN.finditer(text) if not is_reference(text, match.start()))


def _national_phones(text: str) -> Ranges:
    """Finds numbers without a country code by their shape: a leading 0, groups, and 10 to 12 digits."""
    for match in _NATIONAL.finditer(text):
        if not DATE_OR_PRICE.match(match[0]) and not is_reference(text, match.start()):
            for candidate in first_groups(match[0], 10, 12)[-1:]:
                yield match.start(), _with_extension(text, match.start() + len(candidate))


def _phones_in_context(text: str) -> Ranges:
    for match in _NUMBER.finditer(text):
        number, (start, end) = match[1], match.span()
        if number[0] == "(" and ")" not in number:
            number, start = number[1:], start + 1
        if DATE_OR_PRICE.match(number) or is_reference(text, start):
            continue
        is_shaped = _DIALLED.fullmatch(number) if number.isdecimal() else not _QUANTITY.fullmatch(number)
        is_labelled = precedes(_LABEL, text, start, 40) or (
            (is_shaped or text[end : end + 4] == " is ") and _LABEL_AFTER.match(text, end)
        )
        if is_labelled or (
            is_shaped and not _UNIT.match(text, end) and _has_weak_sign(text, number, start, end)
        ):
            yield start, end


def _has_weak_sign(text: str, number: str, start: int, end: int) -> bool:
    if _AREA_CODE.fullmatch(number):
        return True
    if (
        precedes(_TALK_OF_PHONES, text, start, 80)
        or _PLACE_AFTER.match(text, end)
        or _TALK_AFTER.match(text, end)
    ):
        return True
    if precedes(_WHERE_TO_REACH, text, start, 12):
        return "." not in number and not _RANGE_OR_CODE.fullmatch(number)
    # It has a line or a cell of its own in a signature or a table.
    stands_alone = re.search(r"(?:^|[\n|,]) ?$", text[max(0, start - 3) : start]) and re.match(
        r" ?(?:[\n|,]|$)", text[end : end + 2]
    )
    if stands_alone and _CONTACT_DETAILS.search(text, max(0, start - 80), end + 80):
        return True
    is_grouped = _GROUPED.fullmatch(number) and not _RANGE_OR_CODE.fullmatch(number)
    is_national = re.fullmatch(r"0\d{9,10}", number)
    return bool((is_grouped or is_national) and precedes(_IN_SENTENCE, text, start, 8))


DETECTORS = [
    Detector(PHONE, rf"(?:\+|\b00){SIX_DIGITS}", _international_phones),
    Detector(PHONE, r"\d{3}\W{1,2}\d{3}\W?\d{4}", _north_american_phones),
    Detector(PHONE, r"\b0[1-9]\d{0,3}\W(?:\W{0,2}\d){6}", _national_phones),
    Detector(PHONE, r"\b\d(?:\W{0,2}\d){6,14}(?:\b|x|ext)", _phones_in_context),
]
