"""People's names: those that a text or a key presents as names, and full names that the word lists know."""

import re
from functools import cache, lru_cache

import re2

from evalog.formats.redaction.findings import (
    ANSWER,
    LETTER,
    NAME,
    UPPER,
    Detector,
    Ranges,
    precedes,
)
from evalog.formats.redaction.words import ACCOUNT_NAMES, FUNCTION_WORDS, word_set, words

WORD = re.compile(
    rf"(?:{UPPER}['’])?{LETTER}{{1,30}}+(?:-{LETTER}{{2,30}}+)?(?![A-Za-z0-9_(@=/]|\.[a-z]|-\w)"
)
PARTICLES = word_set("al bin binti da de del della den der di dos du el ibn la le ten ter van von")
_CAPITALISED = rf"{UPPER}(?:['’]{UPPER})?{LETTER}{{1,30}}+(?:-{UPPER}{LETTER}{{1,30}}+)?"
_NOT_IN_CODE = r"(?<![A-Za-z0-9_./@\\[-])"
_ENDS_WORD = r"(?![A-Za-z0-9_(@=/]|\.[a-z]|-\w)"
_RUN = re.compile(
    rf"(?={UPPER}){_NOT_IN_CODE}(?<!{LETTER}){_CAPITALISED}"
    rf"(?: (?:{UPPER}\.? |(?:{'|'.join(sorted(PARTICLES))}) ){{0,2}}{_CAPITALISED}{_ENDS_WORD}){{1,8}}"
)
# A name before one of these words is the name of a place or an organisation.
_NAMED_AFTER = word_set(
    "inc llc ltd corp corporation company co group bank university college school institute foundation hospital "
    "airport station stadium museum library center centre bridge tower award prize street road avenue county city"
)
# Frequent given names that are also places, products or words.
_ALSO_THINGS = word_set(
    "ada alexandria amber angel austin autumn bill bob brandy candy carolina charlotte chase chelsea christian clay "
    "cliff crystal dakota dale dallas dawn dean destiny devon diamond don drew duane earl faith frank gene glen "
    "grace grant guy hazel heath holly hope hunter iris ivy jack jasmine jay jesus joy julia kent kerry lance leon "
    "lily madison mark mason max miles misty olive pam pat pearl penny perry ray rich robin rose ruby sandy savannah "
    "sierra sue summer sydney tanner victoria violet wade warren"
)
_SURNAME_ENDING = re.compile(
    r"(?:[oe]v|[oe]v[aá]|[sc]k[iyaýá]|[ie]vich|i[cć]h?|ič|enko|[cy]huk|escu|nen|s[oe]n|dóttir|poulos|[iy]an|oğlu|ez)$"
)
_WORD_ENDING = re.compile(r"(?:s|ing|ed|ion|ment|ity|ware|ance|ence|ure|al|ic)$")
_LOWER_CASE_PAIR = re.compile(
    rf"{_NOT_IN_CODE}(?<!{LETTER})([a-z]{{3,20}}+)(?= (?:[a-z]\.? )?({LETTER}{{3,30}}+){_ENDS_WORD})"
)

