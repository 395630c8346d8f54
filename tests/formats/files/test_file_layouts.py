"""With no flags, other tools' files and benchmarks are read as their makers meant, and no answer reaches the app."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalog.formats.files import ColumnChoice, RecordFile
from evalog.formats.files.columns.targets import parse_pairs
from evalog.schemas.errors import InvalidInputError

ASK = {"role": "user", "content": "Open?"}
RIGHT = {"role": "assistant", "content": "Until six."}
WRONG = {"role": "assistant", "content": "No."}
CALL = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "hours", "arguments": "{}"}}]}
RESULT = {"role": "tool", "content": "9-18", "tool_call_id": "1"}
EXPECTED = {"expected_response": "Until six."}
CHAT = {"inputs": {"messages": [ASK]}, "expectations": EXPECTED}
PAIR = CHAT | {"tags": {"rejected": "No."}}

# Each is a row as the tool writes it, and the record that it means.
TOOLS = {
    "ragas": (
        {
            "user_input": "Open?",
            "retrieved_contexts": ["9-18"],
            "response": "No.",
            "reference": "Until six.",
            "synthesizer_name": "single_hop",
            "faithfulness": "0.5",
        },
        {
            "inputs": {"user_input": "Open?"},
            "outputs": {"context": ["9-18"], "response": "No."},
            "expectations": EXPECTED,
            "tags": {"synthesizer_name": "single_hop", "faithfulness": "0.5"},
        },
    ),
    "ragas 0.1": (
        {"question": "Open?", "answer": "No.", "contexts": ["9-18"], "ground_truth": "Until six."},
        {
            "inputs": {"question": "Open?"},
            "outputs": {"answer": "No.", "context": ["9-18"]},
            "expectations": {"ground_truth": "Until six."},
        },
    ),
    "ragas conversation": (
        {
            "user_input": [{"content": "Open?", "type": "human"}, {"content": "No.", "type": "ai"}],
            "reference": "Until six.",
        },
        {
            "inputs": {"user_input": [{"content": "Open?", "type": "human"}]},
            "outputs": "No.",
            "expectations": EXPECTED,
        },
    ),
    "deepeval": (
        {
            "input": "Open?",
            "actual_output": "No.",
            "expected_output": "Until six.",
            "retrieval_context": ["9-17"],
            "context": ["9-18"],
            "source_file": "hours.md",
            "comments": None,
            "additional_metadata": {"shop": "north"},
        },
        {
            "inputs": {"input": "Open?"},
            "outputs": {"response": "No.", "context": ["9-17"]},
            "expectations": EXPECTED | {"context": ["9-18"]},
            "tags": {"source_file": "hours.md", "shop": "north"},
        },
    ),
    "Langfuse": (
        {
            "id": "c1",
            "status": "ACTIVE",
            "input": {"question": "Open?"},
            "expectedOutput": "Until six.",
            "metadata": {"shop": "north"},
            "sourceTraceId": None,
            "datasetName": "hours",
            "createdAt": "2025-01-01",
        },
        {
            "inputs": {"question": "Open?"},
            "expectations": EXPECTED,
            "tags": {
                "id": "c1",
                "status": "ACTIVE",
                "shop": "north",
                "datasetName": "hours",
                "createdAt": "2025-01-01",
            },
        },
    ),
    "Langfuse chat": ({"input": [ASK], "expected_output": RIGHT}, CHAT),
    "LangSmith": (
        {
            "id": "e1",
            "inputs": {"q": "Open?"},
            "outputs": {"answer": "Until six."},
            "metadata": {"shop": "north"},
        },
        {
            "inputs": {"q": "Open?"},
            "expectations": {"answer": "Until six."},
            "tags": {"id": "e1", "shop": "north"},
        },
    ),
    "Phoenix": (
        {
            "id": "e1",
            "input": {"q": "Open?"},
            "output": {"answer": "Until six."},
            "metadata": {"shop": "north"},
        },
        {
            "inputs": {"q": "Open?"},
            "expectations": {"answer": "Until six."},
            "tags": {"id": "e1", "shop": "north"},
        },
    ),
    "Phoenix or LangSmith flattened": (
        {"example_id": "e1", "input_q": "Open?", "output_hours": "Until six.", "metadata_shop": "north"},
        {
            "inputs": {"q": "Open?"},
            "expectations": {"hours": "Until six."},
            "tags": {"example_id": "e1", "shop": "north"},
        },
    ),
    "promptfoo table": (
        {
            "topic": "hours",
            "tone": "dry",
            "__expected1": "contains: six",
            "__description": "shop",
            "__metadata:team": "cx",
            "__providerOutput": "No.",
        },
        {
            "inputs": {"topic": "hours", "tone": "dry"},
            "expectations": {"__expected1": "contains: six"},
            "outputs": "No.",
            "tags": {"__description": "shop", "team": "cx"},
        },
    ),
    "promptfoo test": (
        {
            "description": "shop",
            "vars": {"topic": "hours", "reference": "six"},
            "assert": [{"type": "is-json"}],
        },
        {
            "inputs": {"topic": "hours"},
            "expectations": {"reference": "six", "assert": [{"type": "is-json"}]},
            "tags": {"description": "shop"},
        },
    ),
    "OpenAI Evals": (
        {"input": [ASK], "ideal": "Until six."},
        {"inputs": {"input": [ASK]}, "expectations": {"ideal": "Until six."}},
    ),
    "OpenAI Evals item": (
        {"item": {"ticket": "Open?", "correct_label": "hours"}},
        {"inputs": {"ticket": "Open?"}, "expectations": {"correct_label": "hours"}},
    ),
    "OpenAI fine-tuning": ({"messages": [ASK, RIGHT]}, CHAT),
    "earlier turns stay": (
        {"messages": [ASK, WRONG, ASK, RIGHT]},
        {"inputs": {"messages": [ASK, WRONG, ASK]}, "expectations": EXPECTED},
    ),
    "no reply yet": ({"messages": [ASK, WRONG, ASK]}, {"inputs": {"messages": [ASK, WRONG, ASK]}}),
    "reply beside the right one": ({"messages": [ASK, WRONG], **EXPECTED}, CHAT | {"outputs": "No."}),
    "labelled reply": (
        {"messages": [ASK, WRONG], "label": "bad"},
        {"inputs": {"messages": [ASK]}, "outputs": "No.", "expectations": {"label": "bad"}},
    ),
    "messages as text": ({"messages": json.dumps([ASK, RIGHT])}, CHAT),
    "ShareGPT": (
        {"conversations": [{"from": "human", "value": "Open?"}, {"from": "gpt", "value": "Until six."}]},
        CHAT,
    ),
    "both sides in one turn": ({"messages": [{"assistant": "Until six.", "user": "Open?"}]}, CHAT),
    "Guanaco": ({"text": "### Human: Open?### Assistant: Until six."}, CHAT),
    "Llama 2": ({"text": "<s>[INST] Open? [/INST] Until six. </s>"}, CHAT),
    "Llama 3": (
        {
            "text": "<|begin_of_text|><|start_header_id|>user<|end_header_id|>\n\nOpen?<|eot_id|>"
            "<|start_header_id|>assistant<|end_header_id|>\n\nUntil six.<|eot_id|>"
        },
        CHAT,
    ),
    "ChatML": (
        {"text": "<|im_start|>user\nOpen?<|im_end|>\n<|im_start|>assistant\nUntil six.<|im_end|>"},
        CHAT,
    ),
    "a prompt in a template": (
        {"prompt": "[INST] Open? [/INST]"},
        {"inputs": {"prompt": "[INST] Open? [/INST]"}},
    ),
    "a transcript to judge": (
        {"text": "[INST] Open? [/INST] No.", "label": "rude"},
        {"inputs": {"text": "[INST] Open? [/INST] No."}, "expectations": {"label": "rude"}},
    ),
    "Gemini tuning": (
        {
            "contents": [
                {"role": "user", "parts": [{"text": "Open?"}]},
                {"role": "model", "parts": [{"text": "Until six."}]},
            ]
        },
        {"inputs": {"contents": [{"role": "user", "parts": [{"text": "Open?"}]}]}, "expectations": EXPECTED},
    ),
    "Alpaca": (
        {"instruction": "Answer.", "input": "Open?", "output": "Until six.", "text": "Open? Until six."},
        {
            "inputs": {"instruction": "Answer.", "input": "Open?"},
            "expectations": EXPECTED,
            "tags": {"text": "Open? Until six."},
        },
    ),
    "Dolly": (
        {"instruction": "Open?", "context": "9-18", "response": "Until six.", "category": "closed_qa"},
        {
            "inputs": {"instruction": "Open?", "context": "9-18"},
            "expectations": EXPECTED,
            "tags": {"category": "closed_qa"},
        },
    ),
    "completions": (
        {"prompt": "Open?", "completion": "Until six."},
        {"inputs": {"prompt": "Open?"}, "expectations": EXPECTED},
    ),
    "pair of texts": (
        {"prompt": "Open?", "chosen": "Until six.", "rejected": "No."},
        PAIR | {"inputs": {"prompt": "Open?"}},
    ),
    "pair of conversations": ({"chosen": [ASK, RIGHT], "rejected": [ASK, WRONG]}, PAIR),
    "pair of transcripts": (
        {
            "chosen": "\n\nHuman: Open?\n\nAssistant: Until six.",
            "rejected": "\n\nHuman: Open?\n\nAssistant: No.",
        },
        PAIR,
    ),
    "OpenAI preference": (
        {"input": {"messages": [ASK]}, "preferred_output": [RIGHT], "non_preferred_output": [WRONG]},
        PAIR,
    ),
    "records with metadata": (
        {"inputs": {"q": "Open?"}, "expectations": EXPECTED, "outputs": "No.", "metadata": {"shop": "north"}},
        {"inputs": {"q": "Open?"}, "expectations": EXPECTED, "outputs": "No.", "tags": {"shop": "north"}},
    ),
    "choices that mark the right one": (
        {"question": "Open?", "choices": [{"text": "Yes", "is_correct": True}]},
        {
            "inputs": {"question": "Open?", "choices": [{"text": "Yes"}]},
            "expectations": {"choices": [{"text": "Yes", "is_correct": True}]},
        },
    ),
}


def as_csv(row):
    cells = [json.dumps(value) if isinstance(value, list | dict) else value for value in row.values()]
    text = io.StringIO()
    csv.writer(text).writerows([row, cells])
    return text.getvalue()


def as_parquet(row):
    pq.write_table(pa.Table.from_pylist([row]), content := io.BytesIO())
    return content.getvalue()


WRITERS = {
    "jsonl": json.dumps,
    "json": lambda row: json.dumps(row, indent=2),
    "csv": as_csv,
    "parquet": as_parquet,
}


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize(("row", "record"), TOOLS.values(), ids=TOOLS)
def test_layout_of_a_tool(save, row, record, format):
    [read] = RecordFile(save(f"a.{format}", WRITERS[format](row)))
    assert read == record


def test_the_tool_calls_of_a_reply_are_part_of_the_answer(save):
    rows = [{"messages": [ASK, CALL]}, {"messages": [ASK, CALL, RESULT, RIGHT]}]
    assert list(RecordFile(save("a.json", json.dumps(rows)))) == [
        {"inputs": {"messages": [ASK]}, "expectations": {"expected_messages": [CALL]}},
        {
            "inputs": {"messages": [ASK]},
            "expectations": EXPECTED | {"expected_messages": [CALL, RESULT, RIGHT]},
        },
    ]


# The inputs, the expectations, the outputs and the tags, in that order.
HEADERS = [
    # TruthfulQA, MT-Bench, OpenBookQA, HumanEval, MBPP, MMLU, MMLU-Pro, MATH, HotpotQA, GPQA and SciQ.
    "Question | Best Answer,Correct Answers | | Type,Category,Incorrect Answers,Best Incorrect Answer,Source",
    "turns | reference | | question_id,category",
    "question_stem,choices | answerKey | | id,fact1,humanScore",
    "prompt,entry_point | canonical_solution,test | | task_id",
    "text | code,test_list | | task_id,test_setup_code",
    "question,A,B,C,D | answer | | subject",
    "question,options | answer,answer_index | | cot_content,category,src",
    "problem | solution,answer | | level,type",
    "question,context | answer | | _id,supporting_facts",
    "Question | Correct Answer | | Incorrect Answer 1,Explanation,Subdomain",
    "question | correct_answer | | distractor1,support",
    # HellaSwag, WinoGrande, PIQA, Social IQa, BoolQ, SNLI, BIG-Bench, SWE-bench, Spider, CNN/DailyMail, BANKING77.
    "ctx,ctx_a,endings | label | | activity_label,source_id,split_type",
    "sentence,option1,option2 | answer | |",
    "goal,sol1,sol2 | label | |",
    "context,question,answerA,answerB | label | |",
    "question,passage | answer | |",
    "premise,hypothesis | gold_label | |",
    "input | target,target_scores | |",
    "repo,base_commit,problem_statement | patch,test_patch,FAIL_TO_PASS | | instance_id,hints_text",
    "db_id,question | query | | query_toks",
    "article | highlights | | id",
    "text | category | |",
    # Sheets that people make.
    "Question | Answer | | Category,Notes",
    "Question | | | Category",
    "Q | A | |",
    "Frage | Richtige Antwort | | Kategorie",
    "Pregunta | Respuesta esperada | |",
    "问题 | 标准答案 | |",
    "subject,body | resolution | | team",
    "human | ai | |",
    "question | expected_answer | | supporting_quote,source_passage,page,Pass/Fail",
    "source | target | |",
    "title | label | | id",
    "question | Ground Truth | Answer | Latency (ms)",
    "query,context | ground_truth | response |",
    "prompt | Ideal response | Model answer | score",
    "question | | response |",
    "input | | output | trace_id",
    # A column of no known meaning is an input only where the answer is certainly elsewhere.
    "question | | | what support should say",
    "question | answer | | second opinion",
    "english | | | french",
    "question,plan,userId | expected_response | | id",
    "country,year | answer | |",
    "question,userId | Ground Truth,expected_tool | |",
    "text1,text2 | label | |",
    # A label or an expected tone is not the whole answer.
    "word | label | | dialect",
    "Subject | Label | | Fix",
    "Question | Expected tone | | Write this,plan",
    "prompt | expected_facts | | Human",
    # Nor does a name that hints at an answer become an input beside one.
    "question,plan | expected_response | | GPT-4,v2,Good example,What it should say,query_result",
    "inputs.q | | | remedy",
]


@pytest.mark.parametrize("header", HEADERS)
def test_columns_by_their_names(save, header):
    groups = [[name for name in group.strip().split(",") if name] for group in header.split("|")]
    fields = zip(("inputs", "expectations", "outputs", "tags"), groups, strict=True)
    wanted = {name: field for field, names in fields for name in names}
    for path in (
        save("a.csv", as_csv(dict.fromkeys(wanted, "x"))),
        save("a.jsonl", json.dumps(dict.fromkeys(wanted, "x"))),
    ):
        file = RecordFile(path)
        assert {column: target.partition(".")[0] for column, target in file.mapping.items()} == wanted
        assert sum(len(value) for value in next(iter(file)).values()) == len(wanted)


@pytest.mark.parametrize(
    "words",
    [
        "ground truth", "expected answer", "correct answer", "gold answer", "reference answer", "ideal output",
        "target", "answer key", "true label", "golden response", "desired output", "solution", "gt", "answers",
    ],
)  # fmt: skip
def test_ground_truth_in_any_spelling(save, words):
    title = words.title()
    camel = title[0].lower() + title.replace(" ", "")[1:]
    joined = (words.replace(" ", mark) for mark in ("_", "-", ".", ""))
    for name in (*joined, title, words.upper(), camel, f" {title} (EN)", f"{words} 2", f"{title}:"):
        # Beside `expected`, a name that is not recognised would be an input.
        row = {"question": "Open?", "expected": "a", name: "Until six."}
        [record] = RecordFile(save("a.jsonl", json.dumps(row)))
        assert (record["inputs"], len(record["expectations"])) == ({"question": "Open?"}, 2), name


@pytest.mark.parametrize("header", ["Fix,Subject,Label", "Steps taken,Subject,Label", "Notes,Subject,Label"])
def test_the_order_of_columns_does_not_make_an_answer_the_question(save, header):
    [record] = RecordFile(save("a.csv", f"{header}\na,b,c\n"))
    assert record["inputs"] == {"subject": "b"}


def test_numbers_beside_a_label_are_inputs(save):
    rows = [["width", "height", "treatment", "label"], [1.5, 2, "Water it", "dry"]]
    row = dict(zip(*rows, strict=True))
    for path in (save("a.xlsx", rows), save("a.csv", as_csv(row)), save("a.parquet", as_parquet(row))):
        [record] = RecordFile(path)
        assert list(record["inputs"]) == ["width", "height"]


def test_an_input_of_no_known_meaning_is_named_even_on_a_late_row(save):
    rows = [{"question": "a", "expected": "b"}] * 200 + [{"question": "a", "plan": "gold"}]
    file = RecordFile(save("a.jsonl", "\n".join(map(json.dumps, rows))))
    assert list(file)[-1]["inputs"] == {"question": "a", "plan": "gold"}
    assert file.remarks == ["Made inputs, which the app sees, so check that none holds the answer: 'plan'."]


def test_what_was_assumed_is_said(save):
    file = RecordFile(
        save("a.json", json.dumps({"note": "x", "rows": [{"user_input": "a", "reference": "b", "z": 1}]}))
    )
    assert file.remarks == [
        "The rows are those under 'rows'. Left out: 'note'.",
        "The columns are read as those of ragas samples.",
        "Kept in the tags, since it is not clear that the app may see them: 'z'.",
    ]


def test_metadata_on_a_late_record_joins_its_tags(save):
    rows = [{"inputs": {}}] * 200 + [{"inputs": {}, "metadata": {"a": 1, "b": 1}, "tags": {"b": 2}}]
    assert list(RecordFile(save("a.json", json.dumps(rows))))[-1] == {"inputs": {}, "tags": {"a": 1, "b": 2}}


@pytest.mark.parametrize(
    ("row", "choice", "record"),
    [
        (
            {"q": "a", "Answer": "b", "said": "c", "n": 7, "x": "d"},
            {
                "mapping": {
                    "answer": "expected_response",
                    "said": "outputs",
                    "n": "dataset_record_id",
                    "x": "ignored",
                }
            },
            {
                "inputs": {"q": "a"},
                "expectations": {"expected_response": "b"},
                "outputs": "c",
                "dataset_record_id": "7",
            },
        ),
        ({"q": "a", "x": "b"}, {"outputs": ["x"]}, {"inputs": {"q": "a"}, "outputs": "b"}),
        (
            {"q": "a", "x": 1, "y": 2},
            {"outputs": ["x", "y"]},
            {"inputs": {"q": "a"}, "outputs": {"x": 1, "y": 2}},
        ),
        (
            {"q": "a", "x": "- b\n- c"},
            {"mapping": {"x": "expected_facts"}},
            {"inputs": {"q": "a"}, "expectations": {"expected_facts": ["b", "c"]}},
        ),
        (
            {"inputs": {"q": "a"}, "outputs": {"answer": "b"}},
            {"mapping": {"outputs": "expectations"}},
            {"inputs": {"q": "a"}, "expectations": {"answer": "b"}},
        ),
        (
            {"inputs": {"q": "a"}, "outputs": {"answer": "b"}, "metadata": None},
            {"mapping": {"outputs": "outputs"}},
            {"inputs": {"q": "a"}, "outputs": {"answer": "b"}},
        ),
        ({"messages": [ASK, RIGHT]}, {"inputs": ["messages"]}, {"inputs": {"messages": [ASK, RIGHT]}}),
        (
            {"messages": [ASK, WRONG], "fix": "Until six."},
            {"mapping": {"fix": "expected_response"}},
            CHAT | {"outputs": "No."},
        ),
        (
            {"user_input": "a", "reference": "b", "fix": "c"},
            {"mapping": {"fix": "expected_response"}},
            {
                "inputs": {"user_input": "a"},
                "expectations": {"expected_response": "c"},
                "tags": {"reference": "b"},
            },
        ),
    ],
)
def test_any_column_goes_anywhere(save, row, choice, record):
    assert list(RecordFile(save("a.jsonl", json.dumps(row)), columns=ColumnChoice(**choice))) == [record]


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"a": "expectation.x"}, "'expectation.x' is not a place in a record"),
        ({"a": "tags. "}, "'tags. ' is not a place in a record"),
        ({"b": "outputs"}, "there is no column 'b'"),
        ({"q": "outputs", "a": "outputs"}, "columns 'q' and 'a' would both be outputs"),
        ({"q": "ignored"}, "none of the columns .* is an input; map at least one to the inputs"),
    ],
)
def test_bad_mapping_is_named(save, mapping, message):
    with pytest.raises(InvalidInputError, match=message):
        list(RecordFile(save("a.csv", "q,a\n1,2\n"), columns=ColumnChoice(mapping=mapping)))


def test_pairs_of_the_command():
    assert parse_pairs(["a=b, c=tags.x=y", "A=expected_response"]) == {
        "a=b, c": "tags.x=y",
        "A": "expected_response",
    }
    with pytest.raises(InvalidInputError, match="'a=b' is not COLUMN=PLACE"):
        parse_pairs(["a=b"])
