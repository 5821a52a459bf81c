"""Rules as files in a tree or a draft, and the learning note and sidecar of a promoted one."""

from functools import lru_cache
from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.records import layout
from vaultbrain.records import rule as record
from vaultbrain.records.document import Document
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import count, inert
from vaultbrain.records.words import as_typed, stem
from vaultbrain.records.yaml_text import dump_yaml
from vaultbrain.rules.book import differs
from vaultbrain.rules.matching import RIVALS, TOOLS, meaning_of
from vaultbrain.store.commits import Draft, Files
from vaultbrain.store.reader import Reader

_FIRST = (*record.PUBLIC_FIELDS, "project", *record.WORDS, *record.PROVENANCE, "approved")
IN_ORDER = tuple(dict.fromkeys((*_FIRST, *record.DERIVED)))
_CHOICES = frozenset(name for group in RIVALS for name in group)


def read(tree: Files, path: str) -> Rule | None:
    return parse(path, tree.read(path) or b"")


@lru_cache(maxsize=32768)
def parse(path: str, data: bytes) -> Rule | None:
    """Each stage of a run reads the changed files again. Callers must not alter the result."""
    try:
        document = Document.parse(data)
    except InvalidInput:
        return None
    return record.from_file(path, document.fields | {"body": document.body})


def named(tree: Files, rule_id: str) -> Rule | None:
    paths = (record.path_of(rule_id, archived) for archived in (False, True))
    return next(filter(None, (read(tree, path) for path in paths)), None)


def load(draft: Draft) -> tuple[list[Rule], list[str]]:
    """Return the rules, and the paths of the files that cannot be read as one."""
    paths = [path for path in draft.paths(layout.RULES) if layout.kind_of(path) == "rule"]
    if not paths:
        return [], []
    cached = _cached(draft.base.repo.location.root, draft.base.commit)
    found = {
        path: cached[path] if path in cached and path not in draft.changed else read(draft, path)
        for path in paths
    }
    return [rule for rule in found.values() if rule], [p for p, rule in found.items() if not rule]


@lru_cache(maxsize=1)
def _cached(root: str, commit: str) -> dict[str, Rule | None]:
    """The rules that the readers' cache has parsed already, if it shows this commit."""
    with Reader(root) as reader:
        rows = reader.records("rule") if reader.commit == commit else []
    return {path: record.from_file(path, fields) for path, fields in rows}


def write(draft: Draft, rule: Rule, before: Rule | None) -> None:
    """Change only the fields that differ, so that the rest stays as a person left it."""
    if before is None:
        draft.write(rule.get("path") or record.path_of(rule["id"], False), new_file(rule))
        return
    document = Document.parse(draft.read(before["path"]) or b"")
    names = differs(rule, before, IN_ORDER)
    # A field that the rule has lost is emptied: "", [] or false, as its old value's type has it.
    changes: dict[str, Any] = {
        name: type(before.get(name))() if rule.get(name) is None else rule.get(name)
        for name in names
        if name != "body"
    }
    if "body" in names:
        fields, body = _body(rule)
        changes |= fields or ({"verbatim_body": ""} if "verbatim_body" in document.fields else {})
        document = document.with_body(body.replace("\n", document.newline))
    draft.write(before["path"], bytes(document.with_fields(changes)))


def new_file(rule: Rule) -> bytes:
    written = [n for n in IN_ORDER if n != "body" and (n in record.PUBLIC_FIELDS or rule.get(n))]
    fields, body = _body(rule)
    document = Document.new({name: rule.get(name) for name in written}, "")
    return bytes(document.with_fields(fields).with_body(body))


def _body(rule: Rule) -> tuple[dict[str, str], str]:
    """A body with conflict markers would make its file look unmerged, so a field holds it."""
    body = rule.get("body") or ""
    if any(line.startswith(("<" * 7, ">" * 7)) for line in body.split("\n")):
        return {"verbatim_body": body}, ""
    return {}, f"\n{body}\n" if body else ""


def note_paths(rule_id: str) -> tuple[str, str]:
    """Where a promoted rule's learning note and its sidecar are."""
    start = f"{layout.KNOWLEDGE}/learnings/{rule_id[-6:-4]}/{rule_id}"
    return f"{start}.md", f"{start}.entities.yaml"


def learning_note(rule: Rule) -> str:
    confidence = rule["confidence"]
    fields = {
        "id": rule["id"],
        "title": rule["rule"],
        "category": rule["category"],
        "key_insight": rule["rule"],
        "created": rule["created"],
        "confidence": "high" if confidence >= 0.7 else "medium" if confidence >= 0.5 else "low",
        "tags": list(rule.get("tags", ())),
    }
    when = f" It comes up {inert(rule['trigger'])}." if rule.get("trigger") else ""
    lines = [
        "## Problem\n",
        f"An agent that is not told this {rule['category']} rule may do it another way.{when}\n",
        "## Solution\n",
        f"{inert(rule['rule'])}\n",
        "## Context\n",
        f"- Learned in {inert(rule['project'])} on {rule['created'][:10]}, as rule {rule['id']}",
        f"- Source {inert(rule['source'])}; {count(rule['reinforcement_count'], 'reinforcement')}",
        f"- Scope {inert(rule['scope'])}",
    ]
    for name in ("stacks", "paths"):
        if rule.get(name):
            lines.append(f"- {name.title()} {', '.join(map(inert, rule[name]))}")
    return bytes(Document.new(fields, "\n".join(lines))).decode()


def entity_sidecar(rule: Rule) -> str:
    name, strength = rule["id"], max(1, round(rule["confidence"] * 10))
    entities = {name: ("pattern", rule["rule"])}
    links: list[dict[str, Any]] = []

    def relate(target: str, kind: str, description: str, link: str = "relates_to") -> None:
        if target not in entities:
            entities[target] = kind, description
            ends = {"source": name, "target": target}
            links.append(ends | {"type": link, "description": description, "strength": strength})

    for word in as_typed(rule["rule"]):
        if word in TOOLS or word in _CHOICES:
            kind = "tool" if word in TOOLS else "technology"
            if stem(word) in meaning_of(rule["rule"]).shunned:
                relate(word, kind, f"The rule rules out {word}")
            else:
                relate(word, kind, f"The rule calls for {word}", "uses")
    for stack in rule.get("stacks", ()):
        relate(stack, "technology", "A stack that the rule was learned in")
    for topic in (rule["category"], *rule.get("tags", ())):
        relate(topic, "concept", "A topic of the rule")
    sidecar = {
        "document_id": name,
        "extracted_at": (rule.get("approved") or {}).get("at") or rule["created"],
        "entities": [{"name": n, "type": k, "description": d} for n, (k, d) in entities.items()],
        "relationships": links,
    }
    return dump_yaml(sidecar)
