"""Connect and disconnect a client, and tell `doctor` whether a connection works.

Each connection has a footprint: a file that says what disconnecting has to put back.
"""

import difflib
import json
import os
import shutil
import time
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from vaultbrain.clients import CLIENTS, footprint_path, footprints_folder, module_of
from vaultbrain.clients.settings import Edit, Lines, Memo
from vaultbrain.clients.stored import MISSHAPEN
from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import clock, json_text
from vaultbrain.records.redaction import redact
from vaultbrain.records.text import decode, dump_json, encoded, load_json
from vaultbrain.session import state
from vaultbrain.store import local_state
from vaultbrain.store.checkouts import holds_home
from vaultbrain.store.files import listing, read_if_present, write_atomically
from vaultbrain.store.location import OFF, find_repository
from vaultbrain.store.projects import Project, identify

Footprint = dict[str, Any]


@dataclass
class Change:
    path: Path
    what: str
    before: bytes | None
    after: bytes | None

    @property
    def action(self) -> str:
        if self.before == self.after:
            return "unchanged"
        return "created" if self.before is None else "removed" if self.after is None else "changed"

    def diff(self) -> str:
        """Without context lines, since the user's settings may hold keys."""
        old, new = (decode(data or b"").splitlines() for data in (self.before, self.after))
        return redact("\n".join(list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]))

    def write(self) -> None:
        try:
            if self.action == "removed":
                self.path.resolve().unlink()
            elif self.action != "unchanged":
                write_atomically(str(self.path), self.after or b"", users_own=True)
        except OSError as error:
            raise VaultError(f"cannot write {self.path}: {error.strerror}") from None


class Connection:
    """A client's settings for one project, or with no project for the user."""

    def __init__(self, client: str, project: Project | None) -> None:
        self.client, self.settings, self.project = client, module_of(client), project
        name, root = (project.name, project.root) if project else (None, None)
        is_in_home = self.settings.USER_FILES_ONLY
        self.edits = self.settings.edits(Path(root) if root else None)
        if root and not is_in_home:
            self.edits += _exclusions(Path(root), self.edits)
        self.footprint_path = footprint_path(client, name if is_in_home else root)
        others = {p: _read_footprint(p) for p in listing(footprints_folder(client), ".json")}
        self.moved_from = self._footprint_before_move(others) if root and not is_in_home else None
        own = others.pop(self.moved_from or self.footprint_path, {})
        # Connections through the user's files share them, and worktrees share some.
        self.sharers = {
            path: other
            for path, other in others.items()
            if is_in_home or _one_repository(root, other.get("root"))
        }
        # The user's files may hold entries for folders that the project has been in before.
        roots = {*own.get("former", ()), own.get("root") or ""} - {"", root}
        former = sorted(old for old in roots if footprint_path(client, old) not in others)
        self.left_behind = [
            edit
            for old in former
            for edit in self.settings.edits(Path(old))
            if not edit.path.is_relative_to(old)
        ]
        known = next(filter(None, [own, *self.sharers.values()]), {})
        self.footprint: Footprint = {"project": name, "root": root, "former": former}
        self.footprint |= self._own_part(known)

    @property
    def exists(self) -> bool:
        return os.path.exists(self.moved_from or self.footprint_path)

    def to_connect(self) -> list[Change]:
        """Work out every change before making one, so that a bad file stops them all."""
        return [self._change(edit, edit.apply) for edit in self.edits]

    def to_disconnect(self) -> list[Change]:
        in_use = {key for other in self.sharers.values() for key in other.get("memos", ())}
        changes: dict[Path, Change] = {}
        for edit in (*self.edits, *self.left_behind):
            if edit.key not in in_use:
                changes[edit.path] = self._change(edit, edit.undo, changes.get(edit.path))
        return list(changes.values())

    def connect(self, changes: list[Change]) -> None:
        new = {str(p) for c in changes for p in (c.path, *c.path.parents) if not p.exists()}
        self.footprint["created"] = sorted(new.union(self.footprint["created"]))
        write_atomically(self.footprint_path, dump_json(self.footprint))
        if self.moved_from:
            os.remove(self.moved_from)
        for change in changes:
            change.write()

    def disconnect(self, changes: list[Change]) -> None:
        for change in changes:
            change.write()
        for path in reversed(self.footprint["created"] if changes else []):
            with suppress(OSError):  # Not a folder, or in use by now.
                os.rmdir(path)
        Path(self.moved_from or self.footprint_path).unlink(missing_ok=True)

    def drift(self) -> list[str]:
        """Settings that no longer hold what connecting would write, as after an upgrade."""
        cure = f"vaultbrain connect {self.client}{'' if self.project else ' --user'}"
        try:
            stale = [change for change in self.to_connect() if change.action != "unchanged"]
        except VaultError as error:
            return [str(error)]
        return [f"{each.path}: {each.what} missing or out of date; run `{cure}`" for each in stale]

    def _footprint_before_move(self, footprints: dict[str, Footprint]) -> str | None:
        """If our hooks came here with the folder, the footprint that names where it was."""
        hooks, name = self.edits[0].path, self.project and self.project.name
        if self.footprint_path in footprints or not hooks.is_file():
            return None
        for path, known in footprints.items():
            if known.get("project") == name and not os.path.isdir(known["root"]):
                return path if b"client_hook.py" in hooks.read_bytes() else None
        return None

    def _own_part(self, known: Footprint) -> Footprint:
        """What a footprint says of this connection's files, where they now are."""

        def here(path: str) -> str:
            if self.moved_from and self.project and Path(path).is_relative_to(known["root"]):
                return self.project.root + path.removeprefix(known["root"])
            return path

        edits = [*self.edits, *self.left_behind]
        ours = {str(path) for edit in edits for path in (edit.key, edit.path, *edit.path.parents)}
        memos = {here(key): memo for key, memo in known.get("memos", {}).items()}
        return {
            "created": [path for path in map(here, known.get("created", ())) if path in ours],
            "memos": {key: memo for key, memo in memos.items() if key in ours},
        }

    def _change(
        self, edit: Edit, rewrite: Callable[[str, Memo], str], earlier: Change | None = None
    ) -> Change:
        """`earlier` is a change to the same file that has not been written yet."""
        try:
            before = read_if_present(str(edit.path))
            text = decode((earlier.after if earlier else before) or b"")
            after = rewrite(text, self.footprint["memos"].setdefault(edit.key, {}))
        except (InvalidInput, OSError) as error:
            line = f":{error.line}" if isinstance(error, InvalidInput) and error.line else ""
            raise VaultError(
                f"{edit.path}{line}: {error}. Nothing was changed; mend the file and try again"
            ) from None
        if after == text:
            return earlier or Change(edit.path, edit.what, before, before)
        is_new = str(edit.path) in self.footprint["created"]
        if (is_new and after.strip() in ("", "{}")) or not (after or self.exists):
            return Change(edit.path, edit.what, before, None)
        return Change(edit.path, edit.what, before, encoded(after, before))


