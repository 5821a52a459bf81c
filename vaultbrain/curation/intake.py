"""Intake: put each new event into the ledger once, read the inbox, and blank on `forget`."""

import os
from collections.abc import Iterator

from vaultbrain.errors import InvalidInput, Problem
from vaultbrain.experience import recording as experience
from vaultbrain.instincts import learning, stages
from vaultbrain.instincts.learning import set_phrases
from vaultbrain.records import actions, clock, events, layout, limits
from vaultbrain.records.digest import digest
from vaultbrain.records.document import Note
from vaultbrain.records.events import Event, strings_in
from vaultbrain.records.instinct import ADOPTION, NO_PROJECT, WRITTEN, parse_phrase
from vaultbrain.records.redaction import find_secrets
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import decode, did, inert
from vaultbrain.records.words import words
from vaultbrain.review import forget as reviews
from vaultbrain.rules import files as rule_files
from vaultbrain.rules.book import is_protected
from vaultbrain.rules.stages import note_events
from vaultbrain.store import feed, files, ledger
from vaultbrain.store.state import Run

_COMMON = ("id", "ts", "contributor", "session", "project", "dispatch_id")
_OUTCOME = ("outcome", "witness", "duration_ms", "tokens_used")
_DECIDED = (events.SUCCESS, events.FAILURE)
_LONGEST_TAG = 12


def intake(run: Run) -> list[str | None]:
    edits = learning.hand_edits(run)
    notes = _collect_notes(run)
    noticed = edits + notes + note_events(run)
    own = [events.identified(event, clock.stamp(run.now), "curator") for event in noticed]
    own_ids = {event["id"] for event in own}.difference(e["id"] for e in run.offered)
    new = _counted_once(run, _new(run, run.offered + own))
    protected = _protected_rules(run, new)
    batch = [event if event["id"] in own_ids else _admitted(run, event, protected) for event in new]
    withdrawals = run.state.withdrawals
    withdrawn = withdrawals.take(batch)
    if actions.FORGET in withdrawn:
        _blank_everywhere(run, batch, protected)
    run.segments, placed = ledger.append(run.draft, [withdrawals.honoured(e) for e in batch])
    placed = [(event, place) for event, place in placed if not withdrawals.retracted(event)]
    run.events = [event for event, _ in placed]
    run.retracted = actions.RETRACT in withdrawn
    if run.retracted:
        run.relearn.update(run.scores.metrics)
    if run.retracted or _amends_old_dispatch(run):
        run.state.scores = ledger.recount(run.draft.base, withdrawals)
    learning.restart_retargeted(run, edits)
    run.scores.receive(placed, run.policy)
    return [did("take in", len(batch), "event"), did("forget", len(run.forgotten), "text")]


def _new(run: Run, offered: list[Event]) -> list[Event]:
    by_key: dict[str, Event] = {}
    for event in sorted(offered, key=events.fold_order):
        by_key.setdefault(events.key_of(event), event)
    known, batch = ledger.known(run.draft, by_key), []
    for event in (event for key, event in by_key.items() if key not in known):
        if "project" in event:
            event = event | {"project": run.policy.project(event["project"])}
        batch.append(feed.clamped(event, clock.stamp(run.now)))
    return sorted(batch, key=events.fold_order)


def _amends_old_dispatch(run: Run) -> bool:
    """Whether an outcome changes for a dispatch that has left its agent's window."""
    names = [event["dispatch_id"] for event in run.events if event["action"] == actions.AMENDMENT]
    missing = [name for name in names if run.scores.find(name) is None]
    keys = [key for name in missing for key in events.dispatch_keys(name)]
    return bool(ledger.known(run.draft.base, keys))


def _protected_rules(run: Run, batch: list[Event]) -> list[Rule]:
    """A team's approved rules, which the batch's `forget` and `retract` must leave to review."""
    withdraws = any(event["action"] in (actions.FORGET, actions.RETRACT) for event in batch)
    stored = rule_files.load(run.draft)[0] if withdraws and run.policy.mode == "team" else []
    return [rule for rule in stored if is_protected(rule, run.policy)]


