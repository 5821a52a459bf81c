"""Connect and disconnect a client, keeping a footprint of what has to be put back."""

import codecs
import contextlib
import difflib
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from vaultbrain.clients import CLIENTS, footprint_path, footprints_folder, module_of
from vaultbrain.clients.edits import Edit, Memo
from vaultbrain.clients.settings import edits_for, switched_off
from vaultbrain.curation.init import is_unmade
from vaultbrain.curation.join import team_vault_for
from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import clock
from vaultbrain.records.redaction import redact
from vaultbrain.records.text import decode, dump_json, load_json
from vaultbrain.session import status
from vaultbrain.store import local_state
from vaultbrain.store.checkouts import holds_home
from vaultbrain.store.files import listing, read_if_present, write_atomically
from vaultbrain.store.location import (
    DEFAULT_ROUTE,
    OFF,
    default_vault_path,
    find_repository,
    open_location,
    read_routes,
    set_project_vault,
    vault_of,
)
from vaultbrain.store.projects import Project, identify
from vaultbrain.vault import Vault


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


class Connection:
    """A client's settings for one project, or with no project for the user."""

    def __init__(self, client: str, project: Project | None) -> None:
        self.client, self.settings = client, module_of(client)
        place = project and (project.name if self.settings.USER_FILES_ONLY else project.root)
        self.footprint_path = footprint_path(client, place or None)
        root = project.root if project else None
        self.edits = edits_for(client, Path(root) if root else None)
        name = project.name if project else None
        self.moved_from = self._footprint_before_move(name)
        own = [self.footprint_path, *filter(None, [self.moved_from])]
        self.sharers = [path for path in self._sharing(root) if path not in own]
        known, last = _read_footprint([*own, *self.sharers]), _read_footprint(own)
        if self.moved_from:
            known = _moved(known, str(root))
        # The user's files may hold entries for folders that the project has been in before.
        roots = (*last.get("former", ()), last.get("root"))
        former = sorted({old for old in roots if old and old != root and not self._is_taken(old)})
        self.left_behind = [
            edit
            for old in former
            for edit in self.settings.edits(Path(old))
            if not edit.path.is_relative_to(old)
        ]
        edits = [*self.edits, *self.left_behind]
        ours = {str(path) for edit in edits for path in (edit.key, edit.path, *edit.path.parents)}
        self.footprint: dict[str, Any] = {
            "project": name,
            "root": root,
            "former": former,
            "created": [path for path in known["created"] if path in ours],
            "memos": {path: memo for path, memo in known["memos"].items() if path in ours},
        }

    @property
    def exists(self) -> bool:
        return os.path.exists(self.footprint_path) or bool(self.moved_from)

    def to_connect(self) -> list[Change]:
        """Work out every change before making one, so that a bad file stops them all."""
        return [self._change(edit, edit.apply) for edit in self.edits]

    def to_disconnect(self) -> list[Change]:
        in_use = {path for sharer in self.sharers for path in _read_footprint([sharer])["memos"]}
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
            _write(change)

    def disconnect(self, changes: list[Change]) -> None:
        for change in changes:
            _write(change)
        for path in reversed(self.footprint["created"] if changes else []):
            with contextlib.suppress(OSError):  # Not a folder, or in use by now.
                os.rmdir(path)
        Path(self.moved_from or self.footprint_path).unlink(missing_ok=True)

    def _sharing(self, root: str | None) -> list[str]:
        """Connections through the user's files share them, and worktrees share some."""
        paths = listing(footprints_folder(self.client), ".json")
        if self.settings.USER_FILES_ONLY:
            return paths
        return [
            each for each in paths if _one_repository(root, _read_footprint([each]).get("root"))
        ]

    def _is_taken(self, folder: str) -> bool:
        """Whether another project has since been connected in this folder."""
        path = footprint_path(self.client, folder)
        return path != self.moved_from and os.path.exists(path)

    def _footprint_before_move(self, project: str | None) -> str | None:
        """If our hooks came here with the folder, the footprint that names where it was."""
        hooks = self.edits[0].path
        if project is None or self.settings.USER_FILES_ONLY:
            return None
        if os.path.exists(self.footprint_path) or not os.path.isfile(hooks):
            return None
        for path in listing(footprints_folder(self.client), ".json"):
            known = _read_footprint([path])
            if known.get("project") == project and not os.path.isdir(known["root"]):
                return path if b"client_hook.py" in hooks.read_bytes() else None
        return None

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
        mark = codecs.BOM_UTF8 if before and before.startswith(codecs.BOM_UTF8) else b""
        return Change(edit.path, edit.what, before, mark + after.encode())


