import json
import random
import time
from datetime import UTC, datetime

import msgspec
import pytest

from evalog.formats.redaction.redactor import Redactor
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.traces import Assessment
from tests.formats.traces.span_builders import TRACE_ID, chat, event, log, span, trace_of

redact = Redactor().value

SENSITIVE = {
    "[EMAIL]": ["ann@example.com", "o'neil+a.b@mail.example.co.uk", "jürgen@müller.de", "ann%40example.com"],
    "[PHONE]": [
        *("+1 415 555 0132", "+14155550132", "+1-555-010-0199", "+44 (0)20 7946 0958", "+41 44 668 18 00"),
        *("(415) 555-0132", "415-555-0132", "415.555.0132", "1-800-555-0199", "555-123-4567"),
        *(
            "020 7946 0958",
            "06 12 34 56 78",
            "06.12.34.56.78",
            "030/12345678",
            "0049 30 12345678",
            "+91 98765 43210",
        ),
    ],
    "[CARD]": [
        *("4111 1111 1111 1111", "4111-1111-1111-1111", "5555555555554444", "3782 822463 10005"),
        *("378282246310005", "6011111111111117"),
    ],
    "[BANK_ACCOUNT]": ["DE89 3704 0044 0532 0130 00", "GB82WEST12345698765432", "ch93 0076 2011 6238 5295 7"],
    "[IP_ADDRESS]": ["203.0.113.7", "192.168.100.200", "2001:db8::8a2e:370:7334"],
    "[NATIONAL_ID]": ["078-05-1120", "AB 12 34 56 C", "12345678Z", "390.533.447-05", "RCCMNL83S18D969H"],
    "[ADDRESS]": ["221B Baker Street", "Hauptstraße 12", "12 rue de la Paix", "Calle Mayor 5", "PO Box 1234"],
    "[NAME]": ["Maria Garcia", "Priya K. Sharma", "Siobhan O'Connor", "Jan van Dijk"],
    # Put together here, so that secret scanners do not take them for real ones.
    "[API_KEY]": [
        *(
            prefix + "a1B2c3D4" * 4
            for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "ghp_", "xoxb-", "AIza")
        ),
        "AKIA" + "IOSFODNN7EXAMPLE",
        "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0.c2lnbmF0dXJl",
        "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIB+/a=\n-----END RSA PRIVATE KEY-----",
    ],
}
CASES = [(text, placeholder) for placeholder, texts in SENSITIVE.items() for text in texts]
HARMLESS = [
    *("ORD-5555555555554444", "+49 702 845.78", "02.06.27 23.39.36", "21:08 2025-03-31"),
    *(
        "order 1234567890",
        "order #415-555-0132",
        "ORD-2024-001234",
        "112-1234567-1234567",
        "4111111111111112",
    ),
    *("order number 4111111111111111", "1Z999AA10123456784", "SKU 020-7946-0958", "ISBN 978-3-16-148410-0"),
    *("2024-01-02", "02.01.2024 10:30", "01/02/2024 11", "2024-01-02T10:00:00+02:00", "call on 2024-01-02"),
    *("$1,234,567.89", "+1234567.89", "1 299.00 EUR", "0.4111111111111111", "100 200 300 400"),
    *(
        "1.2.3+20240101",
        "v10.15.7",
        "react@18.2.0",
        "logo@2x.png",
        "127.0.0.1",
        "gpt-4o-mini-2024-07-18",
    ),
    *("550e8400-e29b-41d4-a716-446655440000", "41111111-1111-1111-1111-111111111111"),
    *(
        "1700000000",
        "1700000000004",
        "1798869152763922250",
        "4bf92f3577b34da6a3ce929d0e0e4736",
        "00f067aa0ba902b7",
    ),
    *("sk-learn-compatible-models", "task-1234567890abcdef", "max_tokens=4096", "the password is required"),
    *("the bearer of bad news", "api_key=os.environ", "meet\n  at 10:30", "checking 1234567"),
]


