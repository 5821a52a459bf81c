"""Making a project's index: the rules that an agent may be told there, ranked and filed."""

import json
import os
import re
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from vaultbrain.checks import globs, kinds
from vaultbrain.errors import InvalidInput
from vaultbrain.records import clock
from vaultbrain.records import rule as record
from vaultbrain.records.digest import digest
from vaultbrain.records.foreign import rating
from vaultbrain.records.policy import Policy
from vaultbrain.records.rule import Rule, needed_trigger
from vaultbrain.records.text import for_agents
from vaultbrain.rules import project_rules, reading, topic_weights, visibility
from vaultbrain.rules.book import differs, next_decay
from vaultbrain.rules.index import Entry, Header, Subject, as_stored
from vaultbrain.rules.instructions import ALWAYS, BY_DESCRIPTION, BY_PATH, SOURCE, followed, quoting
from vaultbrain.rules.instructions.overlap import lowered
from vaultbrain.rules.matching import REPEATS, compare
from vaultbrain.rules.relevance import CALLED, DUE, UNDER, terms
from vaultbrain.rules.topic_weights import PLAIN, TRADE
from vaultbrain.store import files
from vaultbrain.store.cache import Cache, oldest_kept
from vaultbrain.store.reader import Reader

_MOST_RECENT = 10
_COMMON = PLAIN | TRADE
_FIRM = 0.5
_EMPHATIC = re.compile("never|always|must|important|critical|forbidden|必须|禁止|必ず")


class _FromVault(NamedTuple):
    policy: Policy
    project: str
    known: Sequence[Rule] = ()
    given: Sequence[Rule] = ()
    imported: followed.Checkout | None = None
    warnings: Sequence[str] = ()


def build(cache: Cache, subject: Subject, now: datetime, *, whole: bool = True) -> None:
    """Unless `whole`, the project's own files are left out, and the result is never current."""
    inputs = subject.inputs()  # Before reading, so that what arrives meanwhile outdates it.
    own, unread, watched = _from_project(cache, subject.root if whole else None)
    if subject.location:
        with Reader(subject.location, now) as reader:
            vault, only_own = _from_vault(reader, subject, own)
        cache.close()  # The reader may have replaced a damaged file.
    else:
        from vaultbrain.records import policy_file  # It loads jsonschema, which is slow.

        vault, only_own = _FromVault(policy_file.examine(None)[0], subject.project), own

    policy, project, imported = vault.policy, vault.project, vault.imported
    checked = project_rules.to_check(own, vault.given, vault.known)
    known = {rule["id"]: rule for rule in vault.known}
    given = _with_quotes(vault.given, own) + [
        rule | {"project": project}
        for rule in only_own
        if rule["confidence"] >= policy.rule_archive_below
    ]
    given = _ranked(given, known, project, policy.context_budget)
    entries = [entry_of(rule, known.get(rule["id"], rule), at) for at, rule in enumerate(given)]
    warnings = [*unread, *vault.warnings]
    if imported:
        entries += quoting.entries(imported.passages(), len(entries))
        warnings += imported.warnings()
        watched |= imported.watched
    decays = (next_decay(rule, now, policy).timestamp() for rule in vault.known)
    header = Header(
        inputs=inputs if whole else None,
        watched=watched,
        since=now.timestamp(),
        until=min(decays, default=float("inf")),
        project=project,
        size=len(entries),
        budget=policy.context_budget,
        has_checks=bool(checked),
        has_guards=any(rule.get("guard") for rule in checked),
        warnings=warnings,
        unread=unread,
    )
    store(cache, subject, header, entries, checked)


def _from_project(
    cache: Cache, root: str | None
) -> tuple[list[Rule], list[str], dict[str, object]]:
    """The rules of a checkout's own files, their problems, and how each file was when read."""
    if not root:
        return [], [], {}
    paths = [os.path.join(root, name) for name in project_rules.FILES]
    watched: dict[str, object] = {path: files.stamp(path) or None for path in paths}
    if not any(watched.values()):
        return [], [], watched
    if (found := cache.recall(paths[0], watched)) is None:
        rules, problems = project_rules.in_checkout(root)
        cache.remember(paths[0], watched, found := [rules, list(map(str, problems))])
    return found[0], found[1], watched


