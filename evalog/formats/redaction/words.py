"""The word lists that tell names from other words: Faker's names and places, and pyspellchecker's English.

Both packages hold their lists, so nothing is downloaded. They are read when a text first needs them.
"""

import pkgutil
import re
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Some of these are names somewhere, but in English text they hardly ever are.
FUNCTION_WORDS = word_set(
    "a about after again all also am an and any are as at be because been before but by can could did do does else "
    "for from had has have he hello her here hi him his how i if in into is it its just me much my no not now of off "
    "ok on only or our out over please she should so some still than thank thanks that the their them then there "
    "these they this those to too up us very via was we were what when where which who why with would yes you your"
)
# What stands where a person's name could, and names nobody.
ACCOUNT_NAMES = word_set(
    "admin administrator root user human customer guest anonymous assistant system agent bot tool test default "
    "unknown none null true false str string"
)
# Given names that more often mean a date, a product or an assistant.
_NOT_PEOPLE = word_set(
    "january february march april may june july august september october november december monday tuesday wednesday "
    "thursday friday saturday sunday claude gemini gemma alexa siri cortana copilot llama mistral nova java ruby "
    "django jenkins cassandra kafka aurora athena tesla mercedes visa santa san los las saint fort port lake mount "
    "god sir madam miss christian monte"
)


class Words(NamedTuple):
    """Every word is in lower case."""

    given: frozenset[str]
    family: frozenset[str]
    # The given and family names that are frequent in English-speaking countries.
    frequent: frozenset[str]
    # Countries, large cities, languages and the like. Some have several words.
    not_people: frozenset[str]
    # About 3,000 everyday words, and a whole dictionary, which has well-known names too.
    common: frozenset[str]
    english: frozenset[str]

    def is_listed(self, word: str) -> bool:
        return word in self.given or word in self.family


def _provider(name: str) -> Any:
    return import_module(f"faker.providers.{name}").Provider


def _lowered(*lists: Iterable[str]) -> frozenset[str]:
    return frozenset(word.lower() for each in lists for word in each)


def _names(providers: Iterable[Any], attribute: str) -> frozenset[str]:
    lists = (
        value
        for provider in providers
        for name, value in vars(provider).items()
        if re.search(attribute, name) and isinstance(value, tuple | list | dict)
    )
    found = _lowered(name for each in lists for name in each if isinstance(name, str))
    return found - FUNCTION_WORDS


@cache
def words() -> Words:
    from spellchecker import SpellChecker

    locales = pkgutil.iter_modules(import_module("faker.providers.person").__path__)
    people = [_provider(f"person.{locale.name}") for locale in locales]
    lorem, countries = _provider("lorem.en_US"), _provider("date_time").countries
    return Words(
        given=_names(people, r"first_(romanized_)?names"),
        family=_names(people, r"last_(romanized_)?names"),
        frequent=_names([_provider("person.en_US"), _provider("person.en_GB")], r"(first|last)_names"),
        not_people=_NOT_PEOPLE
        | ACCOUNT_NAMES
        | _lowered(
            _provider("person").language_names,
            _provider("address.en").countries,
            _provider("address.en_US").states,
            (country.capital for country in countries),
            (zone.rpartition("/")[2].replace("_", " ") for each in countries for zone in each.timezones),
            (place[2] for place in _provider("geo").land_coords if " " in place[2]),
        ),
        common=FUNCTION_WORDS | _lowered(lorem.word_list, *lorem.parts_of_speech.values()),
        english=frozenset(SpellChecker(language="en").word_frequency.dictionary),
    )
