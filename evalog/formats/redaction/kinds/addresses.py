"""Street addresses: a street with a house number, and the flat, town and postcode that follow it."""

import re

from evalog.formats.redaction.findings import (
    ADDRESS,
    AFTER_LABEL,
    LETTER,
    PLACEHOLDER,
    UPPER,
    Detector,
    Ranges,
    every_match,
)
from evalog.formats.redaction.words import FUNCTION_WORDS, words

_STARTS = rf"(?<![0-9_.$€£#/:-])(?<!{LETTER})"
_NUMBER = r"\d{1,6}(?:[-/]\d{1,4})?[A-Za-z]?(?![A-Za-z0-9_%]|[.,:]\d)"
# A building's number may come before the house number.
_NUMBERS = rf"(?:{_NUMBER},? ){{1,2}}"
_CAPITALISED = rf"{UPPER}(?:{LETTER}|['’-](?={LETTER})){{0,30}}+"
_PLAIN = rf"(?!(?i:{'|'.join(sorted(FUNCTION_WORDS))})\b){LETTER}(?:{LETTER}|['’-]){{0,30}}+"
_PARTICLE = r"(?:de|del|della|dei|degli|di|da|do|dos|das|du|des|la|le|las|los|van|von|der|am|na|upon)"
_ORDINAL = r"\d{1,3}(?:st|nd|rd|th)"
_TITLE = rf"(?:(?:{_PARTICLE} ){{0,2}}(?:[dl]['’])?(?:(?:St|Dr|[A-Z])\.|{_CAPITALISED}|{_ORDINAL}))"
_TITLES = rf"{_TITLE}(?: {_TITLE}){{0,4}}"

# Words for a street. The first list is unmistakable even in lower case.
_SURELY_STREET = r"street|road|avenue|boulevard|blvd|ave|rd|st|lane|crescent|terrace|parkway|pkwy"
_STREET_AFTER = (
    rf"{_SURELY_STREET}|drive|dr|ln|court|ct|place|pl|square|sq|way|close|circle|highway|hwy|trail|plaza|gardens"
    r"|grove|alley|mews|row|walk|hill|park|parade|quay|wharf|loop|pike|heights|crossing|broadway|str"
)
# These are words for much else, so the words before them must be able to name a street.
_MAYBE_STREET = (
    r"(?:bypass|causeway|expressway|freeway|motorway|turnpike|path|route|ridge|creek|cove|canyon|valley|view|vista"
    r"|meadow|field|green|common|corner|glen|dale|brook|spring|shore|harbou?r|haven|island|isle|junction|landing|lake"
    r"|manor|mill|mount|mountain|orchard|pass|passage|point|port|ranch|rise|run|summit|village|estate|extension|fall"
    r"|forest|fork|garden|gateway|hollow|knoll|lodge|mall|oval|pine|plain|prairie|crest|cliff|ferry|ford|marg|nagar)s?"
)
_STREET_BEFORE = (
    r"rue|avenue|boulevard|chemin|allée|impasse|quai|via|viale|vicolo|corso|piazza|piazzetta|strada|largo|calle|carrer"
    r"|carrera|avenida|avda|av|paseo|plaza|camino|rua|praça|travessa|estrada|alameda|ul|ulica|aleja|trg|jalan|jl|ул"
    r"|plac|al|pl|contrada|borgo|pasaje|ronda|rambla|glorieta|callejón|rúa|rodovia|ladeira|viela|strasse"
)
# Languages that join the word for a street to its name, and those that put it between the name and the number.
_JOINED = (
    r"stra(?:ss|ß)e|str\.|gasse|platz|allee|weg|damm|straat|laan|plein|gracht|gatan|vägen|gränd|gade|vej|stræde"
    r"|veien|vegen|gata|katu|ntie|kuja|vegur|braut|stræti"
)
_BETWEEN = (
    r"stra(?:ss|ß)e|str|weg|platz|allee|utca|u|út|útja|tér|körút|krt|cesta|ulica|põik|vei|caddesi|sokak"
)
_UNIT_NAMES = (
    r"apt|apartment|suite|ste|flat|unit|floor|room|building|bldg|studio|piso|puerta|piano|appartamento"
)
_UNIT = rf"(?:(?i:{_UNIT_NAMES})\.? ?#?|#)(?:[A-Z]?\d{{1,5}}[A-Za-z]?|[A-Z])\b"
_BREAK = r"(?:[ \t]{0,3}[,\n][\s,>]{0,6}| )"
_BOX = r"(?:p\.? ?o\.? box|post office box|postfach|postbus) \d{1,6}"
_MILITARY = (
    r"(?:(?:psc|unit) \d{1,5},? box \d{1,5}|(?:uss|usns|usnv|uscgc) \w{2,20})[\s,]{1,3}[adf]po a[aep] \d{5}"
)

