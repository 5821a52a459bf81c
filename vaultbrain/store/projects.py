"""Which project a directory belongs to, and which stacks it uses.

`checkouts` finds the names that a folder may go by. This module picks the one that the vault
knows, and reports as a doubt any other under which the project may have left rules.
"""

from __future__ import annotations

import json
import os
import stat
from typing import TYPE_CHECKING, Self

from vaultbrain.errors import VaultError
from vaultbrain.records import actions, layout
from vaultbrain.records.spelling import normalise_project
from vaultbrain.store import checkouts, files
from vaultbrain.store.checkouts import FOLDER, Checkout, folder_in, local_name
from vaultbrain.store.location import (
    OFF,
    Location,
    config_dir,
    personal_file,
    read_routes,
    state_dir,
    vault_of,
)

if TYPE_CHECKING:
    from vaultbrain.store.reader import Reader

_MOST_DOUBTS = 3
_SMALL_BYTES = 150_000  # Some hundreds of waiting events, or a thousand files in Git's index.
OPT_OUT_FILE = ".vaultbrain-ignore"
# Outside Git, these and the manifests show where a project begins.
_SIGNS = (
    OPT_OUT_FILE,
    "AGENTS.md",
    "CLAUDE.md",
    ".claude/settings.local.json",
    ".codex",
    ".opencode",
)

# A manifest's name, or its extension, and the stack that it shows.
_MANIFESTS = {
    "cargo.toml": "rust",
    "go.mod": "go",
    "package.json": "javascript",
    "tsconfig.json": "typescript",
    "deno.json": "typescript",
    "pyproject.toml": "python",
    "setup.py": "python",
    "requirements.txt": "python",
    "pipfile": "python",
    "gemfile": "ruby",
    "composer.json": "php",
    "pom.xml": "java",
    "build.gradle": "java",
    "build.gradle.kts": "kotlin",
    "build.sbt": "scala",
    "package.swift": "swift",
    "pubspec.yaml": "dart",
    "mix.exs": "elixir",
    "cmakelists.txt": "cpp",
    "build.zig": "zig",
    ".cabal": "haskell",
    ".csproj": "csharp",
    ".sln": "csharp",
    ".tf": "terraform",
}


class Project:
    """A project as seen from one directory inside it."""

    def __init__(self, name: str, directory: str, checkout: Checkout) -> None:
        self.name, self.directory, self.checkout = name, directory, checkout
        self.root = checkout.root
        self.captures = True

    @property
    def stacks(self) -> list[str]:
        """The stacks whose manifests lie between the directory and the root."""
        return sorted(set().union(*map(_stacks_in, _up(self.directory, self.root))))


def identify(
    directory: str | os.PathLike[str], *, afresh: bool = False, hurried: bool = False
) -> Project:
    """Name the project by its override, else its remote, else its folder.

    A checkout may have gone by other names, or lie within another project. Which of these holds
    depends on where the vault has rules, and is kept from last time unless asked for `afresh`.
    A `hurried` caller would rather have that answer than wait for a large vault.
    """
    directory = os.path.realpath(directory)
    checkout = checkouts.at(directory)
    override = os.environ.get("VAULTBRAIN_PROJECT")
    if not checkout.name or (afresh and not (checkout.settled or override)):
        # On a machine that has never used vaultbrain, a mere look leaves nothing behind.
        keep = afresh or any(map(os.path.isdir, (config_dir(), state_dir())))
        choose(checkout, keep=keep, hurried=hurried or not afresh)
    if checkout.within:
        project = identify(checkout.within, afresh=afresh, hurried=hurried)
    else:
        name = normalise_project(override) if override else checkout.name
        project = Project(name, directory, checkout)
    project.directory = directory
    top = min(project.root, checkout.top, key=len)
    project.captures = (
        project.captures
        and checkout.captures
        and os.environ.get("VAULTBRAIN_CAPTURE", "").lower() not in OFF
        and not any(os.path.exists(os.path.join(f, OPT_OUT_FILE)) for f in _up(directory, top))
    )
    return project


def connected_vault(directory: str | os.PathLike[str]) -> str | None:
    """The vault of the project at this directory, else the default one."""
    return vault_of(identify(directory).name)


def find_vault(given: str | os.PathLike[str] | None = None, directory: str | None = None) -> str:
    if vault := vault_if_any(given, directory):
        return vault
    raise VaultError(
        "no vault here; pass --vault, set VAULTBRAIN_VAULT, or run `vaultbrain init PATH`"
    )


