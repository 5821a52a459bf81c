"""Checks against the JSON Schemas in `schemas/`."""

import json
import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jsonschema import Draft202012Validator

from vaultbrain.records.layout import resource_dir

Keys = tuple[str | int, ...]


class Violation(NamedTuple):
    """`key` is the top-level field at fault, for finding its line."""

    key: str
    message: str


@cache
def load(name: str) -> dict[str, Any]:
    path = Path(resource_dir("schemas"), f"{name}.schema.json")
    schema: dict[str, Any] = json.loads(path.read_bytes())
    return schema


def problems(name: str, data: object) -> list[Violation]:
    """Check `data` against `schemas/<name>.schema.json`."""
    found = {Violation(str(keys[0]) if keys else "", said) for keys, said in located(name, data)}
    return sorted(found)


def located(name: str, data: object) -> Iterator[tuple[Keys, str]]:
    """Each problem, with the keys and indexes that lead to it."""
    for error in _validator(name).iter_errors(data):
        keys, message = tuple(error.absolute_path), error.message
        if len(message) >= 200:
            message = f"fails the `{error.validator}` check"
        if keys and isinstance(error.schema, dict) and "description" in error.schema:
            message += f". {error.schema['description']}"
        yield keys, f"{'.'.join(map(str, keys))}: {message}" if keys else message
    yield from _not_finite(data, ())


@cache
def _validator(name: str) -> Draft202012Validator:
    return Draft202012Validator(load(name))


def _not_finite(value: object, keys: Keys) -> Iterator[tuple[Keys, str]]:
    """NaN passes both `minimum` and `maximum`."""
    if isinstance(value, float) and not math.isfinite(value):
        yield keys, f"{'.'.join(map(str, keys))}: {value} is not a number; write a finite one"
    elif isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _not_finite(child, (*keys, key))
