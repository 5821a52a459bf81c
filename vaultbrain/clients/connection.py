"""Connect and disconnect a client.

Each connection has a footprint: a file that says what disconnecting has to put back.
"""

import difflib
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vaultbrain.clients import footprint_path, footprints_folder, module_of
from vaultbrain.clients.settings import Edit, Lines, Memo
from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records.redaction import redact
from vaultbrain.records.text import decode, dump_json, encoded, load_json
from vaultbrain.store.checkouts import holds_home
from vaultbrain.store.files import listing, read_if_present, write_atomically
from vaultbrain.store.location import find_repository
from vaultbrain.store.projects import Project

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
            cure = "Nothing was changed; mend the file and try again"
            raise VaultError(f"{edit.path}{line}: {error}. {cure}") from None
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