def vault_if_any(
    given: str | os.PathLike[str] | None = None, directory: str | None = None
) -> str | None:
    """Return the vault that was named, else the enclosing one, else the connected one."""
    if named := given or os.environ.get("VAULTBRAIN_VAULT"):
        return os.path.abspath(os.path.expanduser(named))
    start = os.path.abspath(directory or os.getcwd())
    folder, below = start, start
    while below:
        if os.path.isfile(os.path.join(folder, layout.POLICY)):
            return folder
        folder, below = os.path.split(folder)
    return connected_vault(start)


def looks_like_a_project(folder: str) -> bool:
    signs = (os.path.join(folder, name) for name in _SIGNS)
    return bool(_stacks_in(folder)) or any(map(os.path.exists, signs))


def _up(folder: str, top: str) -> list[str]:
    """A folder and those above it, as far as `top`."""
    return [folder, *_up(os.path.dirname(folder), top)] if len(folder) > len(top) else [folder]


def _stacks_in(folder: str) -> set[str]:
    try:
        names = [name.lower() for name in os.listdir(folder)]
    except OSError:
        return set()
    keys = {*names, *(name[name.rfind(".") :] for name in names)}
    return {_MANIFESTS[key] for key in keys & _MANIFESTS.keys()}


def choose(checkout: Checkout, *, keep: bool, hurried: bool) -> None:
    """Today's name, unless only an earlier one is known. A part goes with the whole likewise."""
    before = dict(vars(checkout))
    checkout.name, checkout.within = checkout.names[0], ""
    has_other_names = checkout.names[1:] or checkout.unexpanded
    if not checkout.pinned and (has_other_names or checkout.kind != checkouts.REPOSITORY):
        try:
            with KnownProjects(hurried=hurried) as vaults:
                _choose(checkout, vaults)
            if vaults.incomplete and before["name"]:
                vars(checkout).update(before)
        except VaultError:
            return  # The routes cannot be read, so the choice is not one to keep.
    if keep and vars(checkout) != before:
        checkout.save()


def doubts(project: Project, vaults: KnownProjects) -> list[str]:
    """The other names with rules that may be this project's, likeliest first."""
    checkout, name = project.checkout, project.name
    if checkout.pinned or name != checkout.name:
        return []  # A person has said what its name is.
    names = [*checkout.names, *checkout.former]
    if not vaults.has_rules(name):
        alike = [n for n in sorted(vaults.names_beside(name)) if _resembles(n, checkout)]
        in_use = {c.name for c in checkouts.remembered() if os.path.exists(c.root)} if alike else ()
        names += [other for other in alike if not (folder_in(other) and other in in_use)]
    others = (other for other in dict.fromkeys(names) if other != name)
    found = [
        other for other in others if vaults.has_rules(other) and not vaults.are_joined(name, other)
    ]
    return found[:_MOST_DOUBTS]


def advice(project: Project, vault: str | None = None) -> list[str]:
    """One line for each doubt, with the command that settles it."""
    with KnownProjects(vault) as vaults:
        return [doubt_line(project.name, other) for other in doubts(project, vaults)]


def doubt_line(name: str, other: str) -> str:
    return (
        f"this folder is the project {name}, so it is not given the rules of {other}. "
        f"If they are one project, run: {join_command(other)}"
    )


def join_command(other: str) -> str:
    import shlex

    end_of_options = "-- " if other.startswith("-") else ""
    return f"vaultbrain project join {end_of_options}{shlex.quote(other)}"


def _choose(checkout: Checkout, vaults: KnownProjects) -> None:
    _migrate_old_names(checkout, vaults)
    known = next(filter(vaults.knows, checkout.names), None)
    checkout.name, checkout.known = known or checkout.name, known is not None
    if checkout.above and (not known or checkout.above == checkout.top):
        checkout.within = checkout.above
    elif checkout.kind == FOLDER and not known:
        checkout.within = _whole(checkout.root, vaults)


def _migrate_old_names(checkout: Checkout, vaults: KnownProjects) -> None:
    """Release 16fe474 named a project by its remote as written, such as `work:acme/shop`.

    Once, when there is a vault to ask, the checkout takes over those that the vault knows. If
    rules arrive under one of the others, the user is asked.
    """
    if checkout.unexpanded and any(vaults.reader(name) for name in checkout.unexpanded):
        known = [name for name in checkout.unexpanded if vaults.knows(name)]
        unknown = [name for name in checkout.unexpanded if name not in known]
        checkout.names = [checkout.names[0], *known, *checkout.names[1:]]
        checkout.former = [*checkout.former, *unknown]
        checkout.unexpanded = []


