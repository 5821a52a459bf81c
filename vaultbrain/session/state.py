"""One agent session, in terms that are the same for every client.

It holds the answer that a hook builds up, notes how each step went, and follows the project, which
can change as the agent's shell moves and its calls reach into other folders.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from vaultbrain.errors import VaultError
from vaultbrain.records.actions import counted_as
from vaultbrain.records.text import END_MARKER, MARKER
from vaultbrain.store import checkouts, files, local_state, projects
from vaultbrain.store.checkouts import FOLDER, SUBMODULE, is_within
from vaultbrain.store.local_state import Notes, StateError
from vaultbrain.store.location import Location, find_repository, open_location
from vaultbrain.store.projects import identify, vault_if_any

if TYPE_CHECKING:
    from vaultbrain.rules.index import Index
    from vaultbrain.session.tool_call import ToolCall
    from vaultbrain.store.reader import Reader

Note = dict[str, Any]

# `doctor` reports when each of these last worked and last went wrong.
RUN, CAPTURE, READ, INJECT, CURATE = "run", "capture", "read", "inject", "curate"

_MOST_WARNINGS = 3  # After that many sessions, only `doctor` and `project` go on saying it.
_MOST_REPOSITORIES = 20


class Session:
    def __init__(
        self, client: str, name: str, directory: str, transcript: str | None = None
    ) -> None:
        self.client, self.name, self.transcript = client, name, transcript
        self.project = identify(directory)
        self.is_shared = False  # Served by the hooks that the project has committed.
        self.log = self.notes("session")  # Prompts and dispatches, as `note` adds them.
        self.turn = self.notes("turn")  # What guards have stopped and said in this turn.
        self.turn_debts = self.notes("turn debt")  # Commands that are owed by the turn's end.
        self.visited = self.notes("place")  # The root and kind of each checkout it has been in.
        self.for_model: list[str] = []
        self.for_user: list[str] = []
        self.denial: str | None = None  # Why the call that is about to run must not.
        self.continuation: str | None = None  # Why the turn must not end yet.

    def notes(self, topic: str, *key: str) -> Notes:
        """What this session keeps under a topic of the local state."""
        return Notes(topic, self.client, self.name, *key)

    def note(self, kind: str, **facts: object) -> None:
        if self.project.captures and self.learns:
            self.log.add({"kind": kind, "at": time.time(), **facts})

    def logged(self, *kinds: str) -> list[Note]:
        return [note for note in self.log.read() if note["kind"] in kinds]

    def tell_model(self, text: str) -> None:
        self.for_model.append(marked(text))

    def show(self, notices: Notes) -> None:
        """Show the user the lines that another process has left."""
        with suppress(StateError):
            self.for_user += notices.take()

    def attempt(self, step: str, *, whole: bool = True) -> AbstractContextManager[None]:
        return attempt(self.client, step, self.project.name, whole=whole)

    @property
    def learns(self) -> bool:
        """True with a vault and the person's own hooks. Else rules are only given and checked."""
        try:
            return not self.is_shared and bool(vault_if_any(directory=self.project.directory))
        except VaultError:  # The routes cannot be read. Each step that needs them says so.
            return True

    def vault(self) -> str:
        return projects.find_vault(directory=self.project.directory)

    def reader(self) -> Reader:
        from vaultbrain.store.reader import Reader

        return Reader(self.vault())

    def index(self, seconds: float = 1.3) -> Index:
        """The project's rules. A large index that is being rebuilt is waited for only so long."""
        from vaultbrain.rules import indexing
        from vaultbrain.rules.index import Subject

        project = self.project
        subject = Subject(self._location(), project.name, project.stacks, project.root)
        return indexing.in_time(subject, seconds)

    def count(self, usage: str, rule_ids: Iterable[str]) -> None:
        """Count that these rules were given, broken and so on."""
        if self.project.captures and (location := self._location()):
            names = [counted_as(self.project.name, name) for name in rule_ids]
            local_state.note_usage(location, self.project.name, self.name, usage, names)

    def from_root(self, path: str) -> str:
        """Empty for the project's root itself, and for what is outside it."""
        inside = path.removeprefix(os.path.join(self.project.root, ""))
        return "" if inside == path else inside.replace(os.sep, "/")

    def in_project(self, paths: Iterable[str]) -> list[str]:
        """Those in any checkout of the project, from its root."""
        inside = (self.from_root(self.in_this_checkout(path) or "") for path in paths)
        return [path for path in inside if path]

    def in_this_checkout(self, path: str) -> str | None:
        """A path in any checkout of the project, as in this one. None if it is another's."""
        root, path = self.project.root, os.path.realpath(path)
        top, _ = find_repository(path) or (root, "")
        if top == root or checkouts.holds_home(top):
            return path
        if (other := identify(top)).name == self.project.name:
            return os.path.normpath(os.path.join(root, os.path.relpath(path, other.root)))
        return path if is_within(path, root) else None

    def _location(self) -> Location | None:
        """None where no vault was ever set up. One that is set up and missing is an error."""
        vault = vault_if_any(directory=self.project.directory)
        return open_location(vault) if vault else None


