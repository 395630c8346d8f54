"""Replaces personal data, secrets and stack traces with placeholders, before they are stored for good."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any, TypeVar

import msgspec
import re2

from evalog.formats.redaction.detectors import find_sensitive
from evalog.formats.redaction.encoded import LONG_DATA, find_outside_data
from evalog.formats.redaction.findings import (
    ADDRESS,
    API_KEY,
    EMAIL,
    NAME,
    PLACEHOLDER,
    REDACTED,
    STACK_TRACE,
    Finding,
)
from evalog.formats.redaction.kinds.addresses import ADDRESS_KEY, is_address_under
from evalog.formats.redaction.kinds.names import certainty_of_key, is_name_under
from evalog.formats.redaction.kinds.secrets import SECRET_NAMES
from evalog.formats.redaction.known_names import KnownNames
from evalog.formats.traces.content.json_text import STRING_TOKEN, decode
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.traces import Assessment, Span, Trace
from evalog.schemas.values import JsonObject, dumps

S = TypeVar("S", bound=msgspec.Struct)
T = TypeVar("T")

# The user's patterns leave these alone.
_PROTECTED = re.compile(f"{PLACEHOLDER.pattern}|{LONG_DATA.pattern}", re.A)
_JSON_TOKEN = re.compile(rf"({STRING_TOKEN})(\s*+:)?|-?\d[\d.eE+-]*+|[\[\]{{}}]", re.S)
_ESCAPE = re.compile(r"\\++(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nrtbf\"'/])?")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": " ", "f": " "}
_SECRET_KEY = re.compile(
    rf"(?:{SECRET_NAMES}|authorization|(?:^|header.|set-)cookie|(?:github|gh|hf|slack|bot)_token"
    r"|password(?:[12]|[ _-]?confirm(?:ation)?))$",
    re.I,
)
_PARTS_OF_PARENT = frozenset(("name", "first", "last", "email", "line1", "line2"))
_DESCRIBING_KEYS = frozenset(("type", "title", "description", "format", "pattern", "$ref"))
_USER_EMAIL_KEY = re.compile(r"(?:user|customer)[._]?e-?mail$", re.I)
_STACK_KEY = re.compile(r"(?:stack[_ .-]?trace|traceback|(?:error|exception|err)\.stack)$", re.I)
# JSON inside JSON strings is parsed to this depth. Deeper text is searched with its escapes decoded.
_MAX_JSON_NESTING = 8
_MAX_PASSES = 8
# RE2 finds one match in linear time, but may scan the whole text for each. When the number of matches times the
# text's length passes this limit, the rest of the text is redacted whole.
_SCAN_BUDGET = 200_000_000


class Redactor:
    """Redacts values and traces.

    `patterns` are the user's own, in RE2 syntax, and their matches become [REDACTED].
    """

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._patterns = [_compile(pattern) for pattern in patterns]
        self._names = KnownNames()

    def value(self, value: Any) -> Any:
        """A redacted copy of a JSON value. Redacting that again changes nothing."""
        return self._redact(_Redaction.value, value)

    def trace(self, trace: Trace) -> Trace:
        """The copy of a trace that a dataset may keep. Ids, times and counts stay as they are."""
        return self._redact(_Redaction.trace, trace)

    def session_id(self, text: str) -> str:
        """The id of a conversation, as the copy of a trace would have it."""
        return _Redaction(self._patterns, self._names.copy()).session_id(text)

    def knowing(self, trace: Trace | None) -> "Redactor":
        """A redactor for text that was made from this trace. It also removes the names that the trace gives."""
        informed = Redactor()
        informed._patterns, informed._names = self._patterns, self._names.copy()
        if trace:
            _Redaction([], informed._names).trace(trace)
        return informed

    def _redact(self, walk: Callable[["_Redaction", T], T], original: T) -> T:
        """A name may be used before the text that shows it to be one, so a second walk removes those found."""
        names = self._names.copy()
        redacted = walk(_Redaction(self._patterns, names), original)
        return walk(_NameRemoval(names), redacted) if names else redacted


class _Redaction:
    """The redaction of one value or trace. A trace repeats its texts, so the result for each text is cached.

    The names that it finds are added to `names`.
    """

    def __init__(self, patterns: list[Any], names: KnownNames) -> None:
        self._patterns = patterns
        self._names = names
        self._trusts_clean_keys = not patterns
        self._texts: dict[tuple[str, str], str] = {}
        self._shared: dict[int, JsonObject] = {}

    def trace(self, trace: Trace) -> Trace:
        self._names.add_from_account(trace.user_id or "")
        copy = self.fields(
            trace,
            "name",
            "inputs",
            "outputs",
            "question",
            "answer",
            "model",
            "request_model",
            "models",
            "unpriced_models",
            "error_message",
            "user_id",
        )
        copy.session_id = trace.session_id and self.session_id(trace.session_id)
        copy.documents = [self.fields(each, "content", "id", "metadata") for each in trace.documents]
        copy.tool_calls = [
            self.fields(each, "name", "arguments", "result", "id") for each in trace.tool_calls
        ]
        copy.spans = [self.span(span) for span in trace.spans]
        copy.logs = [self.fields(log, "event_name", "body", "attributes", "resource") for log in trace.logs]
        copy.assessments = [self.assessment(each) for each in trace.assessments]
        copy.redacted = True
        return copy

    def session_id(self, text: str) -> str:
        """Conversations must stay distinct, so a sensitive id is hashed. The hash is too short to give the id away."""
        return text if self.value(text) == text else f"s-{sha256(text.encode()).hexdigest()[:6]}"

    def fields(self, struct: S, *names: str) -> S:
        return msgspec.structs.replace(struct, **{name: self.value(getattr(struct, name)) for name in names})

    def span(self, span: Span) -> Span:
        copy = self.fields(span, "name", "attributes", "status_message", "trace_state")
        copy.events = [self._entries(event, "name", "attributes") for event in span.events]
        copy.links = [self._entries(link, "trace_state", "attributes") for link in span.links]
        copy.resource, copy.scope = self._once(span.resource), self._once(span.scope)
        return copy

    def assessment(self, assessment: Assessment) -> Assessment:
        copy = self.fields(assessment, "name", "author", "rationale")
        copy.value = self.value(assessment.value, assessment.name)
        # Clients choose these ids, so they may be sensitive. They must stay distinct, so such an id is hashed.
        for field in ("assessment_id", "span_id"):
            if (text := getattr(assessment, field)) and self.value(text) != text:
                setattr(copy, field, f"a-{sha256(text.encode()).hexdigest()[:32]}")
        return copy

    def value(self, value: Any, key: str = "") -> Any:
        """Redacts a JSON value. `key` is its name, which gives context: digits under "phone" are a phone number."""
        if isinstance(value, str):
            return self._text(value, key, 0)
        if isinstance(value, dict):
            return self._object(value, key)
        if isinstance(value, list | tuple):
            return [self.value(item, key) for item in value]
        if type(value) is int or (type(value) is float and value.is_integer()):
            return self._number(str(int(value)), key) or value
        return value

    def _entries(self, entries: JsonObject, *names: str) -> JsonObject:
        return {name: self.value(value) if name in names else value for name, value in entries.items()}

    def _once(self, shared: JsonObject) -> JsonObject:
        if id(shared) not in self._shared:
            self._shared[id(shared)] = self._object(shared)
        return self._shared[id(shared)]

    def _object(self, fields: JsonObject, parent: str = "") -> JsonObject:
        redacted: JsonObject = {}
        label = fields.get("name") or fields.get("key")
        for key, value in fields.items():
            placeholder, is_clean = _classify_key(key[-200:])
            if placeholder == STACK_TRACE:
                continue
            name = key if is_clean and len(key) <= 200 and self._trusts_clean_keys else self._text(key, "", 0)
            # Two addresses as keys become the same placeholder, and neither value may be lost.
            while name in redacted:
                name = f"{name}#{len(redacted) + 1}"
            redacted[name] = self.value(value, _context_name(parent, key, label))
        return redacted

    def _number(self, digits: str, key: str) -> str | None:
        """The placeholder for a whole number, if it needs one."""
        if len(digits) < (3 if _is_sensitive_key(key[-200:]) else 4 if self._patterns else 6):
            return None
        redacted = self._text(digits, key, 0)
        return None if redacted == digits else redacted

    def _text(self, text: str, key: str, nesting: int) -> str:
        if (redacted := self._texts.get((key, text))) is None:
            placeholder = _classify_key(key[-200:])[0]
            if placeholder and text:
                # MLflow sends every attribute as JSON text, which must stay JSON.
                redacted = dumps(placeholder) if text[0] == '"' else placeholder
            elif nesting < _MAX_JSON_NESTING and _is_json(text):
                redacted = self._json(text, key, nesting + 1)
            else:
                redacted = self._plain(text, key)
            self._texts[key, text] = redacted
        return redacted

    def _json(self, text: str, key: str, nesting: int) -> str:
        """Redacts JSON text token by token, so that it stays valid and everything else keeps its formatting."""

        # Each open array or object has an entry: its own name, and the value of its member "name" or "key" if
        # seen.
        levels: list[list[Any]] = [[key, None]]
        own_key = ""

        def redact_token(match: re.Match[str]) -> str:
            nonlocal key, own_key
            token, colon = match.groups("")
            if match[0] in "[{":
                levels.append([key, None])
            elif match[0] in "]}":
                key = levels.pop()[0]
            elif not token:
                digits = match[0].removesuffix(".0")
                if digits.isdecimal() and (number := self._number(digits, key)):
                    return dumps(number)
            else:
                content = decode(token) if "\\" in token else token[1:-1]
                redacted = self._text(content, "" if colon else key, nesting)
                if colon:
                    key, own_key = _context_name(levels[-1][0], content, levels[-1][1]), content
                elif own_key in ("name", "key"):
                    levels[-1][1] = content
                if redacted != content:
                    return dumps(redacted) + colon
            return match[0]

        return _JSON_TOKEN.sub(redact_token, text)

    def _plain(self, text: str, key: str) -> str:
        if key and (placeholder := self._whole_value(text, key[-40:])):
            return placeholder
        # Replacing one finding can expose another that was joined to it, so the search is repeated.
        for _ in range(_MAX_PASSES):
            view, position_in_text = _unescape(text) if "\\" in text else (text, int)
            if not (findings := self._find(view, key)):
                break
            text = _replace(text, findings, position_in_text)
        return text

    def _whole_value(self, text: str, key: str) -> str | None:
        """The placeholder for a value that its key shows to be a name or an address."""
        kind = _kind_of_key(key)
        if kind == EMAIL:
            self._names.add_from_account(text)
        elif kind == NAME and is_name_under(key, text):
            self._names.add(text)
            return NAME
        return ADDRESS if kind == ADDRESS and is_address_under(key, text) else None

    def _find(self, text: str, key: str) -> list[Finding]:
        # A value is read as "key: value", so that detectors see the key as they would in prose.
        context = f"{key[-40:]}: " if key else ""
        findings = find_outside_data(context + text, find_sensitive)
        if findings:
            shift = len(context)
            findings = [(start - shift, end - shift, name) for start, end, name in findings if start >= shift]
            for start, end, placeholder in findings:
                if placeholder == NAME:
                    self._names.add(text[start:end])
        if self._patterns:
            findings += self._find_patterns(text)
        return findings

    def _find_patterns(self, text: str) -> Iterator[Finding]:
        """Finds the user's patterns outside placeholders and images, which a pattern like [A-Z]+ would match."""
        edges = [0, *(edge for match in _PROTECTED.finditer(text) for edge in match.span()), len(text)]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            stretch = text[start:end].encode(errors="replace").decode()
            for pattern in self._patterns:
                for count, match in enumerate(pattern.finditer(stretch)):
                    if count * len(stretch) > _SCAN_BUDGET:
                        yield start + match.start(), end, REDACTED
                        break
                    if match.end() > match.start():
                        yield start + match.start(), start + match.end(), REDACTED


