"""Filling the cache from Git, reading only the files that changed since the commit it shows."""

import json
import sqlite3
from typing import NamedTuple

from vaultbrain.errors import InvalidInput, Problem
from vaultbrain.records import instinct_file, layout, schema
from vaultbrain.records.document import Document, Note
from vaultbrain.records.instinct import Instinct, parse_phrase
from vaultbrain.records.text import load_json
from vaultbrain.store import vetting
from vaultbrain.store.commits import Tree
from vaultbrain.store.location import Location
from vaultbrain.store.repo import Change, Repo

# Readers guard against recent events being captured again; the heartbeat, against any.
_RECENT_INDEX_FILES = 4


class _Columns(NamedTuple):
    agent: str | None = None
    id: str | None = None
    shelf: str | None = None  # What readers select by: see `Reader.records`.
    fields: object = None


def update(db: sqlite3.Connection, location: Location, commit: str) -> None:
    (shown,) = db.execute("SELECT value FROM meta WHERE key = 'commit'").fetchone() or [None]
    if shown == commit:
        return  # Another process was first.
    with Repo(location) as repo:
        tree = Tree(repo, commit)
        if shown and commit and repo.is_ancestor(shown, commit):
            changes = repo.changes(shown, commit)
        else:
            for table in ("meta", "records", "phrases", "seen"):
                db.execute(f"DELETE FROM {table}")
            changes = [Change(path, None, blob) for path, blob in tree.blobs.items()]
        for change in changes:
            if change.path.isprintable():
                _replace(db, tree, change)
        _hide_superseded(db)
        index = [change for change in changes if layout.within(change.path, layout.INDEX)]
        for change in index[-_RECENT_INDEX_FILES:]:
            keys = repo.blob(change.new).decode("ascii", "replace").split() if change.new else []
            db.executemany("INSERT OR IGNORE INTO seen VALUES (?)", zip(keys))
        policy, problem = vetting.policy_for_readers(tree)
        _set(db, "policy", vars(policy))
        _set(db, "policy problem", str(problem) if problem else None)
        _set(db, "commit", commit)


def _set(db: sqlite3.Connection, key: str, value: object) -> None:
    db.execute("REPLACE INTO meta VALUES (?, ?)", (key, json.dumps(value)))


def _kind(path: str) -> str | None:
    if layout.within(path, layout.WINDOWS):
        return "window"
    if layout.within(path, layout.METRICS) and path.endswith(".json"):
        return "metrics"
    if layout.within(path, layout.KNOWLEDGE) and path.endswith(".md"):
        return "note"
    return layout.kind_of(path)


def _replace(db: sqlite3.Connection, tree: Tree, change: Change) -> None:
    path = change.path
    if not (kind := _kind(path)):
        return
    if change.old:
        db.execute("DELETE FROM records WHERE path = ?", (path,))
        db.execute("DELETE FROM phrases WHERE path = ?", (path,))
    if not change.new:
        return
    try:
        data = tree.repo.bounded(change.new, path)
        agent, name, shelf, fields = _read(db, tree, kind, path, data)
        row = [path, kind, agent, name, shelf, json.dumps(fields), None]
    except InvalidInput as error:
        problem = Problem(path, error.line, str(error))
        row = [path, kind, None, None, "unreadable", None, json.dumps(problem)]
    db.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def _read(db: sqlite3.Connection, tree: Tree, kind: str, path: str, data: bytes) -> _Columns:
    if kind == "window":
        return _Columns(fields=data.decode("utf-8", "replace"))
    if kind == "note":
        return _Columns(id=layout.stem(path), fields={"topics": Note.parse(path, data).topics})
    if kind == "metrics":
        metrics = load_json(data)
        if schema.problems("metrics", metrics):
            return _Columns(shelf="foreign", fields={})
        total = sum(day.get("dispatches", 0) for day in metrics["days"].values())
        _set(db, f"dispatches {metrics.get('agent')}", total)
        return _Columns(agent=metrics.get("agent"), fields=metrics)
    if kind == "instinct":
        instinct = vetting.of_instinct(tree, instinct_file.read(path, data))
        shelf = "archived" if instinct.archived else instinct.fields["source"]
        _index_phrases(db, instinct)
        return _Columns(instinct.agent, instinct.id, shelf, instinct.fields)
    document = Document.parse(data)
    fields = document.fields | {"body": document.body}
    fields = vetting.of_rule(tree, fields) if kind == "rule" else fields
    shelf = "*" if fields.get("promoted") is True else str(fields.get("project"))
    return _Columns(id=str(fields.get("id") or layout.stem(path)), shelf=shelf, fields=fields)


def _index_phrases(db: sqlite3.Connection, instinct: Instinct) -> None:
    """File a phrase under each of its words, paired with another, so common words stay cheap."""
    rows = []
    for text, kind, project, strength in instinct.phrases():
        terms = sorted(parse_phrase(text).required, key=lambda term: (-len(term), term))
        for term in terms:
            other = next((other for other in terms if other != term), "")
            rows.append((instinct.agent, term, other, instinct.path, text, kind, project, strength))
    db.executemany("INSERT INTO phrases VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)


def _hide_superseded(db: sqlite3.Connection) -> None:
    replaced = db.execute(
        "SELECT old.path FROM records AS new, json_each(new.fields, '$.supersedes') AS named "
        "JOIN records AS old ON old.kind = 'instinct' AND old.id = named.value "
        "AND old.agent = new.agent AND old.shelf = 'seed' AND old.path != new.path "
        "WHERE new.kind = 'instinct' AND new.shelf = 'seed'"
    ).fetchall()
    db.executemany("DELETE FROM phrases WHERE path = ?", replaced)
    db.executemany(
        "UPDATE records SET shelf = 'superseded', "
        "fields = json_set(fields, '$.superseded', json('true')) WHERE path = ?",
        replaced,
    )
