"""Records named by their content. Free text lives under `text`, and is hashed by digest."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.experience.kinds import Kind, kind_of_id
from vaultbrain.records import limits, schema
from vaultbrain.records.digest import digest
from vaultbrain.records.forgettable import as_digests
from vaultbrain.records.text import dump_json, load_json

Record = dict[str, Any]

SCHEMA_VERSION = 1


def build(kind: Kind, fields: Mapping[str, Any]) -> Record:
    body = {"kind": kind.name, "schema_version": SCHEMA_VERSION, **fields}
    return checked({"id": _id_for(kind, body), **body})


def hashed_form(record: Record) -> Record:
    """Return the record as it is hashed, which is also how it is once all is forgotten."""
    return record | {"text": as_digests(record["text"])} if "text" in record else record


def content_hash(record: Record) -> str:
    return digest({key: value for key, value in hashed_form(record).items() if key != "id"})


def path_of(record: Record) -> str:
    return kind_of(record).path(record["id"])


def kind_of(record: object) -> Kind:
    kind = kind_of_id(record.get("id")) if isinstance(record, dict) else None
    if kind is None:
        raise InvalidInput("it is not an experience record")
    return kind


def checked(record: Record) -> Record:
    """Return a record that fits its schema and its name, or say why it does not."""
    kind = kind_of(record)
    if record["id"] != _id_for(kind, record):
        raise InvalidInput("its content does not match its id, so it was altered")
    if found := schema.problems(kind.schema, record):
        raise InvalidInput(f"not a valid {kind.label}: {found[0].message}")
    return record


def encode(record: Record) -> bytes:
    return dump_json(record)


@lru_cache(maxsize=4096)
def parse(path: str, content: bytes) -> Record:
    """Read a stored record. The result is shared between callers: copy before changing it."""
    limits.check_size(len(content), limits.RECORD_BYTES, "a record")
    record = checked(load_json(content))
    if path_of(record) != path:
        raise InvalidInput(f"by its content it belongs at {path_of(record)}")
    return record


def _id_for(kind: Kind, body: Record) -> str:
    return f"{kind.prefix}-{content_hash(body)[:24]}"
