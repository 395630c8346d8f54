"""A scorer's fingerprint changes when what it does changes, and only then."""

import functools
import os
import subprocess
import sys
import textwrap

import pytest

import evalog
from evalog.user_code.fingerprints import fingerprint

SOURCE = """
import re
LIMIT = 0.5
WORDS = {"yes", "ok", "fine"}
PATTERN = re.compile("a+")
OPENAI_API_KEY = "sk-1"
calls, cache, count = [], {}, 0

def clean(text):
    return text.strip().split(sep=" ")

class Judge:
    PROMPT = "Is it good?"
    def __init__(self, weight):
        self._weight, self.asked = weight, 0
    def __call__(self, text):
        self.asked += 1
        return self._weight * len(self.PROMPT)

def make(bonus, judge):
    def score(outputs, scale=2):
        global count
        count += 1
        calls.append(outputs)
        cache[outputs] = OPENAI_API_KEY
        if any(word in WORDS for word in clean(outputs)) or PATTERN.match(outputs):
            return bonus
        return judge(outputs) * scale > LIMIT
    return score

score = make(1, Judge(3))
"""


def scorer_from(source):
    exec(source, names := {"__name__": "users_module"})
    return names["score"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("> LIMIT", ">= LIMIT"),
        ("LIMIT = 0.5", "LIMIT = 0.6"),
        ('"fine"', '"good"'),
        ("a+", "a*"),
        ("text.strip()", "text.lower()"),
        ("sep=", "maxsplit="),
        ("Is it good?", "Is it bad?"),
        ("self._weight * len", "self._weight + len"),
        ("make(1,", "make(True,"),
        ("Judge(3)", "Judge(4)"),
        ("scale=2", "scale=3"),
        ("any(word in", "any(word not in"),
    ],
)
def test_a_change_of_code_or_setting_changes_it(old, new):
    assert old in SOURCE
    assert fingerprint(scorer_from(SOURCE.replace(old, new))) != fingerprint(scorer_from(SOURCE))


def test_layout_comments_keys_and_state_do_not_change_it():
    score = scorer_from(SOURCE)
    before = fingerprint(score)
    score("no")
    assert fingerprint(score) == before
    for old, new in [
        ("import re\n", "import re\n\n\n# A comment.\nUNUSED = 1\n"),
        ("def clean(text):\n", 'def clean(text):\n    """A docstring."""\n'),
        ("judge(outputs) * scale", "judge(\n            outputs,\n        ) * scale"),
        ("sk-1", "sk-2"),
    ]:
        assert fingerprint(scorer_from(SOURCE.replace(old, new))) == before


# In each program, VALUE stands for a setting that decides the score.
PROGRAMS = {
    "a cache in capitals": """
        CACHE = {}
        def score(outputs):
            if outputs not in CACHE:
                CACHE[outputs] = len(outputs) > VALUE
            return CACHE[outputs]
    """,
    "a list beside a dict that is built": """
        banned = ["VALUE"]
        def score(outputs):
            result = {}
            result["ok"] = outputs not in banned
            return result
    """,
    "a setting named like another function's local list": """
        words = ["VALUE"]
        def split(text):
            words = []
            words.append(text)
            return words
        def score(outputs):
            return split(outputs) == words
    """,
    "counters": """
        import collections
        SEEN, BY_LENGTH = collections.Counter(), collections.defaultdict(list)
        def score(outputs):
            SEEN[outputs] += 1
            BY_LENGTH[len(outputs)].append(outputs)
            return VALUE
    """,
    "an object that the scorer counts in": """
        class Usage:
            def __init__(self):
                self.calls, self.seen, self.limit = 0, {}, VALUE
            def note(self, text):
                self.last = text
                self.seen[text] = text
        usage = Usage()
        def score(outputs):
            usage.calls += 1
            usage.note(outputs)
            return usage.limit
    """,
    "a value that another function loads": """
        MODEL = None
        def load():
            global MODEL
            MODEL = {"a": VALUE}
        def score(outputs):
            if MODEL is None:
                load()
            return MODEL["a"]
    """,
    "a cached property": """
        import functools
        class Judge:
            @functools.cached_property
            def limit(self):
                return VALUE
            def __call__(self, outputs):
                return self.limit
        score = Judge()
    """,
    "slots": """
        class Judge:
            __slots__ = ("limit",)
            def __init__(self, limit):
                self.limit = limit
            def __call__(self, outputs):
                return self.limit
        score = Judge(VALUE)
    """,
    "a description in a pydantic model": """
        import pydantic, uuid
        class Verdict(pydantic.BaseModel):
            ok: bool = pydantic.Field(description="At least VALUE facts are right")
            api_key: str = uuid.uuid4().hex
        def score(outputs):
            return Verdict(ok=True).ok
    """,
    **{
        value: f"""
            import datetime, jinja2, numpy, string, types
            SETTING = {value}
            def score(outputs):
                return SETTING
        """
        for value in (
            "numpy.array([0.5, VALUE])",
            "numpy.float32(VALUE)",
            "string.Template('Name VALUE facts')",
            "jinja2.Template('Name VALUE facts of {{ text }}')",
            "datetime.timedelta(seconds=VALUE)",
            "types.SimpleNamespace(limit=VALUE)",
        )
    },
}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_a_setting_changes_it_and_being_used_does_not(program):
    score, same, other = (scorer_from(textwrap.dedent(program).replace("VALUE", each)) for each in "112")
    score("no")
    assert fingerprint(score) == fingerprint(same) != fingerprint(other)


def test_it_is_the_same_in_every_process():
    program = SOURCE + "from evalog.user_code.fingerprints import fingerprint; print(fingerprint(score))"
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
        assert printed.strip() == fingerprint(scorer_from(SOURCE))


def test_every_kind_of_scorer_has_one():
    def longer(outputs, than=0):
        return len(outputs) > than

    class Longer(evalog.Scorer):
        name, direction = "longer", "higher"

        def __init__(self, than):
            self.than = than

        def score(self, row):
            return len(row.outputs) > self.than

    def kinds():
        return [
            evalog.scorer(longer),
            evalog.scorer(direction="lower")(longer),
            evalog.scorer(functools.partial(longer, than=5)),
            evalog.scorer(functools.partial(longer, than=6)),
            Longer(5),
            Longer(6),
            evalog.FlowScorer("gallery/f1_score"),
            evalog.FlowScorer("gallery/relevance", model="a"),
            evalog.FlowScorer("gallery/relevance", model="b"),
        ]

    first, second = ([each.fingerprint() for each in kinds()] for _ in range(2))
    assert first == second and len(set(first)) == len(first)
