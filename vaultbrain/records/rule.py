"""A rule: one sentence on how things are done in a project."""

from __future__ import annotations

import re
from collections.abc import Collection, Container, Iterable, Mapping
from datetime import datetime
from itertools import chain
from typing import Any, Literal, TypedDict, cast

from vaultbrain.errors import InvalidInput
from vaultbrain.records import layout, spelling
from vaultbrain.records.digest import digest
from vaultbrain.records.text import one_line
from vaultbrain.records.words import plain_words

SCOPES = ("project", "domain", "universal")
CATEGORIES = ("tooling", "style", "api", "testing", "architecture", "convention")
FORGOTTEN = "[forgotten]"
LONGEST_SENTENCE = 1000

# The ways in which a rule can come up: its `source`.
CORRECTION, APPROVAL, HABIT = "correction", "approval", "habit"
REPAIR, SUGGESTION, NOTE, IMPORT = "repair", "suggestion", "note", "import"
INFERRED = "inferred"  # A person's own words, which an agent took for a rule.
SOURCES = (CORRECTION, APPROVAL, HABIT, INFERRED, REPAIR, SUGGESTION, NOTE, IMPORT)

# How rules fold. Each manifest records it, and audit replays that run by it, so a change to the
# fold takes the next number and leaves the earlier behaviour in place.
# 2: inferred rules, edits of single fields, and approved rules that only review can weaken.
# 3: one project's exception to a promoted rule, and a check's qualifiers.
FOLD_VERSION = 3

PUBLIC_FIELDS = (
    *("id", "rule", "confidence", "scope", "category", "created", "last_reinforced"),
    *("reinforcement_count", "source", "tags", "promoted"),
)
# What people own, and may edit in the rule's file.
WORDS = (
    *("rule", "scope", "category", "tags", "stacks", "paths", "trigger", "check", "guard"),
    *("body", "extra"),
)
CHECK_KINDS = ("never_run", "never_edit", "never_write", "must_run")
# A check's other keys, each with the kind that it says more about.
QUALIFIERS = {"except_run": "never_run", "or_run": "must_run", "before": "must_run"}
CHECK_KEYS = (*CHECK_KINDS, *QUALIFIERS)
MOMENTS = ("commit", "push")  # What `before` may hold.
PROVENANCE = ("original_id", "original_confidence", "origin")
# What an agent is told, and so what an approval covers.
TOLD = ("rule", "trigger", "paths", "check", "guard")
# What the ledger owns.
DERIVED = (
    *("id", "project", "confidence", "created", "last_reinforced", "reinforcement_count"),
    *("held", "flagged", "conflicts_with", "overrides", "archived", "removed", "merged"),
    *("removal_asked", "inferred", "exception_to"),
    *("stated", "authors", "anchor", "sessions", "contradictions", "last_signal", "revision"),
    "imported",
)
_BOOKKEEPING = frozenset((*DERIVED[DERIVED.index("stated") :], "promoted_at"))
_TEXT_FIELDS = ("rule", "project", "created", "last_reinforced", "scope", "category")
_LIST_FIELDS = (
    *("tags", "stacks", "paths", "overrides", "exception_to"),
    *("merged", "authors", "sessions"),
)
_READERS = {
    **dict.fromkeys(("tags", "stacks", "paths"), spelling.texts),
    **dict.fromkeys(("scope", "category"), spelling.keyword),
    **dict.fromkeys(("rule", "trigger"), spelling.text),
    "guard": spelling.flag,
}
_COMMENT_LINK = r"https?://[\w.:/~-]{1,200}/pulls?/\d{1,9}[\w/#-]{0,60}"
_ASIDES = {"when", "whenever", "if", "a", "an", "the", "any", "you", "are", "is", "new"}
_CONDITIONS = ("when", "if ", "before", "after", "while")


class Anchor(TypedDict):
    confidence: float
    since: str


class Approval(TypedDict, total=False):
    by: str
    reach: str
    stacks: list[str]
    at: str
    words: dict[str, Any]
    instead_of: list[str]


class LastSignal(TypedDict, total=False):
    event: str
    added: bool
    was: Rule
    took: dict[str, float]


