"""Experience records: their kinds, ids and scopes, and the archive that reads them.

A record is named by the hash of its content. Free text lives under `text` and is hashed by digest,
so that it can be forgotten while the id stays.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import Enum
from functools import cached_property, lru_cache
from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.records import actions, clock, layout, limits, schema
from vaultbrain.records.digest import as_digests, digest, is_forgotten
from vaultbrain.records.events import Event
from vaultbrain.records.redaction import redact
from vaultbrain.records.text import load_json, one_line
from vaultbrain.records.withdrawals import Withdrawals
from vaultbrain.store import state
from vaultbrain.store.commits import Files, Tree
from vaultbrain.store.reader import Reader, capture_events

Record = dict[str, Any]
Scope = Mapping[str, str | None]
GENERAL = "general"
SENTENCE_CHARACTERS = 2000
_ID = re.compile(r"([a-z]{2})-[0-9a-f]{24}")


class Kind(Enum):
    TEST_RECEIPT = "test_receipt", "tr", "test-receipts"
    ACTION_RECEIPT = "action_receipt", "ar", "action-receipts"
    OBSERVATION = "observation", "ob", "observations"
    CANDIDATE = "working_memory_entry", "wm", "candidates"
    ASSESSMENT = "assessment", "as", "assessments"
    REVIEW = "memory_review", "mr", "reviews"
    PROMOTION = "memory_promotion", "mp", "promotions"
    ASSERTION = "assertion", "ea", "assertions"
    CERTIFICATION = "certification_receipt", "cr", "certifications"
    SNAPSHOT = "snapshot", "sn", "snapshots"

    def __init__(self, stored_name: str, prefix: str, directory: str) -> None:
        self.stored_name, self.prefix = stored_name, prefix
        self.label = stored_name.replace("_", " ")
        self.folder = f"{layout.EXPERIENCE}/{directory}"
        self.is_receipt = prefix in ("tr", "ar")
        # Settle alone writes these. Anyone may send the others in an event.
        self.is_settled = prefix in ("mr", "mp", "ea", "cr")

    @classmethod
    def of_id(cls, record_id: object) -> "Kind | None":
        match = _ID.fullmatch(str(record_id))
        return next((kind for kind in cls if match and kind.prefix == match[1]), None)

    @classmethod
    def of(cls, record: object) -> "Kind":
        kind = cls.of_id(record.get("id")) if isinstance(record, dict) else None
        if kind is None:
            raise InvalidInput("it is not an experience record")
        return kind

    def path(self, record_id: str) -> str:
        return f"{self.folder}/{record_id[3:5]}/{record_id}.json"

    def build(self, fields: Mapping[str, Any]) -> Record:
        body = {"kind": self.stored_name, "schema_version": 1, **fields}
        return checked({"id": f"{self.prefix}-{content_hash(body)[:24]}", **body})


def hashed_form(record: Record) -> Record:
    """Return the record as it is hashed, which is also how it is once all is forgotten."""
    return record | {"text": as_digests(record["text"])} if "text" in record else record


def content_hash(record: Record) -> str:
    return digest({key: value for key, value in hashed_form(record).items() if key != "id"})


def path_of(record: Record) -> str:
    return Kind.of(record).path(record["id"])


def checked(record: Record) -> Record:
    """Return a record that fits its schema and its name, or say why it does not."""
    kind = Kind.of(record)
    if not content_hash(record).startswith(record["id"][3:]):
        raise InvalidInput("its content does not match its id, so it was altered")
    if found := schema.problems(kind.stored_name.replace("_", "-"), record):
        raise InvalidInput(f"not a valid {kind.label}: {found[0].message}")
    return record


@lru_cache(maxsize=4096)
def parse(path: str, content: bytes) -> Record:
    """Read a stored record. The result is shared between callers: copy before changing it."""
    limits.check_size(len(content), limits.RECORD_BYTES, "a record")
    record = checked(load_json(content))
    if path_of(record) != path:
        raise InvalidInput(f"by its content it belongs at {path_of(record)}")
    return record


def exact_scope(
    domain: str, situation: str, subsystem: str = GENERAL, actor: str | None = None
) -> Scope:
    return {
        "domain": checked_name("the domain", domain),
        "subsystem": checked_name("the subsystem", subsystem),
        "situation_class": checked_name("the situation", situation),
        "actor": None if actor is None else checked_name("the actor", actor),
    }


def describe_scope(scope: Scope) -> str:
    actor = f"actor {scope['actor']}" if scope["actor"] else "no actor"
    return (
        f"domain {scope['domain']}, subsystem {scope['subsystem']}, "
        f"situation {scope['situation_class']}, {actor}"
    )


def checked_name(what: str, given: object) -> str:
    """Check a name. Names are matched on, so a secret in one is refused rather than redacted."""
    text = _checked_line(what, given, limits.NAME_CHARACTERS)
    if redact(text) != text:
        raise InvalidInput(f"{what} looks as if it holds a secret; use a plain name")
    return text


def checked_sentence(what: str, given: object) -> str:
    # Redacted twice: one pattern needs the line breaks, and joining lines can complete another.
    _checked_line(what, given, SENTENCE_CHARACTERS)
    return redact(one_line(redact(str(given))))


def _checked_line(what: str, given: object, longest: int) -> str:
    if isinstance(given, str) and len(given) > longest:
        raise InvalidInput(f"{what} is over the limit of {longest} characters; shorten it")
    if not isinstance(given, str) or not (text := one_line(given)):
        raise InvalidInput(f"{what} is empty or not text; give it in words")
    return unicodedata.normalize("NFC", text)


class Archive:
    """The records in a tree, and any `pending` ones that the tree does not hold yet."""

    def __init__(self, tree: Files) -> None:
        self.tree = tree
        self.pending: dict[str, Record] = {}

    def holds(self, record_id: str) -> bool:
        return record_id in self.pending or self.is_filed(record_id)

    def is_filed(self, record_id: str) -> bool:
        kind = Kind.of_id(record_id)
        return kind is not None and self.tree.read(kind.path(record_id)) is not None

    def get(self, kind: Kind, record_id: str) -> Record:
        """Return a whole record, or raise InvalidInput that names it and its fault."""
        if Kind.of_id(record_id) != kind:
            form = f"those are {kind.prefix}- and 24 hex digits"
            raise InvalidInput(f"{one_line(record_id)[:40]!r} is no {kind.label} id: {form}")
        if (content := self.tree.read(kind.path(record_id))) is not None:
            try:
                return parse(kind.path(record_id), content)
            except InvalidInput as error:
                raise InvalidInput(f"{kind.label} {record_id}: {error}") from None
        if record_id not in self.pending:
            raise InvalidInput(f"{kind.label} {record_id} is missing from this vault")
        return self.pending[record_id]

    def find(self, record_id: str) -> Record:
        """Like `get`, for an id of any kind."""
        if (kind := Kind.of_id(record_id)) is None:
            cure = "see `vaultbrain experience list`"
            raise InvalidInput(f"{one_line(record_id)[:40]!r} is no experience record; {cure}")
        return self.get(kind, record_id)

    def every(self, kind: Kind) -> list[Record]:
        """Return the sound records of a kind. `validate` and `audit` report the others."""
        found = []
        for record_id in sorted({*map(layout.stem, self.tree.paths(kind.folder)), *self.pending}):
            with suppress(InvalidInput):
                found.append(self.get(kind, record_id))
        return found

    def is_retracted(self, receipt: Record) -> bool:
        event: Event = {
            "action": actions.EXPERIENCE,
            "contributor": receipt["contributor"],
            "ts": receipt["finished_at"],
        }
        return self._withdrawals.retracted(event)

    @cached_property
    def _withdrawals(self) -> Withdrawals:
        return state.withdrawals(self.tree)

    @cached_property
    def _rollbacks(self) -> list[Record]:
        undone = (each for each in self.every(Kind.ACTION_RECEIPT) if each["rollback"])
        return [r for r in undone if r["rollback"]["exit_status"] == 0 and not self.is_retracted(r)]

    def contradiction(self, receipt: Record) -> str | None:
        """Say what undid a completed execution. Even an unconfirmed rollback counts."""
        if Kind.of(receipt) != Kind.ACTION_RECEIPT or receipt["rollback"]:
            return None
        for other in self._rollbacks:
            is_same = all(other[key] == receipt[key] for key in ("project", "subject"))
            is_later = clock.order(other["finished_at"]) >= clock.order(receipt["finished_at"])
            if is_same and (is_later or other["reverses"] == receipt["id"]):
                return f"the execution was later rolled back, by {other['id']}"
        return None


class LiveArchive(Archive):
    """What one clone sees now: the committed records, and its own that are not yet curated.

    New records travel as ledger events, since team members cannot write to main.
    """

    tree: Tree

    def __init__(self, reader: Reader, tree: Tree) -> None:
        super().__init__(tree)
        self.reader, self.days = reader, reader.policy.evidence_days
        for event in reader.pending(actions.EXPERIENCE):
            with suppress(InvalidInput):
                record = record_in(event)
                self.pending[record["id"]] = record

    def keep(self, project: str, *records: Record) -> None:
        """Record what the vault does not hold yet. It can be read at once."""
        new = [record for record in records if not self.holds(record["id"])]
        capture_events(self.reader, [event_for(record, project) for record in new])
        self.pending |= {record["id"]: record for record in new}


@contextmanager
def opened(reader: Reader) -> Iterator[LiveArchive]:
    with reader.tree() as tree:
        yield LiveArchive(reader, tree)


def event_for(record: Record, project: str) -> dict[str, Any]:
    """`data` is a valid record without `text`, so a rollback counts even once forgotten."""
    return {
        "action": actions.EXPERIENCE,
        "project": project,
        "data": hashed_form(record),
        "text": record.get("text"),
    }


def record_in(event: Mapping[str, Any]) -> Record:
    record, text = event.get("data", {}), event.get("text")
    if Kind.of(record).is_settled:
        raise InvalidInput(f"only settle writes a record of the kind {Kind.of(record).label}")
    return checked(record if text is None or is_forgotten(text) else record | {"text": text})
