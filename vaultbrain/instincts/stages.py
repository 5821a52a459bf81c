"""The heartbeat's stages for instincts, apart from `extract`, in the order in which they run.

An episode is one agent's day of dispatches. A pattern is a kind of task, and a chain of agents that
hand it on and get it done. `compact` adds the last two stages, for twins: instincts that say the
same thing to the same audience.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.instincts import learning
from vaultbrain.instincts.counts import PhraseTable
from vaultbrain.records import actions, clock, events, layout
from vaultbrain.records.digest import digest, slug
from vaultbrain.records.document import Document
from vaultbrain.records.instinct import Instinct, moved, parse_phrase, task_kind
from vaultbrain.records.policy import Policy
from vaultbrain.records.text import did, dump_json, inert
from vaultbrain.records.words import words
from vaultbrain.store import ledger, state
from vaultbrain.store.scores import Dispatch
from vaultbrain.store.state import Run

_MOST_LINKS = 5
_LINK_SYNTAX = set("[]|#^")
# Each entry ends in an Obsidian block id, by which it is found again.
_ENTRY = re.compile(r"- \d\d:\d\d:\d\d .* \^([0-9a-f]{16})")
_LONGEST_CHAIN = 8
_SHORT_PHRASE_WORDS = 2


def classify(run: Run) -> list[str | None]:
    """Write each new dispatch into its episode."""
    fresh = list(run.scores.fresh.values())
    days: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for dispatch, event in zip(fresh, run.events_of(fresh), strict=True):
        days[dispatch.agent, dispatch.ts[:10]][dispatch.key] = _entry(dispatch, event)
    for (agent, day), entries in days.items():
        path = episode_path(agent, day)
        before = run.draft.read(path) or f"# {inert(agent)}, {day}\n\n".encode()
        run.draft.write(path, _with_entries(before, entries))
    if run.retracted:
        _mark_retracted(run)
    return [did("log", len(fresh), "dispatch")]


def episode_path(agent: str, day: str) -> str:
    return f"{layout.EPISODES}/{slug(agent)}/{day[:7]}/{day}.md"


def _mark_retracted(run: Run) -> None:
    keys: defaultdict[str, set[bytes]] = defaultdict(set)
    for event in filter(run.state.withdrawals.retracted, ledger.all_events(run.draft.base)):
        if event["action"] == actions.DISPATCH:
            keys[episode_path(event["god"], event["ts"][:10])].add(events.key_of(event).encode())
    for path, retracted in keys.items():
        if episode := run.draft.read(path):
            for key in retracted:
                episode = episode.replace(b") ^" + key, b"), retracted ^" + key)
            run.draft.write(path, episode)


def _entry(dispatch: Dispatch, event: events.Event) -> str:
    task = events.signature(event)
    described = inert(task) if task else "(forgotten)"
    tags = [task_kind(words(task)), *map(inert, [dispatch.project, *events.stacks_of(event)])]
    if dispatch.short_circuited or dispatch.verification:
        tags.append("short-circuit" if dispatch.short_circuited else "verified")
    told = f"{described} → {inert(dispatch.target)}: {dispatch.outcome}"
    return f"- {dispatch.ts[11:19]} {told} ({', '.join(filter(None, tags))}) ^{dispatch.key}"


def _with_entries(before: bytes, entries: dict[str, str]) -> bytes:
    """Put entries in time order. What a person wrote under an entry stays under it."""
    text = before.decode("utf-8", "surrogateescape")
    newline = "\r\n" if "\r\n" in text else "\n"
    blocks: dict[str, list[str]] = {"": []}
    key = ""
    for line in text.removesuffix(newline).split(newline):
        if entry := _ENTRY.fullmatch(line):
            key = entry[1]
        blocks.setdefault(key, []).append(line)
    for key, line in entries.items():
        blocks[key] = [line, *blocks.get(key, [])[1:]]
    lines = blocks.pop("")
    for key in sorted(blocks, key=lambda key: (blocks[key][0][:10], key)):
        lines += blocks[key]
    return (newline.join(lines) + newline).encode("utf-8", "surrogateescape")


def scope(run: Run) -> list[str | None]:
    """Tag each instinct with where it was seen, and nothing wider."""
    _warn_of_renamed_projects(run)
    tagged = 0
    for key, dispatches in run.credits.items():
        instinct = run.instincts.get(key)
        assert instinct
        projects = {dispatch.project for dispatch in dispatches}
        tags = {"projects": instinct.projects + sorted(projects.difference(instinct.projects))}
        # In a wider scope the stacks say how far it reaches, and only an approval may move that.
        if instinct.scope == "project":
            seen = {stack for e in run.events_of(dispatches) for stack in events.stacks_of(e)}
            tags["stacks"] = instinct.stacks + sorted(seen.difference(instinct.stacks))
        tagged += run.instincts.update(instinct, tags)
    return [did("tag the projects and stacks of", tagged, "instinct")]


def _warn_of_renamed_projects(run: Run) -> None:
    """Records keep the project name that they were learned under, so aliases must map to it."""
    in_use = {project for instinct in run.instincts for project in instinct.projects}
    for name, other in run.policy.project_aliases.items():
        if name != other and (name in in_use or run.reader.records("rule", shelves=[name])):
            cure = f"write `{other}: {name}` instead"
            run.warnings.append(f"project_aliases hides what was learned in {name}; {cure}")


def link(run: Run) -> list[str | None]:
    """Wikilink what belongs together, and write down the chains of agents that work."""
    instincts = run.instincts.empirical()
    active = [i for i in instincts if (i.agent, i.id) in run.credits or i.path in run.draft.changed]
    notes = {path: words(fields["topics"]) for path, fields in run.reader.records("note")}
    knowledge = digest({path: sorted(topics) for path, topics in notes.items()})[:16]
    has_new_notes = run.state.notes.get(layout.KNOWLEDGE) != knowledge
    run.state.notes[layout.KNOWLEDGE] = knowledge
    related: defaultdict[Instinct, list[str]] = defaultdict(list)
    table = PhraseTable(instincts if has_new_notes else active)
    for path, topics in notes.items():
        for instinct in table.matching(topics):
            related[instinct].append(path)
    kin: defaultdict[object, list[str]] = defaultdict(list)
    for instinct in run.instincts:
        for tie in () if instinct.archived else _ties(instinct):
            kin[tie].append(instinct.path)
    for instinct in active:
        related[instinct] += [p for tie in _ties(instinct) for p in kin[tie][: _MOST_LINKS + 1]]
    linked = sum(_add_links(run, instinct, paths) for instinct, paths in related.items())
    return [did("link", linked, "instinct"), did("update", _update_patterns(run), "pattern")]


def _trigger_terms(instinct: Instinct) -> frozenset[str]:
    return parse_phrase(instinct.fields.get("trigger") or "").required


def _ties(instinct: Instinct) -> list[object]:
    """Instincts are related by a common trigger or target."""
    return [tie for tie in (_trigger_terms(instinct), instinct.target) if tie]


def _wikilink(path: str) -> str:
    """By name, not by folder, so that archiving a file breaks no link to it."""
    return f"[[{layout.stem(path)}]]"


def _add_links(run: Run, instinct: Instinct, paths: list[str]) -> bool:
    present = instinct.fields.get("related") or []
    if not isinstance(present, list) or len(present) >= _MOST_LINKS:
        return False
    links = dict.fromkeys(_wikilink(path) for path in paths if _LINK_SYNTAX.isdisjoint(path))
    added = [text for text in links if text not in present and text != _wikilink(instinct.path)]
    related = (present + added)[:_MOST_LINKS]
    return bool(added) and run.instincts.update(instinct, {"related": related})


def _update_patterns(run: Run) -> int:
    """Count the chains that are newly whole; return how many pattern files changed."""
    samples: dict[str, list[list[str]]] = {}
    about: dict[str, dict[str, Any]] = {}
    recent = [dispatch for window in run.windows.values() for dispatch in window]
    leaves = {d.key: d for d in [*recent, *run.scores.fresh.values()] if d.parent and not d.chained}
    chains = [chain for leaf in leaves.values() if leaf.is_sample and (chain := _chain(run, leaf))]
    for chain, root in zip(chains, run.events_of(chain[0] for chain in chains), strict=True):
        fields = {
            "kind": task_kind(words(events.signature(root))),
            "chain": [chain[0].agent, *(dispatch.target for dispatch in chain)],
            "project": chain[0].project,
        }
        name = f"chain-{fields['kind']}-{digest(fields)[:10]}"
        about[name] = fields
        samples.setdefault(name, []).append([dispatch.key for dispatch in chain])
    if samples:
        run.decisions["chains"] = samples
        run.scores.post_chains(samples)
    written = {layout.stem(path) for path, _ in run.reader.records("pattern")}
    return sum(_write_pattern(run, name, about.get(name)) for name in sorted({*about, *written}))


def pattern_numbers(counts: dict[str, int] | None, policy: Policy) -> dict[str, Any]:
    samples, successes = (counts["samples"], counts["successes"]) if counts else (0, 0)
    rate = successes / samples if samples else 0
    holds = samples >= policy.pattern_samples and rate >= policy.pattern_success
    rounded = round(rate, 4)
    return {"samples": samples, "successes": successes, "success_rate": rounded, "holds": holds}


def _chain(run: Run, leaf: Dispatch) -> list[Dispatch] | None:
    """Return the dispatches from the root to the leaf, once all of them have arrived."""
    chain = [leaf]
    while chain[0].parent:
        parent = run.scores.find(chain[0].parent)
        if parent is None or len(chain) >= _LONGEST_CHAIN:
            return None
        chain.insert(0, parent)
    return chain


def _write_pattern(run: Run, name: str, about: dict[str, Any] | None) -> bool:
    path = f"{layout.PATTERNS}/{name}.md"
    figures = pattern_numbers(run.scores.chains.get(name), run.policy)
    if before := run.draft.read(path):
        try:
            document = Document.parse(before).with_fields(figures)
        except InvalidInput:
            return False
    elif about and figures["holds"]:
        route = " → ".join(map(inert, about["chain"]))
        body = f"For a {about['kind']} task in {inert(about['project'])}: {route}."
        document = Document.new({"id": name} | about | figures, body)
    else:
        return False
    run.draft.write(path, bytes(document))
    return bytes(document) != before


def recalibrate(run: Run) -> list[str | None]:
    """Count what this run credited, and write the numbers out."""
    run.scores.post(run.decisions.get("instincts", {}), run.policy)
    changed = sum(write_numbers(run, instinct) for instinct in run.instincts.empirical())
    for agent in sorted({*run.scores.metrics, *run.relearn}):
        metrics = run.scores.metrics[agent]
        if metrics.days or run.draft.read(state.metrics_path(agent)):
            run.draft.write(state.metrics_path(agent), dump_json(metrics.stored(agent)))
    return [did("recalibrate", changed, "instinct")]


def write_numbers(run: Run, instinct: Instinct) -> bool:
    """Make the file say what was counted, whatever it said before."""
    tally = run.scores.tallies[instinct.agent, instinct.id]
    numbers = tally.numbers(run.now, run.policy)
    if tally.last_used:
        numbers["counted_for"] = instinct.target
    if changed := run.instincts.update(instinct, numbers):
        run.decided(instinct)["confidence"] = numbers["confidence"]
    return changed


def prune(run: Run) -> list[str | None]:
    """Archive what is weak or abandoned, and bring back what has new evidence."""
    instincts = run.instincts.empirical()
    active = [instinct for instinct in instincts if not instinct.archived]
    spent = [instinct for instinct in active if _is_spent(run, instinct)]
    if not run.retracted:
        committed = sum(instinct.path in run.draft.base.blobs for instinct in spent)
        run.guard_archiving(committed, len(active), "instincts")
    credited = (i for i in instincts if i.archived and (i.agent, i.id) in run.credits)
    revived = [instinct for instinct in credited if not _is_spent(run, instinct)]
    archived = sum(run.instincts.move(i, layout.ARCHIVE) for i in spent if i.path not in run.edited)
    back = sum(run.instincts.move(i, layout.EMPIRICAL) for i in revived if i.path not in run.edited)
    return [did("archive", archived, "instinct"), did("bring back", back, "instinct")]


def _is_spent(run: Run, instinct: Instinct) -> bool:
    tally, policy = run.scores.tallies[instinct.agent, instinct.id], run.policy
    restored = instinct.fields.get("restored")
    last_wanted = max(tally.last_used, restored, key=clock.order)
    if not last_wanted:
        return learning.is_mined(run, instinct)  # All that it was made from is retracted.
    if not tally.samples:
        return False  # With no outcomes it is advice, and nothing speaks against it.
    if clock.days_between(last_wanted, run.now) > policy.abandoned_days:
        return True
    return last_wanted != restored and tally.confidence(run.now, policy) < policy.archive_below


def _twins(run: Run) -> Iterator[tuple[Instinct, Instinct]]:
    """Yield each twin that can be moved, and the keeper to merge it into. No keeper is a twin."""
    groups: defaultdict[object, list[Instinct]] = defaultdict(list)
    for each in (i for i in run.instincts.empirical() if i.target and not i.archived):
        reach = frozenset(each.projects if each.scope == "project" else each.stacks)
        tools = each.fields.get("skill"), each.fields.get("mcp")
        groups[each.agent, each.target, tools, each.scope, reach].append(each)
    for group in groups.values():
        kept = PhraseTable()
        for each in sorted(group, key=_seniority):
            covering = kept.matching(_trigger_terms(each))
            keeper = next((other for other in covering if _loses_no_approval(each, other)), None)
            archived = moved(each.path, layout.ARCHIVE)
            if not keeper or each.fields.get("restored"):
                kept.add(each)
            elif each.path not in run.edited and run.draft.read(archived) is None:
                yield each, keeper


def _seniority(instinct: Instinct) -> tuple[bool, int, int, str]:
    """The approved before the unapproved, then the broader trigger, then the longer record."""
    size = len(_trigger_terms(instinct))
    return not instinct.approved, size, -instinct.fields["samples"], instinct.id


def _loses_no_approval(twin: Instinct, keeper: Instinct) -> bool:
    """An approval cannot be handed over, so the keeper's own must cover whatever the twin's did."""
    approved = [parse_phrase(text) for text in keeper.approved.get("phrases", ())]
    return all(
        any(phrase.matches(parse_phrase(text).required) for phrase in approved)
        for text in twin.approved.get("phrases", ())
    )


def complete_aliases(run: Run) -> list[str | None]:
    """Give an instinct its twins' wordings, and a short phrase if all it has is whole sentences."""
    completed = set()
    for twin, keeper in list(_twins(run)):
        if _add_aliases(run, keeper, learning.peoples_phrases(run, [twin])):
            completed.add(keeper.path)
    for instinct in run.instincts.empirical():
        if instinct.archived or not instinct.written or any(map(_is_short, instinct.written)):
            continue
        learned = (item for own in instinct.learned.values() for item in own.items())
        short = sorted((-strength, text) for text, strength in learned if _is_short(text))
        if short and _add_aliases(run, instinct, [strongest := short[0][1]]):
            learning.note_mined_alias(run, instinct, strongest)
            completed.add(instinct.path)
    return [did("complete the aliases of", len(completed), "instinct")]


