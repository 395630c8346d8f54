"""Each kind of personal data in its sentence, and the code and prose that only look like it."""

import base64
import json
import random

import pytest

from evalog.formats.redaction.redactor import Redactor
from tests.formats.traces.span_builders import chat, span, trace_of

redact = Redactor().value

# What must go is between « and ».
MARKED = {
    "[API_KEY]": [
        *("password: «p@ss(w0rd)x9»", "password: «Tr0ub4dor&3xyz»", "password=«correct-horse-battery»"),
        *("password: «Sunshine!»", "DB_PASSWORD=«SUPERSECRET»", "my password is «hunter2», and it fails"),
        *(
            "Password: «sunshine»\nUser: 7",
            "passphrase: «purple monkey dishwasher»",
            'password = "«two words»"',
        ),
        *("the password for the portal is «Winter2024!»", "pwd=«s3cret»;Database=shop", "my PIN is «4821»"),
        *("**Password:** «Tiger99!»", "my password's «Tiger99»", "password: «Summer_Pass»"),
        *("?password=«abc123»&next=1", "I changed my password to «Blue$ky99».", "my password is «swordfish»"),
        *("<password>«two words»</password>", "Password:\n«hunter2!»", "Your password?\nUser: «hunter2!»"),
        *(
            "«hunter2!» is my password",
            "| password | «hunter22» |",
            "senha: «abc12345»",
            "password: «ab;cd=ef»",
        ),
        *("password: «john.smith»", "password: «Summer(2024)»", "my password is «dragon» and it fails"),
        *("postgres://app:«s3cr3t»@db.example.com/shop", "secret: «mySecret2»"),
    ],
    "[CARD]": [
        *("cvv «123»", "CVC: «4321»", "the security code is «987».", "my card «676212345679» was declined"),
        "«4111 1111 1111 1111 12/29 123»",
        *("«213112345678904»", "card number: «4111 1111 1111 1112»"),
        *("<cvv>«123»</cvv>", "**CVV:** «123»", "«123» is the cvv", "CVV?\nUser: «123»"),
        "the 3 digits on the back are «123»",
    ],
    "[PHONE]": [
        *(
            "«4155550132» is my cell",
            "nobody answers on «612 345 678»",
            "Home: «55 12 34 56»",
            "«(11) 5555-0132»",
        ),
        *("«555-0132» (mobile)", "«+1-415-555-0132x12»", "send the text to «07700900123»"),
        *("Try «51 516 33 75» later", "«699 956 915» keeps calling", "**Contact:** «14 9975-8132»"),
        *("get back to me on «374 780 163»", "Ph: «358 0594»", "Shop\nM: «5403926876»"),
        *("whatsapp «020 7946 0958 x377»", "| Phone | «4155550132» |"),
    ],
    "[NATIONAL_ID]": [
        *("my SSN is «078051120»", "passport number: «X1234567»", "my driver's license is «D123-4567-8901»."),
        *("PESEL «44051401359»", "**SSN:** «078051120»", "My ID number is «497238019»"),
    ],
    "[IP_ADDRESS]": [
        "my IP is «8.8.4.4»",
        "blocked «198.51.100.23»:443",
        "from «fe80::1ff:fe23:4567:890a».",
        "from «27b:97bd:2bfb:6d10:37d:84a7:1248:1808»",
    ],
    "[ADDRESS]": [
        "Ship it to «1600 Maple Ave, Apt 4B, Springfield, IL 62704». Thanks",
        "«10 Downing Street\nLondon SW1A 2AA»\n\nThanks for your help",
        *("I live at «42 wallaby road» now", "Ich wohne in der «Lindenallee 7, 10115 Berlin»"),
        *("my address is «Keizershof 18»", "postcode «EC1A 1BB»", "at «5 Oak Lane», I think"),
        *("come to «4939 Kowalski Ridge» on Friday", "outside «Flat 7, Low Weald, Conorport, B45 0FU» again"),
        *("Adresse : «Zielona 57, Rybnik»", "«Via Roma 5, 86040 Rotello (CB)»\n\nVAT included"),
    ],
    "[NAME]": [
        *("My name is «Xiadani Tecuanhuey».", "my name is «john smith» and i need help", "Hi, I'm «Priya»."),
        *("Dear Mr. «Okonkwo»,", "Regards,\n«Tomasz»", "my wife «Helen» ordered it", "«Sarah» said so"),
        *("Cardholder name: «J. Smith»", "transfer $50 to «Kevin»"),
        *("refund «john smith» today", "for «Laura Rothschild»", "add «Radoslava Kuznetsova» too"),
        *("Customer(first_name='«Bo»')", "I am «Mark». Mark it as paid, and mark the date."),
        "«Ingrid Halvorsen» left. Has «Halvorsen» paid?",
        *("Name: «Toshimi Arata»", "Cardholder: «ARNE LARSSON»", "Write a card for «Vincent», who turns 40"),
    ],
}


