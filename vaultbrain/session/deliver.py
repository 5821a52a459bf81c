"""Give each rule to an agent once: at its start, or at the first prompt or call it bears on."""

import os
from collections.abc import Iterable
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

from vaultbrain.checks.effects import runs_of
from vaultbrain.checks.shell import Command, commands, git_words
from vaultbrain.errors import VaultError
from vaultbrain.records.actions import GIVEN
from vaultbrain.rules import relevance
from vaultbrain.rules.index import Entry, Index
from vaultbrain.rules.relevance import Page, StartPage, heading_for
from vaultbrain.session import CODEX, GEMINI, status
from vaultbrain.session.state import Session
from vaultbrain.session.tool_call import ToolCall
from vaultbrain.store.cache import file_version

if TYPE_CHECKING:
    from vaultbrain.rules.instructions.overlap import Loaded

_START_SECONDS, _LATER_SECONDS = 1.3, 6
# How many rules and bytes one occasion may bring. The rest come with the next such occasion.
AT_A_PROMPT, AT_A_COMMAND, AT_A_PATH = (8, 3000), (8, 3000), (100, 6000)
_AHEAD = 8  # How many rules come ahead of the first commit, and of the first push.
_KEEP_THE_START = (CODEX, GEMINI)  # A resumed session still holds what its first start was told.
_LARGEST_ANSWER = 9400  # Of all that one hook adds, with room for a note after it.
_LOAD_NO_FILES = ("Explore", "Plan")  # Claude Code's sub-agents that get no CLAUDE.md.


class _Given:
    """What one agent has in its context, in one note for each time that it was told rules."""

    def __init__(self, session: Session, child: str | None = None) -> None:
        self._notes = session.notes.on("given", child or "")
        self._told = self._notes.read()

    def keys(self) -> set[str]:
        """A key is a digest, never a rule's words."""
        return {key for note in self._told for key in note["keys"]}

    def owed(self) -> str:
        """The agent's name, if its start ran out of time and has to be made good."""
        return next((note["owed"] for note in reversed(self._told) if note["at_start"]), "")

    def forget(self, *, only_start: bool) -> None:
        if self._told:
            self._told = [note for note in self._told if only_start and not note["at_start"]]
            self._notes.replace(*self._told)

    def note_start(self, keys: list[str], owed: str) -> None:
        self._told.append({"keys": keys, "at_start": True, "owed": owed})
        self._notes.add(self._told[-1])

    def claim(self, keys: list[str]) -> set[str]:
        """Hooks run side by side. Return the keys that no other one has claimed first."""
        before = self._notes.update(lambda told: [*told, {"keys": keys, "at_start": False}])
        return set(keys).difference(*(note["keys"] for note in before))


class _Start(NamedTuple):
    lines: list[tuple[str, str, str, str]]  # Heading, text, key, and a rule's id or "" for a seed.
    in_files: list[str]  # The keys of the rules that the client's own files hold in other words.
    closing: str


def at_start(
    session: Session, agent: str, cause: str = "startup", child: str | None = None
) -> bool:
    """Return whether the vault could be read in time. If not, the next hook makes it good."""
    given, is_current = _Given(session, child), False
    with status.noted(session.client, status.READ):
        if cause in ("compact", "clear"):
            given.forget(only_start=False)
        elif cause == "startup" or (cause == "resume" and session.client not in _KEEP_THE_START):
            given.forget(only_start=True)
        with session.index(_START_SECONDS) as index:
            _give_start(session, given, index, agent)
        is_current = index.is_current
        if index.header.warnings:
            raise VaultError("; ".join(index.header.warnings))
    return is_current


def at_prompt(session: Session, prompt: str) -> None:
    given = _Given(session)
    seconds = _LATER_SECONDS if given.owed() else _START_SECONDS
    with status.noted(session.client, status.READ), session.index(seconds) as index:
        if agent := given.owed():
            _give_start(session, given, index, agent)
        _give(session, given, index, relevance.to_prompt(index, prompt, given.keys()), AT_A_PROMPT)