class _NameRemoval(_Redaction):
    """Removes known names from what has been redacted already."""

    def __init__(self, names: KnownNames) -> None:
        super().__init__([], names)
        self._trusts_clean_keys = False

    def _text(self, text: str, key: str, nesting: int) -> str:
        return super()._text(text, key, nesting) if self._names.may_be_in(text) else text

    def _find(self, text: str, key: str) -> list[Finding]:
        return find_outside_data(text, self._names.find)


def _compile(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern, options)
    except (re2.error, UnicodeError) as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise InvalidInputError(
            f"redaction pattern {pattern[:200]!r} is not RE2 (no look-around or back-references): {cause}"
        ) from None
    if compiled.search(""):
        raise InvalidInputError(f"redaction pattern {pattern[:200]!r} matches empty text")
    return compiled


@lru_cache(maxsize=4096)
def _classify_key(key: str) -> tuple[str | None, bool]:
    """Returns the placeholder for all text under this key, if any, and whether the key itself is harmless."""
    placeholder = STACK_TRACE if _STACK_KEY.search(key) else None
    placeholder = API_KEY if _SECRET_KEY.search(key) else placeholder
    return placeholder, "\\" not in key and '"' not in key and not find_sensitive(key)


def _context_name(parent: str, key: str, label: Any) -> str:
    """Chooses the name under which a member of an object is redacted.

    It is the parent's name if that is sensitive, unless the member only describes a value, as in a tool's schema.
    It is both names for a part such as a customer's "name".
    For the "value" of a pair like {"name": …, "value": …} it is the pair's name, given as `label`.
    Otherwise it is the member's own key.
    """
    if parent and key not in _DESCRIBING_KEYS and _is_sensitive_key(parent[-200:]):
        return parent
    if parent and key in _PARTS_OF_PARENT:
        return f"{parent[-40:]}.{key}"
    return label if key == "value" and isinstance(label, str) else key


