"""Keys, tokens and passwords."""

import re

from evalog.formats.redaction.findings import (
    ANSWER,
    API_KEY,
    END,
    PLACEHOLDER,
    Detector,
    Ranges,
    every_match,
    precedes,
)
from evalog.formats.redaction.words import FUNCTION_WORDS, word_set, words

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
_KEY_NAMES = (
    r"api[ _-]?key|(?:access|secret|private|subscription)[ _-]?key|secret"
    r"|(?:access|refresh|auth|api|session|bearer|id)[ _-]?token"
)
_PASSWORD_NAMES = (
    r"pass(?:w(?:or)?d|phrase|code|wort)|contraseña|mot de passe|wachtwoord|kennwort|(?:\b|_)senha"
)
SECRET_NAMES = f"{_KEY_NAMES}|{_PASSWORD_NAMES}"
_LABELLED_SECRET = re.compile(
    rf"(?:(?:{_KEY_NAMES}|token|[?&]key)[\"']?(?: is:? | ?[:=] ?)[\"']?|\b(?:bearer|(?<=ation: )basic) )"
    r"([\w+/~!@#$%^*.=-]{6,}+)(?!\()",
    re.I | re.A,
)
_COLOUR = re.compile(r"#[0-9A-Fa-f]{6}")
_URL_PASSWORD = re.compile(r"://[^\s:/@\"]{0,64}:([^\s/@\"\[]{1,128})@")
_WORDS = re.compile(r"[A-Z]?[a-z]+(?:[-_.][a-z]+)*[.!]*|[A-Z_]+|[\d.-]{1,9}|\$\w+|\*+")

_PASSWORD_LABEL = re.compile(
    rf"(?:{_PASSWORD_NAMES}|(?<![a-z])(?:pwd?|(?<=_)pass|pass(?=: )))"
    r"(?:[12]|[ _]?confirm(?:ation)?)?(?:[\"']|\*\*)??"
    r"(?P<separator>(?: (?:for|on|to|of)(?: [\w.@-]{1,30}){1,3}?)?(?: (?:is|was)(?: now)?:? | ?: ?)"
    rf"| ?=(?![=>]) ?| to | - |['’]s | [-=]> | \| |>(?=[^<\n]{{1,200}}</)|{ANSWER}| )"
    r"(?:\*\* )?[ \t]{0,8}(?P<next_line>(?<=:)\r?\n)?",
    re.I,
)
# The first half of `hidden ? "password" : "text"`.
_CHOICE = re.compile(r""" \? ["'][\w-]*$""")
_OPENING_TAG = re.compile(r"<[\w:-]+>\s*$")
_BEFORE_LABEL = re.compile(r"(?<!\S)(?=\S{0,99}\d)\S{6,100}(?= is my (?:new |old )?password\b)")
# These also come between "password" and the rest of a sentence.
_WEAK_SEPARATORS = (" ", " to ", " - ", "'s ", "’s ", " -> ", " => ", " | ")
_QUOTED = re.compile(r"""(["'`“‘])([^\n]{1,200}?)(?:\1|[”’])(?!\w)""")
# An unquoted password ends at a space, or at the next parameter of a URL or a connection string.
_UNQUOTED = re.compile(r"""["']?((?:[^\s"&;\u3000-\u9fff\uff00-\uffef]|[&;](?![\w ]{3,30}=|\s|$))++)""")
_PHRASE = re.compile(r"[A-Za-z]{2,20}(?: [A-Za-z\d]{2,20}){1,7}(?=[.!]?[ \t]*(?:\r?\n|$))")
_STAND_IN = re.compile(
    r"\$[A-Za-z_]+|\$[{(].*|\{\w.*\}.*|\{\{.*|<.*>|%\(?\w*\)?s|%\w+%|[*•x.]+|\W{1,3}|/[\w/.-]*"
)
_EXPRESSION = re.compile(
    r"&(?:str|mut|self)\W*|\[\]\w+\W*"
    r"|(?![A-Z][a-z]+\(\d+\)$)[$*]?[A-Za-z_][\w.]*[(\[](?:.*[)\]'(\[,])?[,:]?|[$*]?[A-Za-z_][\w.]*[(\[][A-Za-z_.=']*"
    r"|[A-Za-z_]+(?:\.[A-Za-z_]+)+[),:]*|(?![A-Z][a-z])[A-Za-z_]*(?:_(?i:pass|pw|secret)|[a-z]Pass)[A-Za-z_]*[),:]*|[A-Za-z_]+\)[),:]*"
)
_CODE_WORD = re.compile(r"pass|pw|secret|str|text|value|self|this|env|conf|args|opt", re.I)
_VARIABLE = re.compile(r"(?:[a-z]+_?)?(?i:pass(?:word|wd)?|pwd?)\d[),:]*")
# What is said of a password, and the types and values that code gives one.
_NOT_PASSWORDS = FUNCTION_WORDS | word_set(
    "str string bytes text varchar optional secretstr bool boolean none null nil undefined true false await new "
    "password passwd pwd pw wrong incorrect invalid correct valid empty blank weak strong long short secure insecure "
    "given safe mandatory forgotten stolen lost unknown hidden gone case-sensitive click enter reset use go must"
)
_PIN = re.compile(
    rf"(?<![a-z])(?:pin|otp)(?:[ _]?(?:code|number))?(?:[\"']? ?[:=] ?[\"']?| is:? | was | to | )(\d{{4,8}}){END}",
    re.I,
)


