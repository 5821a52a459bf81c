"""Holds HTTP requests and replies to GitHub's OpenAPI description."""

import json
import re
from functools import cache

from jsonschema import Draft4Validator

from tests.support.forge_tools import OPENAPI, missing

BLANKS = {"string": "x", "integer": 1, "number": 1, "boolean": False, "array": []}


@cache
def description():
    return Description(json.loads(OPENAPI.read_bytes())) if OPENAPI.exists() else missing(OPENAPI)


class Description:
    def __init__(self, spec):
        self.spec = spec

    def check_request(self, method, path, query, body):
        operation = self._operation(method, path)
        parameters = {p["name"]: p for p in self._inline(operation["parameters"])}
        for name, value in query.items():
            assert parameters.get(name, {}).get("in") == "query", f"{path} takes no ?{name}"
            _validate(int(value) if value.isdecimal() else value, parameters[name]["schema"])
        if body is not None:
            schema = self._inline(operation["requestBody"]["content"]["application/json"]["schema"])
            _validate(body, schema | {"additionalProperties": False})

    def reply(self, method, path, status, known):
        """Fill in the required fields that the test server does not model, then validate."""
        response = self._inline(self._operation(method, path)["responses"][str(status)])
        schema = response["content"]["application/json"]["schema"]
        whole = _complete(known, schema)
        _validate(whole, schema)
        return whole

    def _operation(self, method, path):
        for template, operations in self.spec["paths"].items():
            pattern = re.sub(r"\{\w+\}", "[^/]+", template)
            if template.startswith("/repos/") and re.fullmatch(pattern, path):
                return operations[method.lower()]
        raise AssertionError(f"GitHub has no {path}")

    def _inline(self, node):
        """Resolve references, and spell OpenAPI's `nullable` as JSON Schema does."""
        if isinstance(node, list):
            return [self._inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            _, _, section, name = node["$ref"].split("/")
            return self._inline(self.spec["components"][section][name])
        inlined = {key: self._inline(item) for key, item in node.items() if key != "examples"}
        if inlined.pop("nullable", False) is True:
            return {"anyOf": [inlined, {"type": "null"}], "nullable": True}
        return inlined


def _validate(value, schema):
    Draft4Validator(schema).validate(value)


def _complete(known, schema):
    if known is None:
        return None
    schema = schema["anyOf"][0] if "anyOf" in schema else schema
    if isinstance(known, list):
        return [_complete(item, schema["items"]) for item in known]
    if not isinstance(known, dict):
        return known
    fields = schema.get("properties", {})
    assert set(known) <= set(fields), f"GitHub does not send {set(known) - set(fields)}"
    filled = {name: _blank(fields[name]) for name in schema.get("required", [])}
    return filled | {name: _complete(value, fields[name]) for name, value in known.items()}


def _blank(schema):
    if schema.get("nullable"):
        return None
    if "enum" in schema:
        return schema["enum"][0]
    return BLANKS[schema["type"]] if schema["type"] in BLANKS else _complete({}, schema)