class SharedHooks(Connection):
    """The one file of hooks that a project commits. Any clone can take them out again."""

    def __init__(self, client: str, project: Project) -> None:
        if holds_home(project.root):
            raise VaultError("shared hooks belong to a project; run this in its folder")
        self.client, self.settings = client, module_of(client)
        self._root = Path(project.root)
        self.edits = [self.settings.shared_edit(self._root)]
        self.footprint_path = footprint_path(os.path.join(client, "shared"), project.root)
        self.footprint = _read_footprint([self.footprint_path])
        self.moved_from, self.sharers, self.left_behind = None, [], []

    @property
    def is_in_place(self) -> bool:
        """Whether the file holds them, whoever wrote it."""
        with contextlib.suppress(VaultError):
            return any(change.action != "unchanged" for change in self.to_disconnect())
        return False

    def to_disconnect(self) -> list[Change]:
        path = self.edits[0].path
        if path.exists() and not self.exists:
            # Another clone wrote them. What holds nothing else was made for them.
            made = [each for each in (path, *path.parents) if self._root in each.parents]
            self.footprint["created"] = sorted(map(str, made))
        return super().to_disconnect()


def _moved(footprint: dict[str, Any], root: str) -> dict[str, Any]:
    def here(path: str) -> str:
        inside = Path(path).is_relative_to(footprint["root"])
        return root + path.removeprefix(footprint["root"]) if inside else path

    memos = {here(path): memo for path, memo in footprint["memos"].items()}
    return {"created": list(map(here, footprint["created"])), "memos": memos}


def _one_repository(*roots: str | None) -> bool:
    found = [find_repository(root) if root and os.path.isdir(root) else None for root in roots]
    return all(found) and len({os.path.realpath(each[1]) for each in found if each}) == 1


def _read_footprint(paths: list[str]) -> dict[str, Any]:
    """Without one, our entries are still known by their commands; only empty leftovers stay."""
    for path in paths:
        with contextlib.suppress(InvalidInput):
            return dict(load_json(read_if_present(path) or b""))
    return {"created": [], "memos": {}}


def _write(change: Change) -> None:
    if change.before == change.after:
        return
    try:
        if change.after is None:
            change.path.resolve().unlink()
        else:
            write_atomically(str(change.path), change.after, users_own=True)
    except OSError as error:
        raise VaultError(f"cannot write {change.path}: {error.strerror}") from None


# Which vault a newly connected client will use.


@dataclass
class Route:
    project: str
    vault: str
    is_new: bool

    def open(self) -> None:
        """Make the vault if it is new, and send the project's hooks to it."""
        if self.is_new:
            Vault.init(self.vault).close()
        if vault_of(self.project) != self.vault:
            set_project_vault(self.project, self.vault)


def route_for(project: Project | None, named: str | None) -> Route:
    """The named vault, else the project's or its team's, else the default, else a new solo one."""
    name = project.name if project else DEFAULT_ROUTE
    if named := named or os.environ.get("VAULTBRAIN_VAULT"):
        return _route_to(name, os.path.abspath(os.path.expanduser(named)))
    routed = read_routes().get(name) or team_vault_for(name) or vault_of(name)
    if routed is None:
        return _route_to(DEFAULT_ROUTE, default_vault_path())
    try:
        return Route(name, open_location(routed).root, is_new=False)
    except VaultError as error:  # It may be on a disk that is not mounted: never start afresh.
        raise VaultError(f"{error}, or name another with --vault") from None


def _route_to(project: str, vault: str) -> Route:
    is_new = is_unmade(vault)
    return Route(project, vault if is_new else open_location(vault).root, is_new)


