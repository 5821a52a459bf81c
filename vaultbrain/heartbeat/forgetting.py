"""Carrying out a tombstone: blanking a text in every file that the product wrote it to."""

from collections.abc import Iterator

from vaultbrain.heartbeat import candidates, classify
from vaultbrain.heartbeat.extract import set_phrases
from vaultbrain.heartbeat.run import Run
from vaultbrain.learning.phrases import parse_phrase
from vaultbrain.learning.words import words
from vaultbrain.records import events, layout
from vaultbrain.records.events import Event
from vaultbrain.records.markdown import inert
from vaultbrain.store import feed, ledger


def blank_everywhere(run: Run, incoming: list[Event]) -> None:
    withdrawals = run.state.withdrawals
    run.forgotten = [event for event in incoming if withdrawals.honoured(event) != event]
    for path in run.draft.paths(layout.LEDGER):
        batch = ledger.parse(run.draft.read(path) or b"")
        if hit := [event for event in batch if withdrawals.honoured(event) != event]:
            run.forgotten += hit
            run.draft.write(path, feed.dump(map(withdrawals.honoured, batch)))
    for event in run.forgotten:
        if event["action"] == events.DISPATCH:
            _blank_episode(run, event)
    tasks = {(e["god"], events.signature(e)) for e in run.forgotten if "god" in e}
    for agent, task in sorted(tasks):
        _unlearn(run, agent, words(task))


def texts(run: Run) -> set[str]:
    """Return the words that this run has forgotten."""
    held = [event[field] for event in run.forgotten for field in events.FREE_TEXT if field in event]
    return set(leaves(held))


def leaves(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from leaves(child)


def _blank_episode(run: Run, event: Event) -> None:
    path = classify.episode_path(event["god"], event["ts"][:10])
    if episode := run.draft.read(path):
        task = f" {inert(events.signature(event))} → ".encode()
        run.draft.write(path, episode.replace(task, " (forgotten) → ".encode()))


def _unlearn(run: Run, agent: str, task_words: frozenset[str]) -> None:
    """Drop the phrases that the text could have taught. Those that others teach are mined again."""

    def taught(text: str) -> bool:
        phrase = parse_phrase(text)
        return phrase.required <= task_words or bool(phrase.excluded & task_words)

    run.relearn.add(agent)
    for instinct in run.shelf.empirical(agent):
        for project, phrases in instinct.learned.items():
            set_phrases(run, instinct, project, {t: s for t, s in phrases.items() if not taught(t)})
        trigger = instinct.fields.get("trigger")
        if trigger and taught(trigger) and candidates.is_headline(run, instinct, trigger):
            candidates.set_headline(run, instinct, None)