_ROLES = (
    r"user|customer|client|patient|member|guest|passenger|employee|student|applicant|contact|person|recipient|sender"
    r"|author|owner|buyer|caller|beneficiary|payee|holder|billing|shipping|profile"
)
_PARTS = r"(?:first|last|middle|given|family|full|maiden|legal|nick|sur|fore)[ _-]?name"
_RELATIONS = (
    r"wife|husband|partner|spouse|son|daughter|child|kid|mother|father|mom|mum|dad|brother|sister|friend|colleague"
    r"|boss|manager|neighbou?r|aunt|uncle|cousin|grand(?:mother|father|ma|pa|son|daughter)|[gb](?:irl|oy)friend|doctor"
)
_VALUE = r"""(?:["'*]{0,2} ?[:=]\*{0,2}[ \t]{0,8}["']?| ?\.{3,20} |>)"""
# Whatever follows one of these is a name, unless it is an ordinary word.
_STATED = (
    rf"(?:(?:my|his|her|their|your|cardholder|(?:{_RELATIONS}|{_ROLES})['’]s) name|{_PARTS}|(?:{_ROLES})[ _]name)"
    rf"(?: is:? | was |['’]s |{_VALUE}|{ANSWER})"
    rf"|(?:under the|in the|(?:{_RELATIONS}|{_ROLES})['’]s) name (?:of )?|card ?holder{_VALUE}"
    r"|(?:ich hei(?:ß|ss)e|mein name ist|je m['’]appelle|me llamo|mi nombre es|mi chiamo|meu nome é|mijn naam is) "
    r"|(?-i:(?:Mr|Mrs|Ms|Mx|Dr|Prof|Mme|Herr|Frau|Sra)\.? |Miss )|(?:mr|mrs)\.? "
)
# After these, a capitalised word is a name if it is a given name or no English word.
_PERSONAL = (
    rf"i['’]?m |i am |calls? me |name['’]s |(?:my|our|his|her) (?:{_RELATIONS})(?:,| is)? (?:named |called )?|dear "
    rf"|(?:{_ROLES}|(?m:^)\W{{0,3}}(?-i:Name))(?:\*\*)?:\*{{0,2}} "
    r"|(?:regards|sincerely|cheers|signed|cordialement|grüßen|saludos|saluti|groet),?\s{1,3}"
    r"|name (?:\w{1,10} ){0,4}(?:to|is) |on behalf of |att(?:n|ention):? "
)
# After these, it must be a given name.
_POSSIBLE = (
    r"(?:hi|hello|hey|thanks|thank you|sorry|welcome|bye|morning|afternoon|evening|best)[,!]?\s{1,2}|this is |it['’]s "
    r"|(?:named|ask|asked|tell|told|met|meet|call|email|contact) |(?:sp(?:eak|oke)|talk(?:ed)?) (?:to|with) "
    r"|(?:transfer|pay|give|gave|forward|belongs|money|payment)(?: \S{1,20}){0,2} to "
    rf"|(?:name|{_ROLES}|from|to|cc){_VALUE}|(?:{_ROLES}) "
)
# RE2 tries so many alternatives ten times as fast as `re` does.
_INTRODUCTION = re2.compile(rf"(?i)(?:\b|_)(?:(?P<stated>{_STATED})|(?P<personal>{_PERSONAL})|{_POSSIBLE})")
_INITIALS = re.compile(rf"(?:{UPPER}\. ?){{1,3}}(?={UPPER})")
_ONLY_OF_PEOPLE = (
    r" (?:said|told|asked|wrote|replied|lives|lived|wanted|thinks|likes|loves|gave|spoke|paid|bought|ordered|died"
    r"|was born|is from|and I)\b|, (?:can|could|would|will|please|I|you|your|thank|what|how)\b"
    r"|['’]s (?:address|account|phone|e-?mail|card|order|number|birthday|wife|husband|son|daughter|mother|father)"
)
_ALSO_OF_THINGS = (
    r" (?:says|asks|writes|wants|called|sent|works|worked|went|came|moved|here|speaking|had|is an?)\b"
)
_SUBJECT = re.compile(
    rf"(?={UPPER}){_NOT_IN_CODE}(?<!{LETTER}){_CAPITALISED}(?=({_ONLY_OF_PEOPLE})|{_ALSO_OF_THINGS})"
)

# A given name alone, in a place where it is capitalised for being a name, or as the speaker of a line.
_ALONE = re.compile(
    rf"(?<=[a-z,] ){_CAPITALISED}{_ENDS_WORD}(?! {UPPER}| \d)|(?<![^\n]){_CAPITALISED}(?=: |, )"
)

# As in "San Francisco", "in Florence", `print("Hello, Alice")` and `import Jacob`.
_PLACE_OR_CODE = re.compile(
    rf"""(?:(?<![^\W_]){UPPER}\w* |\b(?:in|the|import|class|new|type|struct) |\w\([^)\n]*)$"""
)
_STATING_KEY = re.compile(
    rf"(?:{_PARTS}|(?:{_ROLES})s?[ _.-]?(?:display[ _]?)?name|name\.(?:first|last)|cardholder)$", re.I
)
_POSSIBLE_KEY = re.compile(rf"(?:name|{_ROLES})s?$", re.I)