def _tokens(text: str) -> Ranges:
    # "sk-learn-compatible" has the prefix of a key, but is made of words.
    return (match.span() for match in _TOKEN.finditer(text) if not _is_hyphenated_words(match[1] or ""))


def _is_hyphenated_words(text: str) -> bool:
    return bool(re.fullmatch(r"[a-z]{1,15}(?:[-_][a-z]{1,15})++", text))


def _labelled_secrets(text: str) -> Ranges:
    for match in _LABELLED_SECRET.finditer(text):
        secret = match[1].rstrip(".")
        if _COLOUR.fullmatch(secret) or _is_code(text, match.start(1), secret):
            continue
        if len(secret) > 200 or not _WORDS.fullmatch(secret) or (len(secret) >= 20 and secret.isalpha()):
            yield match.start(1), match.start(1) + len(secret)


def _is_code(text: str, start: int, value: str) -> bool:
    """Whether the value at `start` is an attribute, such as `settings.API_KEY`, or a variable, such as `nextToken2`."""
    if text[start - 1] in "\"'" or len(value) > 80:
        return False
    if re.fullmatch(r"!?[A-Za-z_]{1,20}(?:\.[A-Za-z_]{1,40})+", value):
        return True
    in_statement = text.endswith(" = ", 0, start) or text.startswith(("[", ")"), start + len(value))
    parts = re.findall(r"[A-Z]?[a-z]{3,}", value)
    is_words = len(value) - len("".join(parts)) <= 3 and words().english.issuperset(map(str.lower, parts))
    return in_statement and is_words and value.isidentifier() and not re.search(r"\d\d", value)


def _url_passwords(text: str) -> Ranges:
    return (match.span(1) for match in _URL_PASSWORD.finditer(text) if not _STAND_IN.fullmatch(match[1]))


def _passwords(text: str) -> Ranges:
    done = 0
    for label in _PASSWORD_LABEL.finditer(text):
        is_choice = precedes(_CHOICE, text, label.start(), 20)
        # On another line, only what looks like a password is one.
        separator = " " if label["next_line"] or label["separator"][0] == "?" else label["separator"]
        if label.end() >= done and not is_choice and (found := _password_at(text, label.end(), separator)):
            done = found[1]
            yield found


