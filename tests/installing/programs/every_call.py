"""Tries every public name and every command with placeholder arguments, and prints how each one ended, as JSON.

Most of the calls are refused, since the placeholders name nothing. That still loads the code behind them.
"""

import inspect
import json
from functools import partial

import click
from click.testing import CliRunner

import evalog
from evalog.cli.main import evalog as command_line


def ending(call):
    try:
        call()
    except Exception as error:
        return {"error": type(error).__name__, "message": str(error), "lacks": isinstance(error, ImportError)}
    return {"error": None, "message": "", "lacks": False}


def call_with_placeholders(owner, name):
    if inspect.isroutine(function := getattr(owner, name)):
        required = [
            each
            for each in inspect.signature(function).parameters.values()
            if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        ]
        function(*["1"] * len(required))


def commands(command, words=()):
    """Yields the words that name each command, and placeholders for what it requires."""
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from commands(command.get_command(None, name), (*words, name))
        return
    placeholders = []
    for each in filter(lambda each: each.required, command.params):
        value = each.type.choices[0] if isinstance(each.type, click.Choice) else "1"
        placeholders += [value] if isinstance(each, click.Argument) else [each.opts[0], value]
    yield words, placeholders


def invoke(*words):
    return CliRunner().invoke(command_line, words, catch_exceptions=False)


dataset = evalog.create_dataset("every_call")
dataset.merge_records([{"inputs": {"question": "Why?"}, "outputs": "Because."}])
run = evalog.evaluate(dataset, [evalog.scorer(lambda outputs: len(outputs), name="length")])

endings = {}
for prefix, owner in {"evalog": evalog, "Dataset": dataset, "Run": run}.items():
    for name in dir(owner):
        if not name.startswith("_"):
            endings[f"{prefix}.{name}"] = ending(partial(call_with_placeholders, owner, name))
for words, placeholders in commands(command_line):
    assert invoke(*words, "--help").exit_code == 0
    endings[" ".join(("evalog", *words))] = ending(partial(invoke, *words, *placeholders))
print(json.dumps(endings))
