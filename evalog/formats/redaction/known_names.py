"""The names that have been found in one trace, so that their other mentions are removed too."""

import re

from evalog.formats.redaction.findings import LETTER, NAME, Finding
from evalog.formats.redaction.kinds.names import PARTICLES
from evalog.formats.redaction.words import ACCOUNT_NAMES, FUNCTION_WORDS, words

_WORD = re.compile(f"{LETTER}++")
# The characters on either side that make a word part of a path, an identifier or a call.
_CODE_BEFORE = re.compile(r"(?:[0-9_/\\@$<]|\w[.:-])\Z")
_CODE_AFTER = re.compile(r"[0-9_/(=@]|[.-][a-z0-9]")
# Given names that are also the keys of settings.
_CODE_WORDS = ("max", "min", "sum", "val")
# With more names than this, looking for each takes longer than reading the text's words.
_FEW = 20


class KnownNames:
    def __init__(self) -> None:
        # The words of the names, in lower case, and the names in scripts that have no case.
        self._words: set[str] = set()
        self._uncased: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._words or self._uncased)

    def copy(self) -> "KnownNames":
        copy = KnownNames()
        copy._words, copy._uncased = set(self._words), set(self._uncased)
        return copy

    def add(self, name: str) -> None:
        if found := _WORD.findall(name.lower()):
            self._words |= (
                {word for word in found if len(word) > 1} - PARTICLES - FUNCTION_WORDS - ACCOUNT_NAMES
            )
        elif len(name) > 1 and len(self._uncased) < _FEW:
            self._uncased.add(name)

    def add_from_account(self, account: str) -> None:
        """Adds the name in a user's id or e-mail address, if it is written like maria.garcia."""
        parts = re.split(r"[ ._-]", account[:100].partition("@")[0].lower())
        if len(parts) == 2 and all(map(str.isalpha, parts)):
            known = words()
            if parts[0] in known.given and parts[0] not in known.common and parts[1] in known.family:
                self.add(" ".join(parts))

    def may_be_in(self, text: str) -> bool:
        if len(self._words) > _FEW or "\\u" in text:
            return True
        lower = text.lower()
        return any(word in lower for word in self._words) or any(name in text for name in self._uncased)

    def find(self, text: str) -> list[Finding]:
        runs: list[list[re.Match[str]]] = []
        for word in _WORD.finditer(text):
            if word[0].lower() in self._words:
                if runs and word.start() == runs[-1][-1].end() + 1 and text[word.start() - 1] in " ._-":
                    runs[-1].append(word)
                else:
                    runs.append([word])
        found = [(run[0].start(), run[-1].end(), NAME) for run in runs if _is_mention(text, run)]
        return found + [
            (*match.span(), NAME) for name in self._uncased for match in re.finditer(re.escape(name), text)
        ]


def _is_mention(text: str, run: list[re.Match[str]]) -> bool:
    """Whether words of a known name stand for the person here, unlike "will" and "Will you" for a Will."""
    word, start, end = run[0][0], run[0].start(), run[-1].end()
    before = text[max(0, start - 2) : start]
    is_placeholder = before.endswith("[") and word.isupper()
    if is_placeholder or _CODE_BEFORE.search(before) or _CODE_AFTER.match(text, end):
        return False
    if len(run) > 1:
        return True
    known, lower = words(), word.lower()
    if lower in known.common:
        starts_sentence = start == 0 or re.search(r"[.!?] \Z|\n\Z", before)
        return word.istitle() and not (starts_sentence and text[end : end + 1] == " ")
    return (
        not word.islower()
        or lower not in known.english
        or (known.is_listed(lower) and lower not in _CODE_WORDS)
    )