@pytest.mark.parametrize(
    ("text", "placeholder"), [(text, kind) for kind, texts in MARKED.items() for text in texts]
)
def test_removed_whole(text, placeholder):
    pieces = text.replace("»", "«").split("«")
    assert redact("".join(pieces)) == placeholder.join(pieces[::2])


@pytest.mark.parametrize(
    "text",
    [
        *(
            "x = a@b.transpose()",
            "y = x@self.weight",
            "h = q@k.mT",
            "+@app.route('/')",
            "x[1000::2]",
            "Face::add",
        ),
        *(
            "git clone git@github.com:org/repo.git",
            "ssh://git@example.com/a.git",
            "scp f me@example.com:/srv",
        ),
        *("version 1.2.3.4", "pkg==40.2.0.1", "Chrome/120.0.6099.109", "we run 4.8.1.2", "bind 0.0.0.0"),
        *(
            "password = getpass()",
            'password = os.environ["PW"]',
            "connect(password=password)",
            "password: str",
        ),
        *(
            "login(user, password=args.password)",
            'input("Password: ")',
            "password: ${DB_PASSWORD}",
            "PWD=/srv/app",
        ),
        *(
            "login(user='', passwd='', acct='')",
            'type = hide ? "password" : "text"',
            "db://{user}:{password}@host",
        ),
        *("api_key=settings.OPENAI_KEY", "token = tokenizer.encode(x)", "allow 172.16.40.0/24"),
        *("out = weights@inputs.values", "A@B.sum", "Chapter 3 The Way Home"),
        *(
            "$password = $_POST['password'];",
            "password: &str,",
            "password = password2",
            'password: []byte("")',
        ),
        *("token: TSESTree.Token", "secret_key = s3_connection", "Token: '#dcdccc'", "if cvv > 100:"),
        *("<label for=password>Password</label>", "password: form.field,", "the linker's name lookup"),
        *("Emit MachineInstrs here", "the Monte Carlo method", "a week in Florence", "[12 45 67 89]"),
        *("the population is 374 780 163", "Top 10 Python Paths", "Address: see the form on page 2"),
        *("seeds = [9408946347443669104, 3278256261030523334]", "Part 2: Basic DataFrame use"),
        *("the grace period and max tokens", "Open Crystal Reports"),
        *("first_name: str", "first_name=value", 'print("Hello, Alice")', "if password == other:"),
        *(
            "my password is wrong",
            "my password is not working",
            "Forgot password: click here",
            "password reset",
        ),
        *("Paris is a city in France", "Flights from San Francisco to Hong Kong", "I'm German", "Hi Claude"),
        *("Does Apple Pay work with American Express?", "May I pay in June?", "My name is spelled wrong"),
        *(
            "Send it to Room 12",
            "a 2019 Peugeot 308",
            "it is 5 minutes down the road",
            "Top 10 Python Tips 2024",
        ),
        *("the number of users is 1 200 000", "call between 1000-2000 times", "message id 1700000000123"),
    ],
)
def test_left_alone(text):
    values = [text, {"text": text}, json.dumps({"message": text})]
    assert redact(values) == values