def marked(text: str) -> str:
    """Wrap the product's own words, so that they are never learned from."""
    return f"{MARKER}\n{text}\n{END_MARKER}"


def shell_notices() -> Notes:
    """Lines on what an agent's own commands changed. A command does not know its session."""
    return Notes("notice")


@contextmanager
def attempt(client: str, step: str, project: str = "", *, whole: bool = True) -> Iterator[None]:
    """Note for `doctor` how a block went, and keep its errors from the agent.

    Unless the block is the `whole` step, its success does not show that the step works.
    """
    try:
        yield
    except Exception as error:
        note_result(client, step, project, cause_of(error))
    else:
        if whole:
            note_result(client, step, project)


def note_result(client: str, step: str, project: str = "", trouble: str | None = None) -> None:
    notes = results(client, step, "ok" if trouble is None else "trouble", project)
    with suppress(StateError):  # There is nowhere left to say it; `doctor` checks the state itself.
        notes.replace({"at": time.time(), "cause": trouble})


def results(client: str, step: str, result: str, project: str = "") -> Notes:
    """When a step was last `ok` or in `trouble`. A vault is curated for all projects at once."""
    return Notes("status", client, step, result, "" if step == CURATE else project)


def cause_of(error: Exception) -> str:
    from vaultbrain.records.redaction import redact

    expected = isinstance(error, VaultError | OSError)
    message = str(error) if expected else f"{type(error).__name__}: {error}"
    return redact(message[:4000])[:1000]


def settle_project(session: Session, cause: str) -> None:
    """Settle the project at a start, and tell the user of rules that this session is not given."""
    if cause == "compact":
        # It goes on where it was, with the other projects' rules forgotten.
        follow_project(session)
        visited = [*session.visited.read()[:1], [session.project.root, ""]]
    else:
        session.project = identify(session.project.directory, afresh=True, hurried=True)
        visited = [[session.project.root, session.project.checkout.kind]]
    with suppress(OSError):  # Then each hook goes by its own folder.
        session.visited.replace(*visited)
    checkout = session.project.checkout
    named = checkout.pinned or session.project.name != checkout.name
    if not (cause == "compact" or checkout.settled or named or session.is_shared):
        _tell_of_other_rules(session)


def follow_project(session: Session, call: ToolCall | None = None) -> None:
    """Make `session.project` the one that this call, or else this prompt, is about."""
    here = session.project
    if here.checkout.kind not in (FOLDER, SUBMODULE):
        return
    (first, first_kind), *later = session.visited.read() or [[here.root, ""]]
    # A submodule, or a plain folder not seen before, belongs to the project that it lies in.
    is_part = first_kind != FOLDER if here.checkout.kind == SUBMODULE else not here.checkout.known
    is_below = first != here.root and is_within(here.root, first)
    if is_part and is_below and not checkouts.holds_home(first):
        session.project = identify(first)
        session.project.directory = here.directory
        session.project.captures &= here.captures
    if session.project.checkout.kind != FOLDER:
        return
    # From a plain folder, go by the repository that the call reaches, or the only one so far.
    if call:
        paths = [call.directory, *call.writes, *call.reads, *call.named_paths()]
        found = filter(None, (find_repository(os.path.realpath(path)) for path in paths))
        roots = [root for root, _ in found if not checkouts.holds_home(root)][:1]
    else:
        roots = [] if session.project.checkout.known else [root for root, _ in later]
    if len(set(roots)) == 1:
        session.project = identify(roots[0])


def has_just_arrived(session: Session) -> bool:
    """True once for each project that a session enters after its start."""
    visited = [root for root, _ in session.visited.read()]
    project = session.project
    if not visited or project.root in visited:
        return False
    session.visited.add([project.root, project.checkout.kind])
    return all(identify(root).name != project.name for root in visited)


def _tell_of_other_rules(session: Session) -> None:
    project, checkout = session.project, session.project.checkout
    below = []
    with suppress(OSError):
        inside = files.listing(project.directory, "") if checkout.kind == FOLDER else []
        below = [path for path in inside if os.path.exists(f"{path}/.git")][:_MOST_REPOSITORIES]
    with projects.KnownProjects(hurried=True) as known:
        found = projects.doubts(project, known) if checkout.warnings < _MOST_WARNINGS else []
        under_todays_name = project.name == checkout.names[0] and known.has_rules(project.name)
        waiting = [os.path.basename(r) for r in below if known.has_rules(identify(r).name)]
    session.for_user += [f"vaultbrain: {projects.doubt_line(project.name, name)}" for name in found]
    if names := ", ".join(waiting):
        when = "A project's rules are given when the agent first works in it."
        session.for_user.append(f"vaultbrain: this session starts above {names}. {when}")
    checkout.warnings += bool(found)
    checkout.settled = under_todays_name and not (found or below)
    if found or checkout.settled:
        checkout.save()