def _whole(folder: str, vaults: KnownProjects) -> str:
    """The project that a folder outside Git is a part of, if it is part of one."""
    nearest = folder if looks_like_a_project(folder) else ""
    above = os.path.dirname(folder)
    # The home folder, and one such as /tmp, hold everything and are no project.
    while not checkouts.holds_home(above) and not _is_shared(above):
        looks = looks_like_a_project(above)
        if (looks or not nearest) and vaults.knows(local_name(above)):
            return above
        nearest = nearest or (above if looks else "")
        above = os.path.dirname(above)
    return "" if nearest == folder else nearest


def _is_shared(folder: str) -> bool:
    mode = os.stat(folder).st_mode if os.path.exists(folder) else 0
    return folder == os.path.dirname(folder) or bool(mode & stat.S_ISVTX)


def _resembles(name: str, checkout: Checkout) -> bool:
    """Whether it is called the same, or was a folder beside this one that is gone."""
    folder, today = folder_in(name), checkout.names[0]
    called = {os.path.basename(checkout.root).lower(), today.rpartition("/")[2]}
    if (folder or name.rpartition("/")[2]).lower() in called:
        return True
    beside = os.path.join(os.path.dirname(checkout.root), folder or "")
    is_local = folder_in(today) is not None
    return is_local and local_name(beside) == name and not os.path.exists(beside)


class KnownProjects:
    """Under which projects' names this machine's vaults hold something.

    Each name is looked up in `vault`, or else in the vault that it is routed to. A hook is
    `hurried`: it passes over a vault that would take seconds to open, and says so in `incomplete`.
    """

    def __init__(self, vault: str | None = None, *, hurried: bool = False) -> None:
        self.incomplete, self._hurried = False, hurried
        self._vault = vault or os.environ.get("VAULTBRAIN_VAULT")
        self._readers: dict[str, Reader | None] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for reader in filter(None, self._readers.values()):
            reader.cache.close()

    def reader(self, name: str) -> Reader | None:
        from vaultbrain.store.reader import Reader  # Slow to load, and seldom needed.

        if not (vault := self._vault or vault_of(name)):
            return None
        if vault not in self._readers:
            try:
                location = Location(os.path.expanduser(vault))
                slow = self._hurried and _is_slow(location)
                self.incomplete |= slow
                self._readers[vault] = None if slow else Reader(location)
            except (VaultError, OSError):
                self._readers[vault] = None  # Whoever needs that vault will say what is wrong.
        return self._readers[vault]

    def knows(self, name: str) -> bool:
        """Whether a route or a policy names it, or anything was learned under it."""
        if name in read_routes():
            return True
        if not (reader := self.reader(name)):
            return False
        policy = reader.policy
        if name in (*policy.projects, *policy.ignored_projects, *policy.project_aliases):
            return True
        query = "SELECT 1 FROM records WHERE kind = 'instinct' AND instr(fields, ?) LIMIT 1"
        return self.has_rules(name) or bool(reader.cache.rows(query, [json.dumps(name)]))

    def has_rules(self, name: str) -> bool:
        if not (reader := self.reader(name)):
            return False
        name, aliases = reader.policy.project(name), reader.policy.project_aliases
        names = [name, *(alias for alias in aliases if aliases[alias] == name)]
        query = (
            "SELECT 1 FROM records WHERE kind = 'rule' AND shelf = ? AND instr(path, ?) = 0 LIMIT 1"
        )
        filed = any(reader.cache.rows(query, [each, layout.ARCHIVE]) for each in names)
        return filed or not _unfiled(reader).isdisjoint(names)

    def names_beside(self, name: str) -> set[str]:
        """The projects that have had rules in the same vault."""
        if not (reader := self.reader(name)):
            return set()
        rows = reader.cache.rows("SELECT DISTINCT shelf FROM records WHERE kind = 'rule'")
        return {shelf for (shelf,) in rows} - {"*", "unreadable"} | _unfiled(reader)

    def are_joined(self, name: str, other: str) -> bool:
        reader = self.reader(name)
        if reader is None or reader is not self.reader(other):
            return False
        return reader.policy.project(name) == reader.policy.project(other)


def _is_slow(location: Location) -> bool:
    from vaultbrain.store import feed
    from vaultbrain.store.cache import Cache

    if files.size_of(location.spool, *feed.parcels(location)) > _SMALL_BYTES:
        return True
    if files.size_of(os.path.join(location.git_dir, "index")) <= _SMALL_BYTES:
        return False
    with Cache(location) as cache:
        return not cache.is_at(location.head())


def _unfiled(reader: Reader) -> set[str]:
    """The projects of the rules that have no file: uncurated ones, and personal ones."""
    personal = files.json_lines(personal_file(reader.location))
    events = (e for e in (*reader.pending(actions.RULE), *personal) if isinstance(e, dict))
    return {event["project"] for event in events if "project" in event}