class Rule(TypedDict, total=False):
    """`schemas/` says what each field means. An absent one is the same as an empty one."""

    # What people own.
    rule: str
    scope: str
    category: str
    tags: list[str]
    stacks: list[str]
    paths: list[str]
    trigger: str
    check: dict[str, list[str]]
    guard: bool
    body: str
    extra: dict[str, Any]
    # What only a project's own file holds.
    quote: str
    as_exported: bool  # Nobody has edited the entry since an export wrote it.
    # Where it came from.
    source: str
    original_id: str
    original_confidence: str | float
    origin: str
    # What review owns.
    approved: Approval
    promoted: bool
    promoted_at: str | None  # Since when it is approved, for any reach.
    # What the ledger owns.
    id: str
    project: str
    confidence: float
    created: str
    last_reinforced: str
    reinforcement_count: int
    held: bool
    flagged: bool
    conflicts_with: list[str]
    overrides: list[str]
    exception_to: list[str]
    archived: bool
    removed: Literal[False, "", "removed", "merged", "forgotten", "retracted"]
    removal_asked: bool
    inferred: bool
    merged: list[str]
    stated: bool
    authors: list[str]
    anchor: Anchor
    sessions: list[str]
    contradictions: int
    last_signal: LastSignal
    revision: int
    imported: str
    # Where it is kept.
    path: str
    personal: bool


def as_rule(fields: Mapping[str, object]) -> Rule:
    """Only for the type checker, which cannot follow fields that are picked by name."""
    return cast(Rule, fields)


def is_rule_id(text: object) -> bool:
    return isinstance(text, str) and bool(re.fullmatch("inst-[0-9]{8}-[0-9a-f]{6}", text))


def named_by(event: Mapping[str, Any]) -> str | None:
    """The id of the rule that an event is about, if any."""
    data = event.get("data")
    return str(data["rule"]) if isinstance(data, dict) and data.get("rule") else None


def new_id(stamp: str, seed: object, taken: Container[str]) -> str:
    """Six hex digits collide in a large import, so try until one is free."""
    attempt = 0
    while (name := f"inst-{stamp[:10].replace('-', '')}-{digest([seed, attempt])[:6]}") in taken:
        attempt += 1
    return name


def path_of(rule_id: str, archived: bool) -> str:
    folder = f"{layout.RULES}/{layout.ARCHIVE}" if archived else layout.RULES
    return f"{folder}/{rule_id[-6:-4]}/{rule_id}.md"


def in_archive(path: str) -> bool:
    return layout.within(path, f"{layout.RULES}/{layout.ARCHIVE}")


def told(rule: Mapping[str, Any]) -> dict[str, Any]:
    return {name: rule[name] for name in TOLD if rule.get(name)}


def approved_for(rule: Rule, project: str, stacks: Collection[str]) -> bool:
    approved = rule.get("approved") or {}
    if approved.get("reach") == "domain" and not set(approved["stacks"]).isdisjoint(stacks):
        return True
    return approved.get("reach") == "universal" or (bool(approved) and rule["project"] == project)


def comment_links(rule: Rule) -> list[str]:
    """The review comments that asked for it. Any member can write these, so only plain URLs."""
    listed = rule.get("extra", {}).get("comments")
    return [
        link
        for link in (listed if isinstance(listed, list) else ())
        if isinstance(link, str) and re.fullmatch(_COMMENT_LINK, link, re.ASCII)
    ]


def covers(rule: Rule, reach: str) -> bool:
    """Whether the rule's present words are approved at least this widely."""
    approved = rule.get("approved")
    if not approved or approved["words"] != told(rule):
        return False
    return SCOPES.index(approved["reach"]) >= SCOPES.index(reach)


def applies(rule: Rule, project: str, stacks: Collection[str]) -> bool:
    """Whether the rule holds in a project. Only an approval, not `scope`, takes it to another."""
    return rule["project"] == project or approved_for(rule, project, stacks)


def as_approved(rule: Rule) -> Rule:
    """The rule in its approved words, without any edit that was made since."""
    words = rule["approved"]["words"]
    if words == told(rule):
        return rule
    rest = {k: v for k, v in rule.items() if k not in (*TOLD, "body")}
    return as_rule(rest | words)


def ranked(rules: Iterable[Rule]) -> list[Rule]:
    return sorted(
        rules, key=lambda r: (-r["confidence"], -r.get("reinforcement_count", 0), r["id"])
    )


def mark(rule: Rule, field: str) -> str:
    """A short digest of a field, to tell later whether it has changed."""
    return digest(rule.get(field) or None)[:8]