@pytest.mark.parametrize(("text", "placeholder"), CASES)
def test_found_in_prose_keys_and_escaped_json(text, placeholder):
    def shapes(secret):
        once = json.dumps({"a": [f"Zürich\n{secret}\n"], secret: 1})
        twice = json.dumps({"arguments": once})
        return [
            f"Use {secret}, please.",
            f"请用{secret}谢谢",
            {secret: [secret]},
            once,
            twice,
            "cut: " + twice[:-3],
        ]

    def decoded(value):
        return json.dumps(value).replace(" ", "").replace("\\", "").replace("u00fc", "ü")

    assert list(map(decoded, redact(shapes(text)))) == list(map(decoded, shapes(placeholder)))
    assert json.loads(json.loads(redact(shapes(text)[4]))["arguments"]) == json.loads(shapes(placeholder)[3])


@pytest.mark.parametrize("text", HARMLESS)
def test_left_alone(text):
    values = [text, f"See {text} now", json.dumps({"text": text}), {"content": text}]
    assert redact(values) == values


@pytest.mark.parametrize(
    ("value", "redacted"),
    [
        ("call me at 4155550132.", "call me at [PHONE]."),
        ("+1 415 555 0132 24 hours a day", "[PHONE] 24 hours a day"),
        ("2024 4111 1111 1111 1111 123", "2024 [CARD] 123"),
        ("BE68 5390 0754 7034 from May", "[BANK_ACCOUNT] from May"),
        (
            "account number: 12345678, routing 021000021",
            "account number: [BANK_ACCOUNT], routing [BANK_ACCOUNT]",
        ),
        ("Authorization: Bearer abc123.def456", "Authorization: Bearer [API_KEY]"),
        ("https://x.test/?api_key=9f8e7d6c5b&q=1", "https://x.test/?api_key=[API_KEY]&q=1"),
        ("postgres://app:pw@db/main", "postgres://app:[API_KEY]@db/main"),
        (r'{"to": "ann\u0040example.com"}', '{"to": "[EMAIL]"}'),
        ('{"a": "ann@example.com", "a": 1}', '{"a": "[EMAIL]", "a": 1}'),
        ('{"n": 4111111111111111, "price": 1.50}', '{"n": "[CARD]", "price": 1.50}'),
        ({"phone": 4155550132, "order_id": 4155550132}, {"phone": "[PHONE]", "order_id": 4155550132}),
        ({"password": "letmein", "max_tokens": 100000}, {"password": "[API_KEY]", "max_tokens": 100000}),
        ({"token": "a1b2" * 16}, {"token": "[API_KEY]"}),
        ({"ann@example.com": 1, "bob@example.com": 2}, {"[EMAIL]": 1, "[EMAIL]#2": 2}),
    ],
)
def test_context_decides(value, redacted):
    assert redact(value) == redacted


@pytest.mark.parametrize(
    "stack",
    [
        'Traceback (most recent call last):\n  File "/srv/app.py", line 3, in main\n    run()',
        "\n    at run (/srv/app.js:3:9)\n    at async Promise.all (/srv/app.js:1:1)",
        "\n\tat srv.App.run(App.java:3)\n\t... 12 more",
        "goroutine 1 [running]:\nmain.run()\n\t/srv/app.go:3 +0x1d",
    ],
)
def test_stack_traces_are_removed_from_text(stack):
    assert redact(f"boom {stack}\nValueError: x") == "boom [STACK_TRACE]\nValueError: x"
    assert "srv" not in redact(json.dumps({"error": stack}))