def _from_vault(reader: Reader, subject: Subject, own: list[Rule]) -> tuple[_FromVault, list[Rule]]:
    """Also those of the project's `own` rules that the vault lacks, even as archived."""
    project = reader.policy.project(subject.project)
    known = reading.all_rules(reader, True, project)
    stacks = subject.stacks or reading.stacks_seen(known, project)
    given = visibility.given_rules(reader, project, stacks, known)
    imports = followed.load(reader).get(project)
    imported = followed.Checkout(reader, project, imports, subject.root) if imports else None
    ours = [rule for rule in known if record.applies(rule, project, stacks)]
    names = {name for rule in ours for name in project_rules.names_of(rule)}
    texts = {rule["rule"] for rule in ours}
    only_own = [
        rule
        for rule in own
        if rule["id"] not in names
        and not reader.records("rule", name=rule["id"])  # Another project's, or revoked here.
        and not (rule["id"].startswith(project_rules.UNNAMED) and rule["rule"] in texts)
    ]
    warnings = [reader.policy_problem] if reader.policy_problem else []
    return _FromVault(reader.policy, project, known, given, imported, warnings), only_own


def _with_quotes(given: Sequence[Rule], own: list[Rule]) -> list[Rule]:
    """A quote stays in the project's file when its rule is imported."""
    quotes = {rule["rule"]: rule["quote"] for rule in own if rule.get("quote")}
    return [r | {"quote": quotes[r["rule"]]} if r["rule"] in quotes else r for r in given]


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


def entry_of(rule: Rule, stored: Rule, rank: int = 0) -> Entry:
    """`rule` is as this machine may be told it, and `stored` as the vault holds it."""
    line, approved = rule_line(rule), rule.get("approved")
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


def rule_line(rule: Rule) -> str:
    when = f"{trigger.rstrip('.:')}: " if (trigger := needed_trigger(rule)) else ""
    where = f" (only in {', '.join(rule['paths'])})" if rule.get("paths") else ""
    return for_agents(when + rule["rule"] + where)


def _cue_rows(key: str, checked: list[Rule]) -> Iterator[list[object]]:
    for rank, rule in enumerate(checked):
        said = rule["rule"] + (f" ({rule['trigger']})" if rule.get("trigger") else "")
        kept = {name: rule.get(name) for name in ("id", "guard", "paths")}
        kept |= {"rule": for_agents(said), "check": rule["check"]}
        for place, cue in kinds.cues(record.as_rule(kept)):
            yield [key, place, as_stored(cue), rank, rule["id"], json.dumps(kept)]


def _filed(entries: list[Entry]) -> dict[str, Any]:
    """Each term with its rules' ranks and weights, and each folder with the globs under it."""
    by_folder: dict[str, dict[tuple[str, ...], list[int]]] = {}
    for entry in entries:
        rank, paths, quote = entry.rank, tuple(entry.paths), entry.quote
        if quote and (quote["when"] != BY_PATH or rank != quote["first_rank"]):
            continue  # A file's first section brings the rest.
        each = (globs.spelled_out(glob)[0] for path in paths for glob in globs.expanded(path))
        for folder in set(map(globs.fixed_folder, each)):
            by_folder.setdefault(UNDER + folder, {}).setdefault(paths, []).append(rank)
    confined = {folder: list(found.items()) for folder, found in by_folder.items()}
    filed: dict[str, Any] = topic_weights.filed([each.rule for each in entries if not each.quote])
    for term, holder in _section_terms(entries):
        filed.setdefault(term, []).append(holder)
    return filed | confined