def shown(rule: Rule) -> Rule:
    """The rule as commands print it."""
    public = {name: rule.get(name) for name in PUBLIC_FIELDS}
    flags = {name: bool(rule.get(name)) for name in ("flagged", "held", "personal", "archived")}
    rest = {k: v for k, v in rule.items() if v and k not in _BOOKKEEPING}
    return as_rule(public | rest | flags)


def typed_words(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A file's fields, with the words read as people type them: `Tags: a, b`, `scope: Domain`."""
    read = {key.lower(): value for key, value in fields.items() if value is not None}
    for name in read.keys() & _READERS.keys():
        read[name] = _READERS[name](read[name])
    if isinstance(check := read.get("check"), dict):
        read["check"] = {str(k).lower(): _listed(v) for k, v in check.items() if v is not None}
    return read


def checked(value: object) -> dict[str, list[str]]:
    """A rule's check, with one text or a list under each key. Anything else is left out."""
    given = value if isinstance(value, dict) else {}
    lists = {kind: _listed(given.get(kind)) for kind in CHECK_KEYS}
    texts = {
        kind: [line for item in items if isinstance(item, str) and (line := one_line(item))]
        for kind, items in lists.items()
        if isinstance(items, list)
    }
    texts["before"] = [moment.lower().removeprefix("git ") for moment in texts.get("before", ())]
    return {key: v for key, v in texts.items() if v and texts.get(QUALIFIERS.get(key, key))}


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def from_file(path: str, fields: Mapping[str, Any]) -> Rule | None:
    """The rule in a file's fields and body, or None if an edit has left it unusable."""
    rule = typed_words(fields)
    try:
        if not _is_sound(rule):
            return None
        if approved := rule.get("approved"):
            rule["approved"] = approved = {**approved}
            # Release 5c1efae stored an approved check and guard beside the words.
            approved["words"] = approved["words"] | approved.pop("checks", {})
            if not approved["reach"] or not approved["words"].keys() <= set(TOLD):
                return None
            if datetime.fromisoformat(approved["at"]).tzinfo:
                rule["promoted_at"] = approved["at"]
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
    if "check" in rule:
        rule["check"] = checked(rule["check"])
    if "guard" in rule:
        rule["guard"] = rule["guard"] is True
    body = rule.pop("verbatim_body", None) or rule.get("body", "")
    rule.update(path=path, body=str(body).replace("\r\n", "\n").strip("\n"), personal=False)
    return as_rule(rule)


def _is_sound(rule: dict[str, Any]) -> bool:
    """Quicker than the schema, since every file is read. A missing or mistyped field may raise."""
    texts = [rule.get("trigger", ""), *(rule[name] for name in _TEXT_FIELDS)]
    lists = [rule.get(name, []) for name in _LIST_FIELDS]
    return (
        is_rule_id(rule["id"])
        and all(isinstance(items, list) for items in lists)
        and all(isinstance(text, str) for text in chain(texts, *lists))
        and 0 <= rule["anchor"]["confidence"] <= 1
        and datetime.fromisoformat(rule["anchor"]["since"]).tzinfo is not None
        and rule["reinforcement_count"] + rule.get("revision", 0) >= 0
    )


def sentence(text: str) -> str:
    """Tidy a rule's sentence, or refuse it."""
    line = one_line(text)
    if not any(map(str.isalnum, line)):
        raise InvalidInput('the rule is empty; give one sentence, such as "Use pnpm, not npm"')
    if len(line) > LONGEST_SENTENCE:
        raise InvalidInput(f"too long: the limit for a rule is {LONGEST_SENTENCE} characters")
    return line


def needed_trigger(rule: Mapping[str, Any]) -> str:
    """The rule's trigger, unless its sentence opens with it, as other tools' instincts often do."""
    if not (trigger := rule.get("trigger")):
        return ""
    wanted, sentence = _roots(trigger), rule["rule"].casefold()
    opening = _roots(re.split(r"[,:，：] ?", sentence, maxsplit=1)[0])
    bare = trigger.casefold().rstrip(".:")
    conditional = sentence.startswith(_CONDITIONS) and wanted and wanted <= opening
    said = sentence.startswith(bare) or (bare.startswith(_CONDITIONS) and bare in sentence)
    return "" if conditional or said else str(trigger)


def _roots(text: str) -> set[str]:
    return {word[:3] for word in plain_words(text) if word not in _ASIDES}