_LINGER_SECONDS = 3600
_NEVER_RAN = (
    "no hook has run yet. Start a session here, and trust the folder if you are asked. "
    "If this stays, your organisation's settings may allow only its own hooks"
)
_FAILED_TO = {
    status.RUN: "a hook failed",
    status.CAPTURE: "could not write to the vault",
    status.READ: "could not read the vault",
    status.CURATE: "idle curation failed",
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

    @property
    def ok(self) -> bool:
        return not self.problems


def client_checks(directory: str | os.PathLike[str]) -> list[ClientCheck]:
    project = identify(directory)
    return [_check(client, project) for client in CLIENTS]


def _check(client: str, project: Project) -> ClientCheck:
    scopes = {"this project": Connection(client, project), "the user": Connection(client, None)}
    connected = {scope: connection for scope, connection in scopes.items() if connection.exists}
    steps = (status.CAPTURE, status.INJECT)
    captured, injected = (_stamp(_last(client, s, "ok", project.name)["at"]) for s in steps)
    if not connected and not holds_home(project.root) and SharedHooks(client, project).is_in_place:
        summary = (
            "the project's shared hooks give and check its rules;"
            f" to keep what you teach the agent too, run `vaultbrain connect {client}`"
        )
        problems = _troubles(client, project.name) + _unwritable_state()
        if not shutil.which("vaultbrain"):
            problems.append("the shared hooks cannot find `vaultbrain`; put it on the PATH")
        return ClientCheck(client, True, summary, captured, injected, problems, is_shared=True)
    if not connected:
        summary = f"not connected here; run `vaultbrain connect {client}`"
        return ClientCheck(client, False, summary, captured, injected)
    summary = (
        f"connected for {' and '.join(connected)};"
        f" last captured {captured or 'never'}, last injected {injected or 'never'}"
    )
    if not project.captures:
        summary += "; this project has opted out of capture"
    problems = [text for scope, each in connected.items() for text in drift(each, scope)]
    problems += _troubles(client, project.name) + _unwritable_state()
    if switch := switched_off(client, Path(project.root)):
        problems.append(f"no hook runs, because of {switch}; take that setting out")
    if os.environ.get("VAULTBRAIN_HOOKS", "").lower() in OFF:
        problems.append("no hook acts while VAULTBRAIN_HOOKS is off; unset it")
    # Trust is given to a hook's exact text, so hooks that have changed need it again.
    step = module_of(client).LAST_STEP
    written = max(_when(str(each.edits[0].path)) for each in connected.values())
    ran = _last(client, status.RUN, "ok", "")["at"]
    if step and ran < written and not switch:
        problems.append(f"no hook has run yet. {step}")
    warnings = [] if ran or problems else [_NEVER_RAN]
    return ClientCheck(client, True, summary, captured, injected, problems, warnings=warnings)


def drift(connection: Connection, scope: str) -> list[str]:
    """Settings that no longer hold what connecting would write, as after an upgrade or a move."""
    cure = f"vaultbrain connect {connection.client}{' --user' if scope == 'the user' else ''}"
    try:
        changes = connection.to_connect()
    except VaultError as error:
        return [str(error)]
    return [
        f"{change.path}: {change.what} missing or out of date; run `{cure}`"
        for change in changes
        if change.action != "unchanged"
    ]


def _troubles(client: str, project: str) -> list[str]:
    """What went wrong in each step, here or in no project, unless the step has worked since."""
    found = []
    for step, failure in _FAILED_TO.items():
        trouble = _last(client, step, "trouble", project, "")
        when = trouble["at"]
        # One kind of hook may fail every time while the others, in between, run well.
        lingers = step == status.RUN and time.time() - when < _LINGER_SECONDS
        if when and (lingers or when >= _last(client, step, "ok", project, "")["at"]):
            found.append(f"{failure} at {_stamp(when)}: {trouble['cause']}")
    return found


def _last(client: str, step: str, result: str, *projects: str) -> dict[str, Any]:
    notes = (status.record(client, step, result, each).last({"at": 0}) for each in projects)
    return dict(max(notes, key=lambda note: note["at"]))


def _unwritable_state() -> list[str]:
    try:
        local_state.Notes("doctor").replace(time.time())
    except local_state.StateError as error:
        return [f"hooks cannot keep their notes: {error}. Make it a file that you can write"]
    return []


def _when(path: str) -> float:
    try:
        return os.path.getmtime(path)
    except OSError:
        return 0


def _stamp(seconds: float) -> str | None:
    return clock.stamp(datetime.fromtimestamp(int(seconds), UTC)) if seconds else None