def test_a_trace_is_redacted_everywhere_and_the_original_is_kept():
    mail = "ann@example.com"
    stack = 'Traceback (most recent call last):\n  File "/srv/app.py", line 3, in main'
    root = span(
        1,
        attributes=chat(mail, mail) | {"user.id": mail, "session.id": mail},
        name=mail,
        status_code=2,
        status_message=f"{mail}\n{stack}",
        trace_state=mail,
        events=[event("exception", {"exception.message": mail, "exception.stacktrace": "/srv/app.py"})],
        links=[
            {
                "trace_id": TRACE_ID,
                "span_id": "4111111111111111",
                "trace_state": "",
                "attributes": {"a": mail},
            }
        ],
        resource={"owner": mail},
        scope={"name": mail},
    )
    tool = span(2, 1, {"openinference.span.kind": "TOOL", "input.value": mail, "output.value": mail})
    found = span(
        3, 1, {"gen_ai.retrieval.documents": [{"id": mail, "content": mail, "metadata": {"by": mail}}]}
    )
    trace = trace_of(root, tool, found, logs=[log(1, "note", mail, {"a": mail})])
    trace.assessments = [
        Assessment("a", TRACE_ID, "feedback", "n", [mail], datetime.now(UTC), mail, True, mail)
    ]
    before = msgspec.json.encode(trace)

    copy = Redactor().trace(trace)

    kept = msgspec.json.encode(copy).decode()
    assert mail not in kept and "/srv" not in kept
    assert (copy.redacted, copy.question, copy.error_message) == (True, "[EMAIL]", "[EMAIL]\n[STACK_TRACE]")
    assert copy.spans[0].links[0]["span_id"] == "4111111111111111"
    assert Redactor().trace(copy) == copy
    assert msgspec.json.encode(trace) == before


def test_own_patterns():
    redactor = Redactor([r"EMP-\d+", "[A-Z]{5,}", "Zürich"])
    value = ["é EMP-12 SECRET ann@example.com", json.dumps({"city": "Zürich"})]
    redacted = ["é [REDACTED] [REDACTED] [EMAIL]", '{"city": "[REDACTED]"}']
    assert redactor.value(value) == redactor.value(redacted) == redacted


@pytest.mark.parametrize("pattern", ["(", r"(a)\1", "(?<=a)b", "a*", "\ud83d"], ids=ascii)
def test_a_bad_pattern_is_refused(pattern):
    with pytest.raises(InvalidInputError, match="redaction pattern"):
        Redactor([pattern])


def test_redacting_twice_changes_nothing_and_json_stays_json():
    chance = random.Random(3)
    pieces = (
        [text for text, _ in CASES]
        + HARMLESS
        + ['"', "\\", "\n", " ", " ", "@", "phone ", "token=", "[", "7"] * 8
    )
    redactor = Redactor([r"ORD-\d+"])
    for _ in range(1000):
        text = "".join(chance.choices(pieces, k=5))
        once = redactor.value([text, json.dumps({"a": text})])
        assert redactor.value(once) == once
        assert json.loads(once[1]) == {"a": once[0]}


@pytest.mark.parametrize(
    "unit",
    [
        *(
            "a",
            "a@",
            "a.",
            "@a.",
            "1",
            "1 ",
            "4111 ",
            "+1 ",
            "+41 44 ",
            "020 ",
            "DE89 ",
            "\\",
            '"',
            '\\"',
            "[",
            "sk-",
        ),
        *(
            "eyJaaaaaaaa",
            "token=",
            "://a:",
            "\n at ",
            'File "',
            "-----BEGIN PRIVATE KEY-----",
            "phone 1",
            "a'",
        ),
        *(
            "Ann ",
            "Mary Smith ",
            "I am ",
            "my name is Ann ",
            "1 Aa ",
            "1 Aa St, ",
            "Via A ",
            "1.",
            "a:",
            "1a2b:",
        ),
        *("password: ", "password=a(", "password for ", "password: '", "ssn 1", "Apt. 12 ", "a" * 70 + "A/ "),
        *(),
    ],
)
@pytest.mark.slow
def test_hostile_text_takes_linear_time(unit):
    # The tail makes every detector look at the whole text.
    text = unit * (60_000 // len(unit)) + " " + " ".join(text for text, _ in CASES) + ' token=a ", line 1'
    started = time.process_time()
    assert "ann@example.com" not in redact(text)
    assert time.process_time() - started < 2


@pytest.mark.parametrize("pattern", ["(a+)+$", "a*b|a"])
def test_a_slow_pattern_cannot_hang(pattern):
    started = time.process_time()
    assert Redactor([pattern]).value("a" * 300_000 + "!").endswith(("!", "[REDACTED]"))
    assert time.process_time() - started < 5