def _add_aliases(run: Run, instinct: Instinct, phrases: list[str]) -> bool:
    """Add those that are not just another spelling of a written phrase."""
    known = {parse_phrase(text).required for text in instinct.written}
    new = {parse_phrase(text).required: text for text in phrases}
    added = [text for terms, text in new.items() if terms not in known]
    return run.instincts.update(instinct, {"aliases": instinct.fields["aliases"] + added})


def _is_short(text: str) -> bool:
    return len(parse_phrase(text).required) <= _SHORT_PHRASE_WORDS


def merge_duplicates(run: Run) -> list[str | None]:
    pairs = list(_twins(run))
    for twin, keeper in pairs:
        _merge(run, twin, keeper)
    links = {_wikilink(twin.path): _wikilink(keeper.path) for twin, keeper in pairs}
    for instinct in run.instincts.empirical() if links else ():
        if isinstance(related := instinct.fields.get("related"), list) and not instinct.archived:
            own = _wikilink(instinct.path)
            new = [links.get(str(link), link) for link in related]
            unique = [link for at, link in enumerate(new) if link not in (own, *new[:at])]
            run.instincts.update(instinct, {"related": unique})
    return [did("merge", len(pairs), "twin")]


def _merge(run: Run, twin: Instinct, keeper: Instinct) -> None:
    """The twin's record moves to the keeper; its file, words and body stay, in the archive."""
    run.scores.merge((twin.agent, twin.id), (keeper.agent, keeper.id))
    run.decided(keeper).setdefault("merged", []).append(twin.id)
    for project, phrases in twin.learned.items():
        learning.set_phrases(run, keeper, project, phrases | keeper.learned.get(project, {}))
        learning.set_phrases(run, twin, project, {})
    covered = max((i.fields.get("counted_until") for i in (twin, keeper)), key=clock.order)
    run.instincts.update(keeper, {"counted_until": covered})
    run.instincts.update(twin, {"merged_into": keeper.id})
    for instinct in (twin, keeper):
        write_numbers(run, instinct)
    run.instincts.move(twin, layout.ARCHIVE)