def _admitted(run: Run, event: Event, protected: list[Rule]) -> Event:
    """Take from an event, which any program may have sent, what it has no right to do.

    It keeps its id, so that its sender sees that it arrived and stops offering it.
    """
    if event["action"] == actions.INSTINCT_EDIT:
        return _void(run, event, "only the curator finds hand edits")
    if event["action"] not in (actions.FORGET, actions.RETRACT):
        return event
    data = dict(event["data"]) if isinstance(event.get("data"), dict) else {}
    spared = {name for rule in protected for name in (rule["id"], *rule.get("merged", ()))}
    if spared or "spared" in data:  # In the event, so that each replay spares the same rules.
        data["spared"] = sorted(spared)
    if event["action"] == actions.FORGET:
        named = list(strings_in(data.get("rules")))
        run.warnings += map(keeps_its_words, sorted(spared.intersection(named)))
        data["rules"] = [name for name in named if name not in spared]
    else:
        try:
            data["since"] = clock.stamp(clock.parse(data.get("since")))
        except InvalidInput:
            return _void(run, event, "a retraction needs a date")
    return {**event, "data": data}


def _void(run: Run, event: Event, reason: str) -> Event:
    run.warnings.append(f"the event {event['id']} has no effect: {reason}")
    return event | {"data": {}}


def keeps_its_words(rule_id: str) -> str:
    cure = f"run `vaultbrain rules remove {rule_id}`, have that merged, then forget it"
    return f"{rule_id} is approved, so it keeps its words: {cure}"


def _counted_once(run: Run, batch: list[Event]) -> list[Event]:
    """Turn each repeated dispatch into a mere record that it came, or into its first outcome.

    It keeps its id, so whoever sent it sees that it was taken. Two agents or two projects may use
    one `dispatch_id` for different dispatches.
    """
    dispatches = (event for event in batch if event["action"] == actions.DISPATCH)
    names = {event["dispatch_id"] for event in dispatches if "dispatch_id" in event}
    known = ledger.known(run.draft, map(events.handle_key, names))
    earlier = [each for each in run.scores.dispatches.values() if each.handle in known]
    decided = {(e.handle, e.agent, e.project): e.outcome in _DECIDED for e in earlier}
    too_old = known - {each.handle for each in earlier}  # Its agent and project are not known now.
    taken = []
    for event in batch:
        if event["action"] != actions.DISPATCH or "dispatch_id" not in event:
            taken.append(event)
            continue
        handle, settles = events.handle_key(event["dispatch_id"]), event.get("outcome") in _DECIDED
        key = handle, event["god"], event.get("project", NO_PROJECT)
        if handle in too_old or decided.get(key) or (key in decided and not settles):
            taken.append(_as(actions.REPEAT, event, _COMMON))
            continue
        taken.append(_as(actions.AMENDMENT, event, _COMMON + _OUTCOME) if key in decided else event)
        decided[key] = settles
    return taken


def _as(action: str, event: Event, fields: tuple[str, ...]) -> Event:
    return events.as_event({k: v for k, v in event.items() if k in fields} | {"action": action})


def _collect_notes(run: Run) -> list[Event]:
    """Read the notes that are new or changed into `run.notes`; return an event for each."""
    repo = run.draft.base.repo
    found: list[Event] = []
    untracked = repo.fields("ls-files", "-z", "--others", "--exclude-standard", "--", layout.INBOX)
    for path in sorted({*untracked, *run.draft.paths(layout.INBOX)}):
        if not path.lower().endswith((".md", ".txt")) or layout.stem(path).lower() == "readme":
            continue
        try:
            data = run.draft.read(path) or _untracked_note(repo.location.file(path))
            seen = digest(decode(data).splitlines())[:16]
            if run.state.notes.get(path) != seen and data:
                run.notes.append(_readable(path, data))
                run.draft.write(path, data)
                run.state.notes[path] = seen
                about = {"note": digest(path)[:16], "content": seen}
                found.append({"action": actions.INBOX_NOTE, "data": about})
        except InvalidInput as error:
            run.warnings.append(str(Problem(path, error.line, str(error))))
    return found