def _is_initial(word: str) -> bool:
    return len(word) == 1 and word.isupper()


def _is_identifier(word: str) -> bool:
    """Whether a word has capitals inside, as "HttpClient" has. In "McKee" and "DiCaprio" they follow a particle."""
    return bool(re.search(r"[a-z]{3}[A-Z]|[A-Z]{2}[a-z]", word))


def _could_be_name(word: str) -> bool:
    """Whether a word, in lower case, is on the lists of names or is no English word."""
    known = words()
    return any(known.is_listed(part) or part not in known.english for part in word.split("-"))


def _is_given(word: str) -> bool:
    """Whether a word, in lower case, is more likely a given name than anything else."""
    known, first = words(), word.partition("-")[0]
    is_rare_word = first not in known.common and len(first) > 2
    return first in known.given and word not in known.not_people and (is_rare_word or first in known.frequent)


@cache
def _everyday_given_names() -> frozenset[str]:
    known = words()
    return (known.frequent & known.given) - known.common - known.not_people


def _starts_name(word: str, certainty: str | None) -> bool:
    known, lower = words(), word.lower()
    if lower in FUNCTION_WORDS or len(word) < 2 or _is_identifier(word):
        return False
    if word.islower():
        if certainty == "stated":
            return lower not in known.common and lower not in known.not_people and _could_be_name(lower)
        return (
            certainty == "personal"
            and _is_given(lower)
            and lower in known.frequent
            and lower not in known.common
        )
    if certainty == "stated":
        return known.is_listed(lower) or lower not in known.common
    is_foreign = certainty == "personal" and word.istitle() and lower not in known.english
    return (is_foreign and lower not in known.not_people) or (_is_given(lower) and not word.isupper())


def _end_of_name(text: str, first: re.Match[str], is_stated: bool) -> int:
    """Takes the initials, particles and further names that follow a name's first word."""
    end = position = first.end()
    for _ in range(5):
        if text[position : position + 1] != " " or not (word := WORD.match(text, position + 1)):
            break
        lower, position = word[0].lower(), word.end()
        if len(lower) == 1 or lower in PARTICLES:
            position += text[position : position + 1] == "." and len(lower) == 1
            if lower in ("i", "a") and text[position - 1] != ".":
                break
            continue
        is_common = lower in words().common
        if word[0].islower():
            fits = first[0].islower() and _could_be_name(lower) and not is_common
        else:
            fits = _could_be_name(lower) or (is_stated and not is_common)
        if not fits or lower in FUNCTION_WORDS:
            break
        end = position
    return end


def _introduced_names(text: str) -> Ranges:
    for match in _INTRODUCTION.finditer(text.encode(errors="replace").decode()):
        is_printed = text.endswith(('print("', "print('"), 0, match.start())
        initials = _INITIALS.match(text, match.end()) if match.lastgroup else None
        if is_printed or not (word := WORD.match(text, initials.end() if initials else match.end())):
            continue
        # In `first_name=value` and `first_name: str`, the word is code.
        is_code = re.search(r"=\s*$", match[0]) or (
            "_" in match[0] and match[0][-1] == " " and not _is_given(word[0].lower())
        )
        if not is_code and _starts_name(word[0], "stated" if initials else match.lastgroup):
            yield match.end(), _end_of_name(text, word, match.lastgroup == "stated")


def _subjects(text: str) -> Ranges:
    for match in _SUBJECT.finditer(text):
        word = match[0].lower()
        known = words()
        is_plainly_name = match[1] or word in known.frequent or word not in known.english
        if match[0].istitle() and _is_given(word) and word not in known.common and is_plainly_name:
            yield match.span()


def _given_names_alone(text: str) -> Ranges:
    """With nothing else to go by, it must be a frequent name that means nothing else."""
    for match in _ALONE.finditer(text):
        word = match[0].lower()
        is_name = (
            match[0].istitle()
            and len(word) > 2
            and word in _everyday_given_names()
            and word not in _ALSO_THINGS
        )
        if is_name and not precedes(_PLACE_OR_CODE, text, match.start(), 40):
            yield match.span()


