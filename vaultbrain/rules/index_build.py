"""Making a project's index: the rules that an agent may be told there, ranked and filed."""

import json
import os
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from vaultbrain.checks import kinds
from vaultbrain.errors import InvalidInput
from vaultbrain.records import clock
from vaultbrain.records import rule as record
from vaultbrain.records.digest import digest
from vaultbrain.records.foreign import rating
from vaultbrain.records.rule import Rule, needed_trigger
from vaultbrain.records.text import for_agents
from vaultbrain.rules import project_rules, reading, topic_weights, visibility
from vaultbrain.rules.book import differs, next_decay
from vaultbrain.rules.index import Entry, Header, Subject, as_stored
from vaultbrain.rules.instructions import ALWAYS, BY_DESCRIPTION, BY_PATH, SOURCE, followed
from vaultbrain.rules.instructions.overlap import lowered
from vaultbrain.rules.matching import REPEATS, compare
from vaultbrain.rules.relevance import CALLED, DUE, UNDER, folders_of
from vaultbrain.store import files
from vaultbrain.store.cache import Cache, oldest_kept
from vaultbrain.store.reader import Reader

_Stamps = dict[str, object]

_MOST_RECENT, _MOST_COMPARED = 10, 200
_FIRM = 0.5  # Below this confidence, a rule is told as tentative.
_EMPHATIC = re.compile("never|always|must|important|critical|forbidden|必须|禁止|必ず")


def build(cache: Cache, subject: Subject, now: datetime, *, whole: bool = True) -> None:
    """Unless `whole`, the project's own files are left out, and the result is never current."""
    inputs = subject.inputs()  # Before reading, so that what arrives meanwhile outdates it.
    own, unread, watched = _from_checkout(cache, subject.root if whole else None)
    project, warnings, imported = subject.project, list(unread), None
    if subject.location:
        with Reader(subject.location, now) as reader:
            policy, project = reader.policy, reader.policy.project(project)
            known = reading.all_rules(reader, archived=True, project=project)
            stacks = subject.stacks or reading.stacks_seen(known, project)
            given = visibility.given_rules(reader, project, stacks, known)
            ours = [rule for rule in known if record.applies(rule, project, stacks)]
            only_own = _not_in_vault(own, reader, ours)
            if imports := followed.load(reader).get(project):
                imported = followed.Checkout(reader, project, imports, subject.root)
            warnings += filter(None, [reader.policy_problem])
        cache.close()  # The reader may have replaced a damaged file.
    else:
        from vaultbrain.records import policy_file  # It loads jsonschema, which is slow.

        policy, known, given, only_own = policy_file.examine(None)[0], [], [], own

    checked = project_rules.to_check(own, given, known)
    # A quote stays in the project's file when its rule is imported.
    quotes = {rule["rule"]: rule["quote"] for rule in own if rule.get("quote")}
    told = [r | {"quote": quotes[r["rule"]]} if r["rule"] in quotes else r for r in given]
    least = policy.rule_archive_below
    told += [rule | {"project": project} for rule in only_own if rule["confidence"] >= least]
    stored = {rule["id"]: rule for rule in (*told, *known)}
    ranked = _ranked(told, stored, project, policy.context_budget)
    entries = [entry_of(rule, stored[rule["id"]], rank) for rank, rule in enumerate(ranked)]
    if imported:
        entries += followed.entries(imported.passages(), len(entries))
        warnings += imported.warnings()
        watched |= imported.watched
    header = Header(
        inputs=inputs if whole else None,
        watched=watched,
        since=now.timestamp(),
        until=min((next_decay(r, now, policy).timestamp() for r in known), default=float("inf")),
        project=project,
        size=len(entries),
        budget=policy.context_budget,
        has_checks=bool(checked),
        has_guards=any(rule.get("guard") for rule in checked),
        warnings=warnings,
        unread=unread,
    )
    store(cache, subject, header, entries, checked)