def _untracked_note(file: str) -> bytes:
    if os.path.islink(file) or not os.path.isfile(file):
        return b""
    limits.check_size(os.path.getsize(file), limits.RECORD_BYTES, "a record")
    return files.read_if_present(file) or b""


def _readable(path: str, data: bytes) -> Note:
    if secrets := find_secrets(decode(data)):
        line, kind = secrets[0]
        raise InvalidInput(f"holds a secret ({kind}), so it was left alone; take that out", line)
    return Note.parse(path, data)


def _blank_everywhere(run: Run, incoming: list[Event], protected: list[Rule]) -> None:
    """Carry out a tombstone: blank a text in every file that vaultbrain wrote it to."""
    withdrawals = run.state.withdrawals
    run.forgotten = [event for event in incoming if withdrawals.honoured(event) != event]
    for path in run.draft.paths(layout.LEDGER):
        batch = ledger.parse(run.draft.read(path) or b"")
        if hit := [event for event in batch if withdrawals.honoured(event) != event]:
            run.forgotten += hit
            run.draft.write(path, feed.dump(map(withdrawals.honoured, batch)))
    for event in run.forgotten:
        if event["action"] == actions.DISPATCH:
            _blank_episode(run, event)
    tasks = {(e["god"], events.signature(e)) for e in run.forgotten if "god" in e}
    phrases = {text for agent, task in sorted(tasks) for text in _unlearn(run, agent, words(task))}
    texts = forgettable_sentences(run.forgotten)

    def matches(text: str) -> bool:
        return text in phrases or any(forgotten in text for forgotten in texts)

    approved = {text for rule in protected for text in strings_in(rule["approved"]["words"])}
    reviews.blank(run.draft, lambda text: matches(text) and text not in approved)
    for instinct in run.instincts.empirical():
        if advice := instinct.approved.get("advice"):
            kept = {name: text for name, text in advice.items() if not matches(text)}
            run.instincts.update(instinct, {"approved": instinct.approved | {"advice": kept}})
    experience.blank(run.draft, lambda text: text not in phrases and matches(text))


def forgettable_sentences(batch: list[Event]) -> list[str]:
    """Return the events' free text, less the tags and keywords that many records share."""
    held = [text for event in batch for text in events.free_texts(event)]
    found = {text for text in events.strings_in(held) if text.strip()}
    return sorted(t for t in found if t in held or " " in t.strip() or len(t) > _LONGEST_TAG)


def _blank_episode(run: Run, event: Event) -> None:
    path = stages.episode_path(event["god"], event["ts"][:10])
    if episode := run.draft.read(path):
        task = f" {inert(events.signature(event))} → ".encode()
        run.draft.write(path, episode.replace(task, " (forgotten) → ".encode()))


def _unlearn(run: Run, agent: str, task_words: frozenset[str]) -> Iterator[str]:
    """Drop and yield each phrase the text could have taught. What others teach is mined again."""

    def taught(text: str) -> bool:
        phrase = parse_phrase(text)
        return phrase.required <= task_words or bool(phrase.excluded & task_words)

    run.relearn.add(agent)
    for instinct in run.instincts.empirical(agent):
        mined = (text for text, kind, *_ in instinct.phrases() if kind != WRITTEN)
        yield from filter(taught, mined)
        if (approved := instinct.approved) and approved["by"] != ADOPTION:
            kept = {text: n for text, n in approved["phrases"].items() if not taught(text)}
            run.instincts.update(instinct, {"approved": approved | {"phrases": kept}})
        for project, phrases in instinct.learned.items():
            set_phrases(run, instinct, project, {t: s for t, s in phrases.items() if not taught(t)})
        aliases = instinct.fields["aliases"]
        gone = [t for t in aliases if learning.is_mined_alias(run, instinct, t) and taught(t)]
        run.instincts.update(instinct, {"aliases": [t for t in aliases if t not in gone]})
        trigger = instinct.fields.get("trigger")
        if trigger and taught(trigger) and learning.is_headline(run, instinct, trigger):
            learning.set_headline(run, instinct, None)
