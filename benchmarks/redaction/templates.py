"""Makes labelled texts by filling templates with Faker's values for several countries.

A template is one line, in which `{phone}` is a slot and `\\n` is a line break.
"""

import random
import string

from faker import Faker

LOCALES = "en_US en_US en_US en_GB en_GB en_CA en_AU en_IN de_DE fr_FR es_ES it_IT nl_NL pt_BR pl_PL sv_SE"
_BRITISH = Faker("en_GB")


def card(fake):
    number, gap = fake.credit_card_number(), fake.random_element(["", "", " ", "-"])
    return gap.join(number[start : start + 4] for start in range(0, len(number), 4))


def iban(fake):
    # India has no IBANs, though Faker makes some.
    number, gap = (_BRITISH if "en_IN" in fake.locales else fake).iban(), fake.random_element(["", " "])
    return gap.join(number[start : start + 4] for start in range(0, len(number), 4))


def name(fake):
    return f"{fake.first_name()} {fake.last_name()}"


# Each slot's label, and how its value is made.
SLOTS = {
    "name": ("PERSON", name),
    "lower_name": ("PERSON", lambda fake: name(fake).lower()),
    "upper_name": ("PERSON", lambda fake: name(fake).upper()),
    "first": ("PERSON", lambda fake: fake.first_name()),
    "last": ("PERSON", lambda fake: fake.last_name()),
    "address": ("STREET_ADDRESS", lambda fake: fake.address().replace("\n", ", ")),
    "block": ("STREET_ADDRESS", lambda fake: fake.address()),
    "street": ("STREET_ADDRESS", lambda fake: fake.street_address().replace("\n", ", ").strip()),
    "phone": ("PHONE_NUMBER", lambda fake: fake.phone_number()),
    "e164": (
        "PHONE_NUMBER",
        lambda fake: fake.numerify(fake.random_element(["+1415%#####0", "+4479########"])),
    ),
    "email": ("EMAIL_ADDRESS", lambda fake: fake.email(safe=False)),
    "card": ("CREDIT_CARD", card),
    "iban": ("IBAN_CODE", iban),
    "ip": ("IP_ADDRESS", lambda fake: fake.ipv4_public() if fake.boolean(70) else fake.ipv6()),
    "ssn": ("NATIONAL_ID", lambda fake: fake.numerify("%##-%#-%###")),
    "national_id": ("NATIONAL_ID", lambda fake: fake.ssn()),
    "licence": ("NATIONAL_ID", lambda fake: fake.bothify("?###-####-####", string.ascii_uppercase)),
    "passport": ("NATIONAL_ID", lambda fake: fake.passport_number()),
}


def lines_of(path):
    return [line.replace("\\n", "\n") for line in path.read_text().splitlines()]


def filled(path, times=32):
    """Returns each template of the file, filled `times` times, with its values as (label, value)."""
    fakers = {locale: Faker(locale) for locale in LOCALES.split()}
    Faker.seed(path.name)
    choose = random.Random(path.name).choice
    labelled = []
    for template in lines_of(path):
        for _ in range(times):
            fake, text, spans = fakers[choose(LOCALES.split())], "", []
            for words, slot, _, _ in string.Formatter().parse(template):
                text += words
                if slot:
                    label, make = SLOTS[slot]
                    spans.append((label, make(fake)))
                    text += spans[-1][1]
            labelled.append((text, spans))
    return labelled
