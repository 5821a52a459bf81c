"""Give each rule to an agent once: at its start, or at the first prompt or call it bears on."""

from __future__ import annotations

import os
from collections.abc import Iterable
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from vaultbrain.errors import VaultError
from vaultbrain.records.actions import GIVEN
from vaultbrain.rules import relevance
from vaultbrain.rules.index import Entry, Index
from vaultbrain.rules.relevance import Page, StartPage, heading_for
from vaultbrain.session import CODEX, GEMINI
from vaultbrain.session.state import READ, Session
from vaultbrain.store.files import stamp

if TYPE_CHECKING:
    from vaultbrain.rules.instructions.overlap import Loaded
    from vaultbrain.session.tool_call import ToolCall

_START_SECONDS, _LATER_SECONDS = 1.3, 6
# How many rules and bytes one occasion may bring. The rest come with the next such occasion.
AT_A_PROMPT, AT_A_COMMAND, AT_A_PATH = (8, 3000), (8, 3000), (100, 6000)
_AHEAD = 8  # How many rules come ahead of the first commit, and of the first push.
_KEEP_START = (CODEX, GEMINI)  # A resumed session still holds what its first start was told.
_LARGEST_ANSWER = 9400  # Of all that one hook adds, with room for a note after it.
_LOAD_NO_FILES = ("Explore", "Plan")  # Claude Code's sub-agents that get no CLAUDE.md.
_HINT = (
    "You added to an instruction file. If a line of code, a path or a command would show that the"
    " new rule was broken, it can be checked at every edit and commit. Finish the task, then offer"
    " that to the user: `vaultbrain check --guide` says how to write the check."
)


class _Given:
    """What one agent has in its context, in one note for each time that it was told rules."""

    def __init__(self, session: Session, child: str | None = None) -> None:
        self.notes = session.notes("given", child or "")
        told = self.notes.read()
        self.keys = {key for note in told for key in note["keys"]}  # Digests, never a rule's words.
        # The agent's name, if its start ran out of time and has to be given again.
        self.owed: str = next((note["owed"] for note in reversed(told) if note["at_start"]), "")

    def claim(self, keys: list[str]) -> set[str]:
        """Hooks run side by side. Return the keys that no other one has claimed first."""
        before = self.notes.update(lambda told: [*told, {"keys": keys, "at_start": False}])
        return set(keys).difference(*(note["keys"] for note in before))


def at_start(session: Session, agent: str, cause: str, child: str | None = None) -> bool:
    """Return whether the vault could be read in time. If not, a later hook gives the start."""
    notes, is_current = session.notes("given", child or ""), False
    lacks_start = cause == "startup" or (cause == "resume" and session.client not in _KEEP_START)
    with session.attempt(READ):
        if cause in ("compact", "clear"):
            notes.take()
        elif lacks_start and notes.read():
            notes.update(lambda told: [note for note in told if not note["at_start"]])
        with session.index(_START_SECONDS) as index:
            _give_start(session, _Given(session, child), index, agent)
        is_current = index.is_current
        if index.header.warnings:
            raise VaultError("; ".join(index.header.warnings))
    return is_current


def at_prompt(session: Session, prompt: str) -> None:
    given = _Given(session)
    seconds = _LATER_SECONDS if given.owed else _START_SECONDS
    with session.attempt(READ), session.index(seconds) as index:
        if given.owed:
            _give_start(session, given, index, given.owed)
        _give(session, given, index, relevance.to_prompt(index, prompt, given.keys), AT_A_PROMPT)


def after_tool(session: Session, call: ToolCall) -> None:
    if not (call.command or call.changes or call.reads):
        return
    given = _Given(session, call.child)
    with session.attempt(READ, whole=False), session.index(_START_SECONDS) as index:
        if given.owed:
            _give_start(session, given, index, given.owed)
        if call.command:
            lines = [run.command.words for run in call.runs]
            paths = session.in_project(filter(os.path.isfile, call.named_paths(holding=".")))
            entries, limits = relevance.to_commands(index, lines, paths), AT_A_COMMAND
        else:
            paths = session.in_project([*call.writes, *call.reads])
            added = " ".join(call.writes.values())
            entries, limits = relevance.to_paths(index, paths, added), AT_A_PATH
        # With the result of a commit or a push, its rules would come too late.
        ahead = relevance.to_steps(index, _steps_ahead(session, call))
        _give(session, given, index, chain(entries, islice(ahead, _AHEAD)), limits)
        _hint_at_checks(session, call)