@pytest.mark.parametrize(
    ("value", "redacted"),
    [
        ({"cvv": 123, "pin": "0042", "count": 123}, {"cvv": "[CARD]", "pin": "[API_KEY]", "count": 123}),
        (
            {"password2": "x", "password": {"type": "string"}},
            {"password2": "[API_KEY]", "password": {"type": "string"}},
        ),
        ({"ssn": 178051120, "password": 1234}, {"ssn": "[NATIONAL_ID]", "password": "[API_KEY]"}),
        (
            {"lastName": "quillfeather", "model_name": "Sonnet"},
            {"lastName": "[NAME]", "model_name": "Sonnet"},
        ),
        (
            {"note": "for Zorbu", "customer": {"name": "Zorbu"}, "tool": {"name": "search"}},
            {"note": "for [NAME]", "customer": {"name": "[NAME]"}, "tool": {"name": "search"}},
        ),
        ({"user": {"name": "admin"}, "role": "admin"}, {"user": {"name": "admin"}, "role": "admin"}),
        ({"full_name": "王小明", "q": "我是王小明"}, {"full_name": "[NAME]", "q": "我是[NAME]"}),
        (
            {"shipping_address": "Kamperfoelie 3, Ede", "server.address": "api.example.com"},
            {"shipping_address": "[ADDRESS]", "server.address": "api.example.com"},
        ),
    ],
)
def test_a_key_says_what_its_value_is(value, redacted):
    assert redact(value) == json.loads(redact(json.dumps(value))) == redacted


@pytest.mark.parametrize(
    "user",
    [
        {"user.full_name": "Rosa Keller"},
        {"user.email": "rosa.keller@example.com"},
        {"user.id": "rosa.keller"},
    ],
    ids=str,
)
def test_the_users_name_is_removed_everywhere_in_that_trace_alone(user):
    said = chat("is the parcel for keller or rosa ready?", "It is for ROSA KELLER. See docs/keller.md")
    redactor = Redactor()
    copy = redactor.trace(trace := trace_of(span(1, attributes=said), span(2, 1, user)))
    assert copy.question == "is the parcel for [NAME] or [NAME] ready?"
    assert copy.answer == "It is for [NAME]. See docs/keller.md"
    assert redactor.trace(copy) == copy
    assert redactor.knowing(trace).value("ok, Keller") == "ok, [NAME]"
    assert redactor.value("ok, Keller") == "ok, Keller"


def test_base64_never_changes_and_the_text_around_it_is_redacted():
    chance, redactor = random.Random(5), Redactor(["[A-Z]{6}"])
    lookalikes = ["/AIza" + "a1B2" * 5, "+dapi" + "0f" * 8, "/4111111111111111/", "+14155550132/", "/Maria/"]
    for _ in range(100):
        data = base64.b64encode(chance.randbytes(chance.choice([150, 3000]))).decode()
        at = chance.randrange(1, len(data) - 4)
        image = f"data:image/png;base64,{data[:at]}{chance.choice(lookalikes)}{data[at:]}"
        value = {
            "first_name": "Maria",
            "image": image,
            "text": json.dumps(f"a@example.com {image} b@example.com"),
        }
        assert redactor.value(value) == value | {
            "first_name": "[NAME]",
            "text": json.dumps(f"[EMAIL] {image} [EMAIL]"),
        }


def test_a_secret_that_is_base64_goes_whole():
    data = base64.b64encode(random.Random(1).randbytes(900)).decode()
    key = "-----BEGIN " + f"PRIVATE KEY-----\n{data}\n-----END PRIVATE KEY-----"
    assert redact([f"Bearer {data} ok", f"{key} ok"]) == ["Bearer [API_KEY] ok", "[API_KEY] ok"]