class SharedHooks(Connection):
    """The one file of hooks that a project commits. Any clone can take them out again."""

    def __init__(self, client: str, project: Project) -> None:
        if holds_home(project.root):
            raise VaultError("shared hooks belong to a project; run this in its folder")
        self.client, self.settings, self.project = client, module_of(client), project
        self._root = Path(project.root)
        self.edits = [self.settings.shared_edit(self._root)]
        self.footprint_path = footprint_path(os.path.join(client, "shared"), project.root)
        self.moved_from, self.sharers, self.left_behind = None, {}, []
        self.footprint = self._own_part(_read_footprint(self.footprint_path))

    @property
    def is_in_place(self) -> bool:
        """Whether the file holds them, whoever wrote it."""
        with suppress(VaultError):
            return any(change.action != "unchanged" for change in self.to_disconnect())
        return False

    def to_disconnect(self) -> list[Change]:
        path = self.edits[0].path
        if path.exists() and not self.exists:
            # Another clone wrote them. What holds nothing else was made for them.
            made = [each for each in (path, *path.parents) if self._root in each.parents]
            self.footprint["created"] = sorted(map(str, made))
        return super().to_disconnect()


def _exclusions(root: Path, edits: list[Edit]) -> list[Edit]:
    if not (repository := find_repository(str(root))):
        return []
    inside = [edit.path for edit in edits if edit.path.parent.parent.is_relative_to(root)]
    lines = [f"/{path.relative_to(root).as_posix()}" for path in inside]
    exclude = Path(repository[1], "info", "exclude")
    return [Lines(exclude, "the lines that keep these files out of Git", lines)]


def _one_repository(*roots: str | None) -> bool:
    found = [find_repository(root) if root and os.path.isdir(root) else None for root in roots]
    return all(found) and len({os.path.realpath(each[1]) for each in found if each}) == 1


def _read_footprint(path: str) -> Footprint:
    """Without one, our entries are still known by their commands; only empty leftovers stay."""
    try:
        return dict(load_json(read_if_present(path) or b""))
    except InvalidInput:
        return {}


_LINGER_SECONDS = 3600
_NEVER_RAN = (
    "no hook has run yet. Start a session here, and trust the folder if you are asked. "
    "If this stays, your organisation's settings may allow only its own hooks"
)
_FAILED_TO = {
    state.RUN: "a hook failed",
    state.CAPTURE: "could not write to the vault",
    state.READ: "could not read the vault",
    state.CURATE: "idle curation failed",
    "learn": "the daily `vaultbrain learn` failed",
}