@lru_cache(maxsize=4096)
def _is_full_name(first: str, last: str, has_initial: bool) -> bool:
    known = words()
    if _is_identifier(first) or _is_identifier(last):
        return False
    if first.isupper() != last.isupper() or not (first.isupper() or first[1].islower() or first[1] in "'’"):
        return False
    is_shouted, first, last = first.isupper(), first.lower(), last.lower()
    if f"{first} {last}" in known.not_people or not FUNCTION_WORDS.isdisjoint((first, last)):
        return False
    is_family = last.rpartition("-")[2] in known.family
    if is_shouted:
        return (
            {first, last} <= known.frequent and _is_given(first) and is_family and first not in known.common
        )
    if first in known.common:
        return _is_given(first) and is_family and last not in known.common
    if last in known.common:
        return _is_given(first) and is_family and last in known.frequent
    if _is_given(first):
        # The dictionary has well-known surnames too, which are told from its other words by their endings.
        return _could_be_name(last) or (first in _everyday_given_names() and not _WORD_ENDING.search(last))
    if first in known.not_people:
        return first in known.frequent and is_family and last not in known.not_people
    is_surname = has_initial or is_family or bool(_SURNAME_ENDING.search(last))
    return first not in known.english and _could_be_name(last) and is_surname


def _full_names(text: str) -> Ranges:
    for run in _RUN.finditer(text):
        found = [word for word in re.finditer(r"[^ ]+", run[0]) if word[0] not in PARTICLES]
        names = [word for word in found if not _is_initial(word[0].rstrip("."))]
        for first, last, after in zip(names, names[1:], [*names[2:], None], strict=False):
            has_initial = not run[0][first.end() : last.start()].islower() and last.start() > first.end() + 1
            if _is_full_name(first[0], last[0], has_initial):
                following = after[0].lower() if after else ""
                if following not in _NAMED_AFTER:
                    goes_on = after and following not in words().common and _could_be_name(following)
                    yield (
                        run.start() + first.start(),
                        run.start() + (after if after and goes_on else last).end(),
                    )


def _lower_case_names(text: str) -> Ranges:
    """Without capitals to go by, both names must be beyond doubt."""
    given, known = _everyday_given_names(), words()
    if given.isdisjoint(text.split()):
        return
    for match in _LOWER_CASE_PAIR.finditer(text):
        first, last = match.groups()
        is_family = last in known.family and last not in known.common
        if first in given and is_family and (last in known.frequent or last not in known.english):
            yield match.start(), match.end(2)


@lru_cache(maxsize=4096)
def certainty_of_key(key: str) -> str | None:
    return "stated" if _STATING_KEY.search(key) else "possible" if _POSSIBLE_KEY.search(key) else None


def is_name_under(key: str, value: str) -> bool:
    """Whether a key such as `last_name` or `user.name` makes the whole of its value a name."""
    if len(value) > 80 or not (certainty := certainty_of_key(key)):
        return False
    parts = value.replace(",", " ").replace(".", " ").split()
    if not 1 <= len(parts) <= 6 or not all(
        re.fullmatch(r"[^\W\d_]+(?:['’-][^\W\d_]+)*", each) for each in parts
    ):
        return False
    lower = [part.lower() for part in parts]
    if certainty == "stated":
        return value.lower() not in ACCOUNT_NAMES and any(
            _could_be_name(word) or word not in words().common for word in lower
        )
    return parts[0].istitle() and _is_given(lower[0]) and all(map(_could_be_name, lower))


DETECTORS = [
    Detector(
        NAME,
        rf"(?i)(?:\b|_)(?:{_STATED}|{_PERSONAL})\pL|(?:\b|_)(?:{_POSSIBLE})(?-i:\p{{Lu}})",
        _introduced_names,
    ),
    Detector(NAME, rf"\p{{Lu}}\p{{Ll}}+(?:{_ONLY_OF_PEOPLE}|{_ALSO_OF_THINGS})", _subjects),
    Detector(NAME, rf"\p{{Lu}}\pL+ (?:(?:{'|'.join(sorted(PARTICLES))}) )*\p{{Lu}}", _full_names),
    Detector(NAME, r"[a-z,] \p{Lu}\p{Ll}|\p{Ll}[:,] ", _given_names_alone),
    Detector(NAME, r"[a-z]{3} [a-z]", _lower_case_names),
]