def _password_at(text: str, start: int, separator: str) -> tuple[int, int] | None:
    """Returns the whole of the password after a label, unless what follows is code or the rest of a sentence."""
    if separator == ">":
        end = text.index("<", start)
        is_caption = text[start:end].strip(" :*").lower() in ("", "password")
        is_tag = precedes(_OPENING_TAG, text, start, 60)
        is_value = not (_STAND_IN.fullmatch(text, start, end) or PLACEHOLDER.fullmatch(text, start, end))
        return (start, end) if is_tag and is_value and not is_caption else None
    # In `input("Password: ")`, the quote closes a string.
    if (quoted := _QUOTED.match(text, start)) and quoted[2][0] not in " ),'\"":
        is_stand_in = _STAND_IN.fullmatch(quoted[2]) or PLACEHOLDER.fullmatch(quoted[2])
        return None if is_stand_in or (separator == " " and " " in quoted[2]) else quoted.span(2)
    if not (match := _UNQUOTED.match(text, start, start + 500)) or match[1][0] in "),'":
        return None
    if separator == " = " and (match[1][0] in "([{" or _VARIABLE.fullmatch(match[1])):
        return None
    value = match[1].rstrip(".,'")
    if not value or PLACEHOLDER.match(match[1]) or _STAND_IN.fullmatch(value):
        return None
    whole = match.start(1), match.start(1) + len(value)
    if _EXPRESSION.fullmatch(value):
        # After "is" or a colon, john.smith is no attribute unless something else says so.
        is_dotted = re.fullmatch(r"[A-Za-z]+\.[A-Za-z]+", value) and separator.strip() in (":", "is")
        is_code = _CODE_WORD.search(value) or text.startswith((",", ";", " }", " |"), whole[1])
        return whole if is_dotted and not is_code else None
    is_assigned = separator.strip() in (":", "=")
    if not re.fullmatch(r"[(`*]*[^\W\d]+(?:['’/-][^\W\d]+)?[?:)`*]*", value.rstrip("!")):
        # It is no word. With only a space before it, as in "password 2FA", it must also be long.
        is_stated = is_assigned or separator not in _WEAK_SEPARATORS
        is_mixed = len(value) >= 6 and re.search(r"\d", value) and "://" not in value
        return whole if (is_stated and len(value) >= 3) or is_mixed else None
    return _password_of_words(text, whole, separator)


def _password_of_words(text: str, whole: tuple[int, int], separator: str) -> tuple[int, int] | None:
    start, end = whole
    value = text[start:end]
    word = value.strip("!?:()`*").lower()
    if separator in (*_WEAK_SEPARATORS, " = ") or value[-1] in "?:":
        return None
    phrase = _PHRASE.match(text, start) if ":" in separator else None
    if phrase and _NOT_PASSWORDS.intersection(phrase[0].lower().split()) <= {"correct"}:
        return phrase.span()
    if word in _NOT_PASSWORDS:
        return None
    if separator == "=":
        # A keyword argument is followed by a comma.
        return None if text[end : end + 1] == "," and value.islower() else whole
    goes_on = bool(re.match(r" [a-z=|]", text[end : end + 2]))
    if ":" in separator:
        return None if goes_on and (word in words().common or "_" in word) else whole
    describes = word in words().common or (
        word in words().english and word.endswith(("ed", "ing", "ble", "ly"))
    )
    goes_on = goes_on and not text.startswith((" and ", " but "), end)
    return None if value.islower() and (describes or (goes_on and word in words().english)) else whole


DETECTORS = [
    Detector(API_KEY, r"PRIVATE KEY-----", every_match(_PRIVATE_KEY)),
    Detector(API_KEY, rf"(?:{_KEY_PREFIXES}|AKIA|ASIA|eyJ)[\w-]{{8}}", _tokens),
    Detector(
        API_KEY,
        rf"(?i)(?:{_KEY_NAMES}|token|[?&]key)[\"']?(?: is| ?[:=])|bearer |: basic ",
        _labelled_secrets,
    ),
    Detector(API_KEY, rf"(?i){_PASSWORD_NAMES}|(?:\b|_)(?:pwd?\b|pass[\"']? ?[:=])", _passwords),
    Detector(API_KEY, r" is my (?:new |old )?password", every_match(_BEFORE_LABEL)),
    Detector(API_KEY, r"(?i)(?:\b|_)(?:pin|otp)\D*\d{4}", every_match(_PIN, 1)),
    Detector(API_KEY, r"://[^\s/@]*:[^\s/@]+@", _url_passwords),
]