_STREET = re.compile(
    rf"{_STARTS}(?:(?:{_UNIT},? )?(?:"
    rf"{_NUMBERS}(?!The |A ){_TITLES} (?={UPPER})(?i:{_STREET_AFTER})(?!{LETTER}|[0-9_])(?: [NS]?[EW]?\b(?<! ))?"
    rf"|{_NUMBERS}(?:(?:{_PLAIN}|{_ORDINAL}) ){{1,3}}(?i:{_SURELY_STREET})\b(?!/)"
    rf"|{_NUMBERS}(?i:{_STREET_BEFORE})\.? {_TITLES}(?:,? {_NUMBER})?"
    rf"|{_NUMBERS}(?i:rue|chemin|calle|rua|avenida)(?: {_PLAIN}){{1,4}}(?: {_NUMBER})?"
    rf"|(?:{_NUMBERS})?(?={UPPER}|[aup]l\.|ulica|aleja|plac )(?i:{_STREET_BEFORE})\.? {_TITLES},? {_NUMBER}"
    rf"|(?:{_NUMBERS}(?:{_TITLES} )?|{UPPER}{LETTER}{{2,30}}er )?(?:{LETTER}|-){{2,30}}(?i:{_JOINED}) {_NUMBER}"
    rf"|(?:{_NUMBERS})?(?={UPPER}){_TITLES}(?: {_PLAIN})? (?i:{_BETWEEN})\.? {_NUMBER}\.?(?<!\.(?=\s*$))"
    rf"|(?:{_NUMBERS})?(?i:{_BOX})"
    # Any words with a number are a street if a flat follows them.
    rf"|(?:{_NUMBERS}(?:{_PLAIN}\.? ){{0,4}}{_PLAIN}|{_TITLES}(?= \d))(?: {_NUMBER}\.?(?: {_TITLES})?)?"
    rf"(?={_BREAK}(?i:apt|apartment|suite)\.? #?\d)"
    r")|(?:Apt\.?|Suite) #?\d{2,5}\b"
    rf"|(?i:{_MILITARY}))"
)
# Words with a number may be anything, so they need a phrase before them, or a postcode after them.
_INTRODUCTIONS = (
    r"address(?:es)?(?: is| was| to)?|(?:live|lives|lived|living|reside|resides|located|based|staying) (?:at|on|in)"
    r"|(?:ship|shipped|deliver|delivered|sen[dt]|mail|moved?|moving|return|taxi)(?: \w+){0,3} to"
)
_ANY_STREET = rf"(?:{_NUMBERS}({_TITLES})(?: {_NUMBER})?|(?={UPPER})({_TITLES}),? {_NUMBER})"
_INTRODUCED = re.compile(rf"(?<![a-z])(?i:{_INTRODUCTIONS})[\s:?\"']{{1,6}}(?P<street>{_ANY_STREET})")
_POSTCODE = (
    r"(?:[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|\d{4} ?[A-Z]{2}|\d{5}-?\d{3}|\d{5}-\d{4}"
    r"|\d\d-\d{3}|\d{3} \d\d|\d{4,6})(?![\w%]|[-.,:/]\d)"
)
_BETWEEN_NUMBERS = re.compile(rf"{_STARTS}(?<!,)\d{{2,5}} ({_TITLES}) {_NUMBER}")
_TOWN_AND_POSTCODE = (
    rf"{_TITLES},? [A-Z]{{2}} \d{{5}}\b"
    rf"|(?:{_TITLES}, )?(?:\d{{5}}(?:-\d{{3}})?|\d\d-\d{{3}}|\d{{4}} ?[A-Z]{{2}}),? {_CAPITALISED}"
    rf"|{_TITLES}{_BREAK}(?:[A-Z]{{2}} )?(?:[A-Z]{{1,2}}\d[A-Z\d]? \d[A-Z]{{2}}|[A-Z]\d[A-Z] ?\d[A-Z]\d)\b"
    rf"|{_TITLES},? (?:NSW|VIC|QLD|ACT|TAS|NT|SA|WA),? \d{{4}}\b"
)
_BEFORE_POSTCODE = re.compile(
    rf"{_STARTS}(?:{_UNIT}{_BREAK}(?:{_NUMBERS})?{_TITLES}|{_ANY_STREET})"
    rf"(?=,? ?[,\n] ?(?:{_TOWN_AND_POSTCODE}))"
)
_WITH_COMMON_WORD = re.compile(
    rf"{_STARTS}(?:{_UNIT},? )?{_NUMBERS}({_TITLES}) (?={UPPER})(?i:{_MAYBE_STREET})\b"
)
# After the label of a form, the rest of the line is the address.
_LABELS = r"address|lives at|adresse|anschrift|direcci.n|indirizzo|endere.o|adres"
_LABELLED = re.compile(
    rf"(?<![A-Za-z_.])(?i:{_LABELS})\*{{0,2}} ?:\*{{0,2}}\s{{1,8}}([^\n|;=<>{{}}\[\]\"]{{8,150}})(?=\n|$)"
)
_POSTCODE_NAMES = r"zip(?:[ _]?code)?|post(?:al)?[ _]?code"
_LABELLED_POSTCODE = re.compile(rf"(?<![A-Za-z.])(?i:{_POSTCODE_NAMES})(?: is)?{AFTER_LABEL}({_POSTCODE})")

