"""Checking records against a dataset's JSON Schemas, which happens before any append."""

from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from evalog.projections.datasets.rows import DatasetState
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.values import JsonObject, check_value, dumps, loads


def schema_text(schema: JsonObject | None, field: str) -> str:
    """The JSON of a schema that has been found sound, or "" for none."""
    if schema is None:
        return ""
    check_value(schema, field)
    try:
        Draft202012Validator.check_schema({key: schema[key] for key in schema.keys() & {"$schema"}})
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise InvalidInputError(
            f"the JSON Schema for {field} is not valid at {error.json_path}: {error.message}"
        ) from None
    _resolve_refs(
        resource := Resource.from_contents(schema, DRAFT202012),
        Registry().resolver_with_root(resource),
        field,
    )
    return dumps(schema)


def _resolve_refs(resource: Resource[Any], resolver: Any, field: str) -> None:
    if isinstance(resource.contents, dict) and isinstance(ref := resource.contents.get("$ref"), str):
        try:
            target = resolver.lookup(ref).contents
        except (Unresolvable, ValueError, TypeError):
            target = None
        if not isinstance(target, dict | bool):
            raise InvalidInputError(
                f"the JSON Schema for {field} has a $ref to no schema inside it: {ref[:200]!r}"
            )
    for inner in resource.subresources():
        _resolve_refs(inner, resolver.in_subresource(inner), field)


@lru_cache(maxsize=256)
def _validator(text: str) -> Validator:
    schema = loads(text)
    # An empty registry keeps a $ref from making the server fetch a URL.
    return validator_for(schema, Draft202012Validator)(schema, registry=Registry())


class SchemaViolation(InvalidInputError):
    """`details["rule"]` names the broken rule without quoting the record."""


def _check(text: str, field: str, value: Any) -> None:
    try:
        error = best_match(_validator(text).iter_errors(value))
    except (
        Exception
    ) as problem:  # The library raises nearly anything for a schema or a number it cannot handle.
        loops = isinstance(problem, Unresolvable | RecursionError)
        why = "a $ref leads outside it or in a circle" if loops else type(problem).__name__
        cause = f"the JSON Schema for {field} cannot be applied: {why}"
        raise SchemaViolation(cause, field=field, rule=cause) from problem
    if error:
        path = field + error.json_path.removeprefix("$")
        rule = f"{field} breaks the dataset's JSON Schema at {'/'.join(map(str, error.absolute_schema_path))}"
        raise SchemaViolation(
            f"{path} breaks the dataset's JSON Schema: {error.message[:300]}", field=path, rule=rule
        )


def check_against(state: DatasetState, inputs: JsonObject | None, expectations: JsonObject | None) -> None:
    """A field that is None is not checked."""
    if state.inputs_schema and inputs is not None:
        _check(state.inputs_schema, "inputs", inputs)
    if state.expectations_schema and expectations is not None:
        _check(state.expectations_schema, "expectations", expectations)