def _from_checkout(cache: Cache, root: str | None) -> tuple[list[Rule], list[str], _Stamps]:
    """The rules of a checkout's own files, their problems, and how each file was when read."""
    if not root:
        return [], [], {}
    paths = [os.path.join(root, name) for name in project_rules.FILES]
    watched: _Stamps = {path: files.stamp(path) or None for path in paths}
    if not any(watched.values()):
        return [], [], watched
    if (found := cache.recall(paths[0], watched)) is None:
        rules, problems = project_rules.in_checkout(root)
        found = [rules, list(map(str, problems))]
        cache.remember(paths[0], watched, found)
    return found[0], found[1], watched


def _not_in_vault(own: list[Rule], reader: Reader, ours: list[Rule]) -> list[Rule]:
    """Those of the project's `own` rules that the vault lacks, even as archived."""
    names = {name for rule in ours for name in project_rules.names_of(rule)}
    sentences = {rule["rule"] for rule in ours}
    return [
        rule
        for rule in own
        if rule["id"] not in names
        and not reader.records("rule", name=rule["id"])  # Another project's, or revoked here.
        and not (rule["id"].startswith(project_rules.UNNAMED) and rule["rule"] in sentences)
    ]


def _ranked(rules: list[Rule], stored: Mapping[str, Rule], project: str, budget: int) -> list[Rule]:
    """Those just stated, then those for the whole project, then those that a path will bring."""
    strongest = sorted(rules, key=lambda rule: _strength(rule, stored[rule["id"]]))
    distinct = list(_without_repeats(strongest, project))
    recent = _just_stated(distinct, stored, budget // 2)
    others = [rule for rule in distinct if rule["id"] not in recent]
    others.sort(key=lambda rule: bool(rule.get("paths")))
    return [rule for rule in distinct if rule["id"] in recent] + others


def _strength(rule: Rule, stored: Rule) -> tuple[object, ...]:
    """A sort key. All imports have one confidence, so their original ratings break the tie."""
    try:
        rated = rating(stored.get("original_confidence", rule["confidence"]))
    except InvalidInput:
        rated = rule["confidence"]
    text = rule["rule"].lower()
    return (
        -rule["confidence"],
        -rule.get("reinforcement_count", 0),
        not rule.get("stated"),
        -rated,
        topic_weights.has_a_topic(text),  # No prompt would bring one without, so it goes first.
        not _EMPHATIC.search(text),
        rule.get("revision", 0),
        rule["id"],
    )


def _without_repeats(rules: list[Rule], project: str) -> Iterator[Rule]:
    """Of those that say the same, the first. A promoted rule gives way to the project's own."""
    own = [r for r in rules[:_MOST_COMPARED] if r["project"] == project and not r.get("paths")]
    firm = [rule["rule"] for rule in own if rule["confidence"] >= _FIRM]
    said = set()
    personal: list[Rule] = []
    shared: list[Rule] = []
    for rule in rules:
        key = lowered(rule["rule"]), rule.get("trigger") or "", str(rule.get("paths") or "")
        if key in said or (key[0], "", "") in said:
            continue
        if rule["project"] != project and any(compare(rule["rule"], other) for other in firm):
            continue
        # Intake has matched it against its own kind, personal or shared, but not the other.
        its_kind, others = (personal, shared) if rule.get("personal") else (shared, personal)
        alike = (other for other in others if not differs(rule, other, ("trigger", "paths")))
        if not any(compare(rule["rule"], other["rule"]) == REPEATS for other in alike):
            said.add(key)
            its_kind.append(rule)
            yield rule


def _just_stated(rules: list[Rule], stored: Mapping[str, Rule], room: int) -> set[str]:
    """The ids of the rules that were last said or confirmed: as many as fit, and at least one."""
    # One from the project's own files has no anchor.
    firm = (rule for rule in rules if "anchor" in rule and rule["confidence"] >= _FIRM)
    said = [rule for rule in firm if rule.get("stated") or not stored[rule["id"]].get("imported")]
    said.sort(key=_last_said)
    found: set[str] = set()
    for rule in reversed(said[-_MOST_RECENT:]):
        if (room := room - len(rule["rule"])) < 0 and found:
            break
        found.add(rule["id"])
    return found


def _last_said(rule: Rule) -> tuple[object, ...]:
    """A sort key. Confirming a rule moves its anchor, and leaves `last_reinforced` as it was."""
    times = rule["last_reinforced"], rule["anchor"]["since"]
    return max(map(clock.order, times)), rule.get("revision", 0)


def entry_of(rule: Rule, stored: Rule, rank: int = 0) -> Entry:
    """`rule` is as this machine may be told it, and `stored` as the vault holds it."""
    when = f"{trigger.rstrip('.:')}: " if (trigger := needed_trigger(rule)) else ""
    where = f" (only in {', '.join(rule['paths'])})" if rule.get("paths") else ""
    line, approved = for_agents(when + rule["rule"] + where), rule.get("approved")
    reworded = approved and approved["words"] != record.told(rule)
    return Entry(
        rank=rank,
        key=digest(line)[:12],
        id=rule["id"],
        confidence=rule["confidence"],
        line=line,
        sentence=rule["rule"],
        paths=rule.get("paths") or [],
        pieced=stored.get("source") == SOURCE,
        firm=bool(approved or rule.get("stated")),
        block_id="" if reworded else rule["id"],
        rule=rule,
    )


def store(
    cache: Cache, subject: Subject, header: Header, entries: list[Entry], checked: list[Rule]
) -> None:
    key, filed = subject.key, _filed(entries)
    given = [(key, entry.rank, json.dumps(entry)) for entry in entries]
    terms = [(key, as_stored(term), json.dumps(holders)) for term, holders in filed.items()]
    cues = list(_cue_rows(key, checked))

    def replace(db: sqlite3.Connection) -> None:
        old = db.execute("SELECT subject FROM indexes WHERE made < ?", [oldest_kept()]).fetchall()
        for table in ("indexes", "given", "terms", "cues"):
            db.executemany(f"DELETE FROM {table} WHERE subject = ?", [(key,), *old])
        db.execute("INSERT INTO indexes VALUES (?, ?, ?)", [key, time.time(), json.dumps(header)])
        db.executemany("INSERT INTO given VALUES (?, ?, ?)", given)
        db.executemany("REPLACE INTO terms VALUES (?, ?, ?)", terms)
        db.executemany("INSERT INTO cues VALUES (?, ?, ?, ?, ?, ?)", cues)

    cache.write(replace)


def _cue_rows(key: str, checked: list[Rule]) -> Iterator[list[object]]:
    for rank, rule in enumerate(checked):
        said = rule["rule"] + (f" ({rule['trigger']})" if rule.get("trigger") else "")
        kept = {name: rule.get(name) for name in ("id", "guard", "paths")}
        kept |= {"rule": for_agents(said), "check": rule["check"]}
        for place, cue in kinds.cues(record.as_rule(kept)):
            yield [key, place, as_stored(cue), rank, rule["id"], json.dumps(kept)]


def _filed(entries: list[Entry]) -> dict[str, Any]:
    """A term has (rank, weight) pairs, a folder (globs, ranks), and `DUE` (rank, key)."""
    filed: dict[str, Any] = defaultdict(list)
    filed |= topic_weights.filed([entry.rule for entry in entries if not entry.quote])
    confined = defaultdict(list)
    for entry in entries:
        rank, quote = entry.rank, entry.quote
        if not quote:
            confined[tuple(entry.paths)].append(rank)
        elif quote["when"] == ALWAYS:
            filed[DUE].append((rank, entry.key))
        elif rank == quote["first_rank"]:  # It brings the rest, by its file's condition alone.
            name = os.path.basename(entry.rule["origin"]).partition(".")[0].lower()
            filed[CALLED + name].append((rank, 10))
            if quote["when"] == BY_PATH:
                confined[tuple(entry.paths)].append(rank)
            elif quote["when"] == BY_DESCRIPTION:
                description = topic_weights.filed([{"rule": entry.rule["trigger"]}])
                for term, [(_, weight)] in description.items():
                    filed[term].append((rank, weight))
    for paths, ranks in confined.items():
        for folder in folders_of(paths):
            filed[UNDER + folder].append((paths, ranks))
    return filed