def after_tool(session: Session, call: ToolCall) -> None:
    if not (call.command or call.writes or call.reads):
        return
    given = _Given(session, call.child)
    with status.errors_noted(session.client, status.READ), session.index(_START_SECONDS) as index:
        if agent := given.owed():
            _give_start(session, given, index, agent)
        if call.command:
            parsed = commands(call.command) or []
            lines = [each.words for each in parsed]
            named = [call.absolute(word) for line in lines for word in line[1:20] if "." in word]
            paths = session.in_project(filter(os.path.isfile, named))
            entries, limits = relevance.to_commands(index, lines, paths), AT_A_COMMAND
            ahead = _steps_ahead(session, call, parsed)
        else:
            paths = session.in_project([*call.writes, *call.reads])
            added = " ".join(call.writes.values())
            entries, limits = relevance.to_paths(index, paths, added), AT_A_PATH
            ahead = ["git commit"] if call.writes and paths else []
        # With the result of a commit or a push, its rules would come too late.
        entries = chain(entries, islice(relevance.to_steps(index, ahead), _AHEAD))
        _give(session, given, index, entries, limits)


def _steps_ahead(session: Session, call: ToolCall, line: list[Command]) -> list[str]:
    """Changing or staging a file of the project leads to a commit, and that to a push."""
    verbs = [verb for command in line for verb in git_words(command)[:1]]
    if "commit" in verbs:
        return ["git push", "gh pr"]
    changes = [each for run in runs_of(line, call.directory) for each in run.changes]
    paths = [call.absolute(each.path) for each in changes if not each.is_leftover]
    return ["git commit"] if "add" in verbs or session.in_project(paths) else []


def _give_start(session: Session, given: _Given, index: Index, agent: str) -> None:
    start, known = _start(session, index, agent), given.keys()
    page, keys, rule_ids = Page(), [], []
    for heading, text, key, rule_id in start.lines:
        if key not in known:
            page.add(heading, text)
            keys.append(key)
            rule_ids.append(rule_id)
    if keys or (start.closing and not known):
        session.for_model.append(page.text(start.closing))
    given.note_start(keys + start.in_files, owed="" if index.is_current else agent)
    session.count(GIVEN, filter(None, rule_ids))


def _start(session: Session, index: Index, agent: str) -> _Start:
    """Comparing every rule with the client's own files is slow, so the answer is cached."""
    from vaultbrain.rules.instructions import places

    folder, root = _folder(session), session.project.root
    files = [] if agent in _LOAD_NO_FILES else places.loaded(session.client, root, folder)
    name = repr(["start", index.subject.key, session.client, folder, agent])
    version = [index.made, [[path, file_version(path)] for path in files]]
    if kept := index.cache.recall(name, version):
        return _Start(*kept)
    start = _compose_start(session, index, agent)
    if index.is_current:
        index.cache.remember(name, version, start)
    return start


def _compose_start(session: Session, index: Index, agent: str) -> _Start:
    from vaultbrain.curation.context import seeds_for
    from vaultbrain.records.digest import digest

    size = index.header.size
    loaded = _loaded(session) if size and agent not in _LOAD_NO_FILES else None
    seeds = []
    # If it is not current, the vault is still being read, and a later hook gives the seeds.
    if index.is_current and index.subject.location:
        with session.reader() as reader:
            seeds = seeds_for(reader, index.subject, agent)
    page = StartPage(index.header.budget)
    page.fill(index.entries(), size, seeds, _folder(session), loaded)
    lines = [
        (heading, text, entry.key, entry.id) if entry else (heading, text, digest(text)[:12], "")
        for heading, text, entry in page.lines
    ]
    return _Start(lines, [entry.key for entry in page.in_files], page.closing)


def _give(
    session: Session, given: _Given, index: Index, entries: Iterable[Entry], limits: tuple[int, int]
) -> None:
    """Give the first entries that are new to the agent, within a number and a size in bytes.

    Sections cannot be cut to size, so they may fill all the room that a hook has.
    """
    most, size = limits
    said = sum(len(text.encode("utf-8", "replace")) for text in session.for_model)
    trial, spare = Page(size=_LARGEST_ANSWER - said), max(0, _LARGEST_ANSWER - said - size)
    known, loaded, chosen, in_files = given.keys(), None, [], []
    for entry in relevance.with_sections(index, entries, known):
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


def _loaded(session: Session) -> "Loaded":
    from vaultbrain.rules.instructions.overlap import Loaded

    return Loaded(session.client, session.project.root, _folder(session))


def _folder(session: Session) -> str:
    return session.from_root(session.project.directory)
