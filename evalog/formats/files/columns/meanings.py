"""What the name of a column says about its content, however the name is spelled."""

import re
import unicodedata
from enum import Enum, auto
from functools import lru_cache


class Meaning(Enum):
    # What the app is asked.
    QUESTION = auto()
    # A text that is the question, unless the file has another.
    TEXT = auto()
    # What the app needs beside the question, such as a passage or the choices.
    MATERIAL = auto()
    CONVERSATION = auto()
    TRUTH = auto()
    # A class or a summary. It is the ground truth, unless the file has another.
    CLASS = auto()
    # Ground truth in some files, and what an app said in others.
    REPLY = auto()
    # What an app said, and what it retrieved or called on the way.
    RECORDED = auto()
    RETRIEVED = auto()
    # Neither for the app nor ground truth: ids, scores, explanations and wrong answers.
    ASIDE = auto()
    # It describes the question, or is an input if the file has no question.
    DESCRIPTION = auto()
    UNKNOWN = auto()


_ANSWER = "(?:answer|response|output|completion|reply|replie|result|label|prediction|generation)s?"
_ANY_START, _ANY_END = "(?:.*_)?", "(?:_.*)?"


def _whole(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


def _last(words: str) -> str:
    return rf"{_ANY_START}{_whole(words)}(?:_\d+)?"


def _anywhere(words: str) -> str:
    return f"{_ANY_START}{_whole(words)}{_ANY_END}"


# The first rule that matches a whole plain name decides.
_RULES = [
    (Meaning.TRUTH, f"expect(?:ed|ations?).*|(?:ground_?truth|gold(?:en)?_?{_ANSWER}).*|guidelines"),
    (Meaning.ASIDE, _anywhere("incorrect wrong distractors? rejected non_preferred negatives? hallucinated")),
    (Meaning.ASIDE, _last("explanations? rationales? reasoning reasons? justifications? evidences? hints?")),
    (
        Meaning.ASIDE,
        _whole(
            "id idx index uu?id qid key no nr number unnamed_\\d+ split splits subset version status metadata meta "
            "tags? difficulty level author annotator reviewer owner timestamp model provider cot cot_content "
            "support supporting_.* false_answers? quotes? citations? pages? pass_fail "
            "hints_text activity_label feedback rating pass passed latency.* cost "
            "(?:answer|question|task|test|source|split|evolution)_(?:type|category|format|source|file|url) "
            "(?:answer|response|output)_(?:length|time).* source_row dataset(?:_name)? .*_at .*metadata "
            "(?!target_).*scores? .*_(?:tokens|token_count|cost|difficulty) (?:reviewer|annotator)_.* "
            ".*(?:question|task|example|case|test|sample|row|item|record|dataset|trace|span|run|observation"
            "|project|instance|prompt|source|unique|conversation|session|answer)_?(?:id|idx|no|number)"
        ),
    ),
    (
        Meaning.RECORDED,
        _whole(
            f"(?:.*_)?(?:actual|predicted|generated|model|llm|ai|bot|chatbot|app|agent|system|rag|assistant"
            f"|provider|candidate|current|observed|recorded|gpt[_\\d]*o?)_?{_ANSWER}{_ANY_END} actual predicted.* "
            "predictions? preds? y_pred generations? generated_text multi_responses responses?_[ab\\d]"
        ),
    ),
    (
        Meaning.RETRIEVED,
        _whole("retriev(?:ed|al)_(?:context|doc|document|chunk|passage).* tools_called tool_calls"),
    ),
    (Meaning.REPLY, _whole("answer responses? outputs? completions? reply results? assistant ai")),
    (
        Meaning.MATERIAL,
        _whole(
            "(?:answer|label)_(?:choices|options) (?:target|source|output|response|answer)_lang(?:uage)? "
            "target_audience (?:output|response)_(?:format|schema) system(?:_prompt|_message|_instructions?)?"
        ),
    ),
    (
        Meaning.TRUTH,
        _anywhere(
            "expected truths? groundtruths? gt gold golden ideal correct desired references? ref targets? tgt "
            "answers? ans solutions? labels? rubrics? criteria assert(?:ions?|s)? chosen preferred canonical "
            "responses? outputs? completions? reply resolution verdict winner y_true qrels"
        ),
    ),
    (
        Meaning.TRUTH,
        _whole(
            f"(?:correct|best|right|true|ideal|reference|target|final|desired){_ANSWER} answerkey "
            "true_.* final_decision (?:key|required)_(?:facts|points) must_(?:not_)?(?:include|contain|mention) "
            "relevant_(?:doc|document|passage|chunk|context|id).* positives? unit_tests is_impossible kto_tag "
            "(?:.*_)?(?:antwort(?:en)?|(?:muster)?losung|reponses?|respuestas?|respostas?|risposta|antwoord"
            "|svar|odpowiedz|ответ)(?:_.*)? (?:erwartet|soll).* .*(?:答案|回答|正解|答え|정답|답변)"
        ),
    ),
    (
        Meaning.CLASS,
        _whole(
            "category categories class intent sentiment emotion summary highlights translation continuation outcome sql"
        ),
    ),
    (Meaning.CONVERSATION, _whole("messages conversations? chat dialog(?:ue)? contents")),
    (
        Meaning.QUESTION,
        _last(
            "questions? query queries prompts? instructions? inputs? problem request inquiry "
            "frage pregunta pergunta domanda vraag fraga pytanie вопрос 问题 問題 質問 질문"
        ),
    ),
    (
        Meaning.QUESTION,
        _whole(
            "q goal turns scenario problem_statement user_?(?:input|query|question|prompt) (?:user|customer)_message "
            "(?:question|query|prompt|input|instruction)_(?:text|stem|body|content|title)"
        ),
    ),
    (
        Meaning.TEXT,
        _whole("text content message body sentence utterance ticket email review tweet user human"),
    ),
    (Meaning.DESCRIPTION, _whole("source_(?:doc|document|passage|page|chunk)s?")),
    (
        Meaning.MATERIAL,
        _last("contexts? passages? paragraphs? documents? docs articles? choices options history images?"),
    ),
    (
        Meaning.MATERIAL,
        _whole(
            "(?:option|choice|ending|sentence|text|sol|ctx|op)_?[a-j\\d] [a-e] ctx endings premise hypothesis story "
            "table schema tools functions tool_choice parallel_tool_calls language lang locale starter_code input_.*"
        ),
    ),
    (
        Meaning.DESCRIPTION,
        _last("notes? comments? remarks? category subcategory")
        + "|"
        + _whole("name title description topic subject domain type source src url task test test_?case team"),
    ),
]
_PATTERNS = [(meaning, re.compile(pattern)) for meaning, pattern in _RULES]
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[^\W\d_])(?=\d)")
# Names are short. Anything longer is prose, and matching it in full would only cost time.
_LONGEST_NAME = 100


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """A name as lower-case words without accents, so `groundTruth` and "Ground-Truth (EN)" are ground_truth."""
    words = _WORD_BREAK.sub(" ", re.sub(r"(?<=\w)\s*\(.*\)\s*\Z", "", name[:_LONGEST_NAME]))
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", words.lower()))
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", bare)))


@lru_cache(maxsize=4096)
def meaning_of(name: str) -> Meaning:
    plain = plain_name(name)
    return next((meaning for meaning, pattern in _PATTERNS if pattern.fullmatch(plain)), Meaning.UNKNOWN)