_NEXT_PART = re.compile(
    rf"(?:(?<=\b[A-Z][a-z])\.|(?<=Ave)\.|\.(?=\n ))?({_BREAK})(?:({_UNIT})|({_POSTCODE})|({_TITLES})(?![\w@'’]| ?:))"
)
_UP_TO_POSTCODE = re.compile(
    rf"(?:{_BREAK}{_PLAIN}){{1,6}}?{_BREAK}(?i:{_POSTCODE})(?=[ \t]*(?:[\n.,?!)]|$))"
)
_PROVINCE = re.compile(r" \([A-Z]{2}\)| / [A-Z]{2}\b")
ADDRESS_KEY = re.compile(
    r"(?:(?P<street>street(?:[ _]?(?:address|name))?|addr(?:ess)?[ _.]?line)|addr(?:ess)?|ship[ _]?to)[ _]?\d?$",
    re.I,
)


def is_address_under(key: str, value: str) -> bool:
    """Whether a key such as `shipping_address` makes the whole of its value an address."""
    if not (match := ADDRESS_KEY.search(key)) or len(value) > 300 or PLACEHOLDER.fullmatch(value):
        return False
    has_words = re.search(rf"(?:^|\s){LETTER}{{3}}", value) and " " in value
    return bool(has_words and (match["street"] or re.search(r"(?:^|\s)\d+[A-Za-z]?(?:[\s,]|$)", value)))


def _with_town(text: str, end: int) -> int:
    """Returns the end of the flat, town, region, postcode and country that follow a street."""
    for _ in range(8):
        if not (part := _NEXT_PART.match(text, end)):
            break
        if part[4]:
            first = part[4].split()[0].lower()
            # After a line's end or a comma, a capital may also start the next sentence or clause.
            goes_on = re.match(r" [a-z]|,? I\b", text[part.end() : part.end() + 4])
            is_word = first in FUNCTION_WORDS and not (len(part[4]) == 2 and part[4].isupper())
            signs = [first in words().common, bool(goes_on), "\n\n" in part[1]]
            if is_word or sum(signs) > 1:
                break
        end = part.end()
    rest = _UP_TO_POSTCODE.match(text, end)
    end = rest.end() if rest and rest[0].islower() and rest[0][0] != " " else end
    return province.end() if (province := _PROVINCE.match(text, end)) else end