@lru_cache(maxsize=4096)
def _is_sensitive_key(key: str) -> bool:
    """Whether the key marks any text under it as a secret, or plain digits under it as personal data."""
    return _classify_key(key)[0] == API_KEY or any(
        find_sensitive(f"{key[-40:]}: {digits}") for digits in ("1025550143", "1025")
    )


@lru_cache(maxsize=4096)
def _kind_of_key(key: str) -> str | None:
    """The placeholder for what a key like this usually holds, if it is a name, an address or a user's account."""
    if _USER_EMAIL_KEY.search(key):
        return EMAIL
    return NAME if certainty_of_key(key) else ADDRESS if ADDRESS_KEY.search(key) else None


def _is_json(text: str) -> bool:
    if not text.lstrip().startswith(("{", "[", '"')):
        return False
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True


def _unescape(text: str) -> tuple[str, Callable[[int], int]]:
    """Decodes the escapes in JSON that cannot be parsed, because it is cut short or quoted in prose.

    Returns the decoded text, and a function that maps a position in it to the position in the original.
    """
    starts, shifts = [0], [0]

    def character(match: re.Match[str]) -> str:
        code = match[1] or "\\"
        shifts.append(shifts[-1] + len(match[0]) - 1)
        starts.append(match.end() - shifts[-1])
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)

    view = _ESCAPE.sub(character, text)
    return view, lambda position: position + shifts[bisect_right(starts, position) - 1]


def _replace(text: str, findings: list[Finding], position_in_text: Callable[[int], int]) -> str:
    """Replaces the findings. Those that overlap are replaced together, by the placeholder of the first."""
    pieces: list[str] = []
    done = 0
    for start, end, placeholder in sorted(findings, key=lambda finding: (finding[0], -finding[1])):
        start, end = position_in_text(start), position_in_text(end)
        if start >= done:
            pieces += text[done:start], placeholder
        done = max(done, end)
    return "".join(pieces) + text[done:]