def _ranked(rules: list[Rule], known: Mapping[str, Rule], project: str, budget: int) -> list[Rule]:
    """Those just stated, then those for the whole project, then those that a path will bring."""
    strongest = sorted(rules, key=lambda rule: _strength(rule, known.get(rule["id"], rule)))
    distinct = _without_twins(list(_without_repeats(strongest, project)))
    recent = _just_stated(distinct, known, budget // 2)
    later = [rule for rule in distinct if rule["id"] not in recent]
    later.sort(key=lambda rule: bool(rule.get("paths")))
    return [rule for rule in distinct if rule["id"] in recent] + later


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
        _has_a_topic(text),  # No prompt would bring a rule without one, so it goes first.
        not _EMPHATIC.search(text),
        rule.get("revision", 0),
        rule["id"],
    )


def _has_a_topic(text: str) -> bool:
    return any(not terms(word) <= _COMMON for word in sorted(text.split(), key=len, reverse=True))


def _just_stated(rules: list[Rule], known: Mapping[str, Rule], room: int) -> set[str]:
    """The ids of the rules that were last said or confirmed: as many as fit, and at least one."""
    said = [
        rule
        for rule in rules
        if rule["id"] in known
        and "anchor" in rule  # The project's files may use the id of another project's rule.
        and rule["confidence"] >= _FIRM
        and (rule.get("stated") or not known[rule["id"]].get("imported"))
    ]
    said.sort(key=lambda rule: (clock.order(_last_said(rule)), rule.get("revision", 0)))
    found: set[str] = set()
    for rule in reversed(said[-_MOST_RECENT:]):
        if (room := room - len(rule["rule"])) < 0 and found:
            break
        found.add(rule["id"])
    return found


def _last_said(rule: Rule) -> str:
    """Confirming a rule moves its anchor, and leaves `last_reinforced` as it was."""
    return max(rule["last_reinforced"], rule["anchor"]["since"], key=clock.order)


def _without_repeats(rules: list[Rule], project: str) -> Iterator[Rule]:
    """A promoted rule gives way where the project has its own word on the matter."""
    own = [r for r in rules[:200] if r["project"] == project and not r.get("paths")]
    firm = [rule for rule in own if rule["confidence"] >= _FIRM]
    said = set()
    for rule in rules:
        key = lowered(rule["rule"]), rule.get("trigger") or "", str(rule.get("paths") or "")
        if key in said or (key[0], "", "") in said:
            continue
        is_own = rule["project"] == project
        if is_own or not any(compare(rule["rule"], other["rule"]) for other in firm):
            said.add(key)
            yield rule


def _without_twins(rules: list[Rule]) -> list[Rule]:
    """Of a personal rule and a shared one that say the same, keep the one that ranks first."""
    personal = [at for at, rule in enumerate(rules) if rule.get("personal")]
    dropped = {
        max(at, own)
        for own in personal
        for at, rule in enumerate(rules)
        if not rule.get("personal") and _repeats(rule, rules[own])
    }
    return [rule for at, rule in enumerate(rules) if at not in dropped]


def _repeats(rule: Rule, other: Rule) -> bool:
    alike = not differs(rule, other, ("trigger", "paths"))
    return alike and compare(rule["rule"], other["rule"]) == REPEATS


def _section_terms(quoted: list[Entry]) -> Iterator[tuple[str, object]]:
    """The terms that bring each, besides its paths. Its own words are no condition."""
    for entry in quoted:
        if not (quote := entry.quote):
            continue
        if quote["when"] == ALWAYS:
            yield DUE, (entry.rank, entry.key)
        if quote["when"] == ALWAYS or entry.rank != quote["first_rank"]:
            continue  # A file's first section brings the rest.
        name = os.path.basename(entry.rule["origin"]).partition(".")[0].lower()
        yield CALLED + name, (entry.rank, 10)
        if quote["when"] == BY_DESCRIPTION:
            for term, [(_, weight)] in topic_weights.filed(
                [{"rule": entry.rule["trigger"]}]
            ).items():
                yield term, (entry.rank, weight)