def _steps_ahead(session: Session, call: ToolCall) -> list[str]:
    """Changing or staging a file of the project leads to a commit, and that to a push."""
    from vaultbrain.checks.shell import git_words

    verbs = [verb for run in call.runs for verb in git_words(run.command)[:1]]
    if "commit" in verbs:
        return ["git push", "gh pr"]
    changes = [each for run in call.runs for each in run.changes if not each.is_leftover]
    paths = [*call.writes, *(call.absolute(each.path) for each in changes)]
    return ["git commit"] if "add" in verbs or session.in_project(paths) else []


def _hint_at_checks(session: Session, call: ToolCall) -> None:
    """Say, once in a session, that a line added to an instruction file may be checkable."""
    for change in [*call.changes, *(each for run in call.runs for each in run.changes)]:
        path = change.path
        may_instruct = ".md" in path.lower() or "rules" in path.lower()
        if call.failed or not (may_instruct and change.added.strip()):
            continue
        from vaultbrain.rules.instructions import places

        if places.is_instruction_file(path) and places.is_shared(path, session.project.root):
            was_told = session.notes("hint").update(lambda _: [True])
            if not was_told:
                session.tell_model(_HINT)


def _give_start(session: Session, given: _Given, index: Index, agent: str) -> None:
    from vaultbrain.rules.instructions import places

    # Comparing every rule with the client's own files is slow, so the start is cached.
    folder, root = session.from_root(session.project.directory), session.project.root
    files = [] if agent in _LOAD_NO_FILES else places.loaded(session.client, root, folder)
    name = repr(["start page", index.subject.key, session.client, folder, agent])
    version = [index.made, [[path, stamp(path)] for path in files]]
    if not (start := index.cache.recall(name, version)):
        start = _compose_start(session, index, agent, folder)
        if index.is_current:
            index.cache.remember(name, version, start)
    page, new = Page(), [line for line in start["lines"] if line["key"] not in given.keys]
    for line in new:
        page.add(line["heading"], line["text"])
    if new or (start["closing"] and not given.keys):
        session.for_model.append(page.text(start["closing"]))
    keys = [line["key"] for line in new] + start["in_files"]
    given.keys.update(keys)
    given.notes.add({"keys": keys, "at_start": True, "owed": "" if index.is_current else agent})
    session.count(GIVEN, [line["id"] for line in new if line["id"]])


def _compose_start(session: Session, index: Index, agent: str, folder: str) -> dict[str, Any]:
    """`in_files` has the keys of the rules that the client's own files hold in other words."""
    from vaultbrain.curation.context import seeds_for
    from vaultbrain.records.digest import digest

    size = index.header.size
    loaded = _loaded(session) if size and agent not in _LOAD_NO_FILES else None
    seeds = []
    # If it is not current, the vault is still being read, and a later hook gives the seeds.
    if index.is_current and index.subject.location:
        with session.reader() as reader:
            seeds = seeds_for(reader, index.subject, agent)
    page, lines = StartPage(index.header.budget), []
    page.fill(index.entries(), size, seeds, folder, loaded)
    for heading, text, entry in page.lines:
        key, rule_id = (entry.key, entry.id) if entry else (digest(text)[:12], "")
        lines.append({"heading": heading, "text": text, "key": key, "id": rule_id})
    return {"lines": lines, "in_files": [e.key for e in page.in_files], "closing": page.closing}


def _give(
    session: Session, given: _Given, index: Index, entries: Iterable[Entry], limits: tuple[int, int]
) -> None:
    """Give the first entries that are new to the agent, within a number and a size in bytes.

    Sections cannot be cut to size, so they may fill all the room that a hook has.
    """
    most, size = limits
    said = sum(len(text.encode("utf-8", "replace")) for text in session.for_model)
    trial, spare = Page(size=_LARGEST_ANSWER - said), max(0, _LARGEST_ANSWER - said - size)
    loaded, chosen, in_files = None, [], []
    for entry in relevance.with_sections(index, entries, given.keys):
        loaded = loaded or _loaded(session)
        if loaded.holds(entry) or (line := loaded.beside_its_files(entry)) is None:
            in_files.append(entry.key)
        elif trial.add(heading_for(entry), line, 0 if entry.quote else spare):
            chosen.append((entry, line))
        elif chosen or entry.quote:
            break
        if sum(not each.quote for each, _ in chosen) == most:
            break
    if not (chosen or in_files):
        return
    ours = given.claim([entry.key for entry, _ in chosen] + in_files)
    if chosen := [(entry, line) for entry, line in chosen if entry.key in ours]:
        page = Page()
        for entry, line in chosen:
            page.add(heading_for(entry), line)
        session.for_model.append(page.text())
        session.count(GIVEN, [entry.id for entry, _ in chosen if entry.id])


def _loaded(session: Session) -> Loaded:
    from vaultbrain.rules.instructions.overlap import Loaded

    project = session.project
    return Loaded(session.client, project.root, session.from_root(project.directory))