@dataclass
class ClientCheck:
    client: str
    connected: bool
    summary: str
    last_captured: str | None
    last_injected: str | None
    problems: list[str] = field(default_factory=list)
    is_shared: bool = False  # Served by the project's shared hooks alone.
    warnings: list[str] = field(default_factory=list)


def client_checks(directory: str | os.PathLike[str]) -> list[ClientCheck]:
    project = identify(directory)
    return [_check(client, project) for client in CLIENTS]


def _check(client: str, project: Project) -> ClientCheck:
    scopes = {"this project": Connection(client, project), "the user": Connection(client, None)}
    connected = {scope: connection for scope, connection in scopes.items() if connection.exists}
    steps, cure = (state.CAPTURE, state.INJECT), f"run `vaultbrain connect {client}`"
    captured, injected = (_stamp(_last(client, s, "ok", project.name)["at"]) for s in steps)
    check = ClientCheck(client, True, "", captured, injected)
    if connected:
        check.summary = (
            f"connected for {' and '.join(connected)};"
            f" last captured {captured or 'never'}, last injected {injected or 'never'}"
            f"{'' if project.captures else '; this project has opted out of capture'}"
        )
        _check_hooks(check, project, list(connected.values()))
    elif not holds_home(project.root) and SharedHooks(client, project).is_in_place:
        check.is_shared, check.problems = True, _troubles(client, project.name)
        check.summary = "the project's shared hooks give and check its rules;"
        check.summary += f" to keep what you teach the agent too, {cure}"
        if not shutil.which("vaultbrain"):
            check.problems.append("the shared hooks cannot find `vaultbrain`; put it on the PATH")
    else:
        check.connected, check.summary = False, f"not connected here; {cure}"
    return check


def _check_hooks(check: ClientCheck, project: Project, connections: list[Connection]) -> None:
    client, problems = check.client, check.problems
    problems += [text for each in connections for text in each.drift()]
    problems += _troubles(client, project.name)
    if switch := switched_off(client, Path(project.root)):
        problems.append(f"no hook runs, because of {switch}; take that setting out")
    if os.environ.get("VAULTBRAIN_HOOKS", "").lower() in OFF:
        problems.append("no hook acts while VAULTBRAIN_HOOKS is off; unset it")
    # Trust is given to a hook's exact text, so hooks that have changed need it again.
    step, ran = module_of(client).LAST_STEP, _last(client, state.RUN, "ok", "")["at"]
    hooks = [each.edits[0].path for each in connections]
    if step and not switch and any(ran < path.stat().st_mtime for path in hooks if path.exists()):
        problems.append(f"no hook has run yet. {step}")
    check.warnings = [] if ran or problems else [_NEVER_RAN]


def switched_off(client: str, root: Path) -> str | None:
    """The setting and file that keep our hooks from running in a project, if any do."""
    for name, off, paths in module_of(client).switches(root):
        held = [(value, path) for path in paths if (value := _setting(path, name)) is not None]
        for value, path in held if isinstance(off, str) else held[:1]:  # Lists add up.
            if isinstance(value, list) and off in value:
                return f'"{off}" under {name} in {path}'
            if bool(value) == off:
                return f"{name} in {path}"
    return None


def _setting(path: Path, name: str) -> Any:
    """The value under a dotted name, or None if it is not there or cannot be read."""
    try:
        text = path.read_text("utf-8-sig")
        is_toml = path.suffix == ".toml"
        value = tomllib.loads(text) if is_toml else json.loads(json_text.without_comments(text))
        for key in name.split("."):
            value = value[key]
    except (OSError, *MISSHAPEN):
        return None
    return value


def _troubles(client: str, project: str) -> list[str]:
    """What went wrong in each step, here or in no project, unless the step has worked since."""
    found = []
    for step, failure in _FAILED_TO.items():
        trouble = _last(client, step, "trouble", project, "")
        when = trouble["at"]
        # One kind of hook may fail every time while the others, in between, run well.
        lingers = step == state.RUN and time.time() - when < _LINGER_SECONDS
        if when and (lingers or when >= _last(client, step, "ok", project, "")["at"]):
            found.append(f"{failure} at {_stamp(when)}: {trouble['cause']}")
    try:
        local_state.Notes("doctor").replace(time.time())
    except local_state.StateError as error:
        found.append(f"hooks cannot keep their notes: {error}. Make it a file that you can write")
    return found


def _last(client: str, step: str, result: str, *projects: str) -> dict[str, Any]:
    notes = (state.results(client, step, result, each).last({"at": 0}) for each in projects)
    return dict(max(notes, key=lambda note: note["at"]))


def _stamp(seconds: float) -> str | None:
    return clock.stamp(datetime.fromtimestamp(int(seconds), UTC)) if seconds else None