def _streets(text: str) -> Ranges:
    return ((match.start(), _with_town(text, match.end())) for match in _STREET.finditer(text))


def _could_name_a_street(name: str) -> bool:
    """It must have a word that English lacks or a person's name, unlike "Room 12" and "3 March 2024"."""
    known = words()
    return any(
        len(word) > 3
        and word not in known.not_people
        and word not in known.common
        and (word not in known.english or known.is_listed(word))
        for word in name.lower().split()
    )


def _introduced_streets(text: str) -> Ranges:
    for match in _INTRODUCED.finditer(text):
        if _could_name_a_street(match[2] or match[3]):
            yield match.start("street"), _with_town(text, match.end())


def _streets_between_numbers(text: str) -> Ranges:
    for match in _BETWEEN_NUMBERS.finditer(text):
        end = _with_town(text, match.end())
        # Without a town, "2019 Peugeot 308" is as likely.
        is_model = end == match.end() and re.match(r"(?:19|20)\d\d ", match[0])
        is_other = any(word.isupper() or word.lower() in words().not_people for word in match[1].split())
        if _could_name_a_street(match[1]) and not is_model and not is_other:
            yield match.start(), end


def _streets_before_postcodes(text: str) -> Ranges:
    return ((match.start(), _with_town(text, match.end())) for match in _BEFORE_POSTCODE.finditer(text))


def _streets_with_common_words(text: str) -> Ranges:
    for match in _WITH_COMMON_WORD.finditer(text):
        is_year = re.match(r"(?:19|20)\d\d ", match[0])
        if _could_name_a_street(match[1]) and not is_year and match[1].istitle():
            yield match.start(), _with_town(text, match.end())


def _labelled_lines(text: str) -> Ranges:
    for match in _LABELLED.finditer(text):
        value = match[1].rstrip(" .\r")
        if is_address_under("address", value) and FUNCTION_WORDS.isdisjoint(
            re.findall(r"\b[a-z]{3,}", value)
        ):
            yield match.start(1), _with_town(text, match.start(1) + len(value))


_STREET_HINT = (
    rf"(?i)\d\w?,? (?:\S+ ){{1,5}}(?:{_STREET_AFTER})\b|\d\w?,? (?:{_STREET_BEFORE})[. ]"
    rf"|(?:^|[^a-z])(?:{_STREET_BEFORE})\.? (?:\S+ ){{1,6}}\d|(?:{_JOINED}| (?:{_BETWEEN})\.?) \d"
    rf"|{_BOX}|\b(?:apt|apartment|suite)\.? #?\d|[adf]po a[aep] "
)
_INTRODUCTION_HINT = rf"""(?i:{_INTRODUCTIONS})[\s:?"']+(?:\d|\S+ (?:\S+ ){{0,5}}\d)"""
DETECTORS = [
    Detector(ADDRESS, _STREET_HINT, _streets),
    Detector(ADDRESS, _INTRODUCTION_HINT, _introduced_streets),
    Detector(
        ADDRESS, rf"\d\w?,? \p{{Lu}}\S* (?:\S+ ){{0,4}}(?i:{_MAYBE_STREET})\b", _streets_with_common_words
    ),
    Detector(ADDRESS, rf"(?i)(?:{_LABELS})\W{{0,3}}:", _labelled_lines),
    Detector(ADDRESS, r"\d\d \p{Lu}\S* (?:\S+ ){0,4}\d", _streets_between_numbers),
    Detector(
        ADDRESS,
        r"[A-Z]{2},? \d{4}|[,\n] ?\d[\d-]{3,8}(?: ?[A-Z]{2})?,? \p{Lu}|\d[A-Z]? ?\d[A-Z][A-Z\d]\b",
        _streets_before_postcodes,
    ),
    Detector(ADDRESS, rf"(?i)(?:{_POSTCODE_NAMES})\D*\d", every_match(_LABELLED_POSTCODE, 1)),
]
