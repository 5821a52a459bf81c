"""What Git says about a folder: its repository, its settings, and the names that it may go by.

Git is asked once. The answer is kept in the local state with a stamp of each file that it came
from, so that an ordinary hook starts no process. `projects` chooses among the names.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from zlib import crc32

from vaultbrain.errors import VaultError
from vaultbrain.records.spelling import normalise_project
from vaultbrain.store import files, local_state
from vaultbrain.store.location import OFF, config_pair, find_repository, routes_file, run_git

REPOSITORY, SUBMODULE, FOLDER = "repository", "submodule", "folder"

_GIT_SECONDS = 3
_MOST_HOPS = 4  # From a clone of a folder to that folder, and on.
_DEEPEST_SSH_INCLUDE = 4
_FORGES = ("github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "dev.azure.com")


class Checkout:
    """A Git work tree, or one folder outside Git. Not a dataclass: hooks cannot afford one."""

    def __init__(self, root: str, top: str = "", common_dir: str = "", **saved: Any) -> None:
        self.root = root
        self.top = top or root  # The top of the enclosing work tree, even the home folder.
        self.common_dir = common_dir
        # What Git says:
        self.kind = FOLDER
        self.above = ""  # A submodule's superproject.
        self.captures = True
        self.hears = True  # Whether the agent may be asked to note rules.
        self.pinned = False  # Whether `vaultbrain.project` names it.
        self.names: list[str] = []  # Today's name, then others that are surely this project's.
        self.former: list[str] = []  # Names that may be this project's.
        self.unexpanded: list[str] = []  # Release 16fe474's names for it, until they are looked up.
        self.mark: list[int] = []  # The inode and a time, which stay when the folder is moved.
        # What that depends on:
        self.surroundings = 0
        self.watched: dict[str, list[int]] = {}
        # What `projects` decides:
        self.name = ""
        self.within = ""  # The root of a project that this is only a part of.
        self.known = False  # Whether a vault knows a folder or submodule in its own right.
        # How the start of a session found it:
        self.warnings = 0
        self.settled = False  # It has rules under today's name, and there is nothing to say.
        vars(self).update(saved)

    def save(self) -> None:
        """Where the local state cannot be written, Git is asked each time."""
        if self.watched:
            with suppress(local_state.StateError):
                local_state.Notes("checkout", self.root).replace(vars(self))

    def is_current(self) -> bool:
        unchanged = (files.stamp(path) == stamp for path, stamp in self.watched.items())
        return self.surroundings == _surroundings() and all(unchanged)


def at(directory: str) -> Checkout:
    top, common_dir = find_repository(directory) or (directory, "")
    # A repository that holds the home folder keeps dotfiles, and is no project of all below it.
    root = directory if holds_home(top) else top
    fields = local_state.Notes("checkout", root).last()
    before = Checkout(**fields) if fields else None
    if before and before.common_dir == common_dir and before.is_current():
        return before
    found, config = Checkout(root, top, common_dir), GitConfig(root, common_dir)
    if config.is_unreadable:
        found.names = [local_name(common_dir)]
        found = before or found
        # Only Git can say whether the user has opted out. With nothing watched, this is not saved.
        found.captures, found.watched = False, {}
        return found
    _survey(found, config, before)
    return found


def remembered() -> list[Checkout]:
    return [Checkout(**row.value) for row in local_state.rows("checkout")]


def holds_home(folder: str) -> bool:
    return is_within(os.path.realpath(os.path.expanduser("~")), folder)


def is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def local_name(folder: str) -> str:
    """The folder's name, with a checksum in place of a path that would name the user."""
    folder = folder.removesuffix(".git").rstrip(os.sep)
    checksum = crc32(os.fsencode(os.path.normcase(folder)))
    return f"{os.path.basename(folder)}-{checksum:08x}"


def folder_in(name: str) -> str | None:
    """The folder's name, if this is a local name."""
    folder, _, checksum = name.rpartition("-")
    is_local = len(checksum) == 8 and not checksum.strip("0123456789abcdef") and "/" not in name
    return folder if is_local else None


def _surroundings() -> int:
    """A checksum of the variables that steer Git's configuration. They may hold tokens."""
    steering = ("GIT_CONFIG_", "HOME", "XDG_CONFIG_HOME", "VAULTBRAIN_VAULT")
    names = sorted(name for name in os.environ if name.startswith(steering))
    return crc32(ascii([(name, os.environ[name]) for name in names]).encode())


class GitConfig:
    """A folder's configuration as Git resolves it, and the `files` that it depends on."""

    def __init__(self, folder: str, common_dir: str) -> None:
        self._folder = folder
        config_home = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        usual = (
            os.environ.get("GIT_CONFIG_GLOBAL") or "~/.gitconfig",
            os.environ.get("GIT_CONFIG_SYSTEM") or "/etc/gitconfig",
            f"{config_home}/git/config",
        )
        # Those that do not exist yet are here too, since making one changes the answer.
        self.files = set(map(os.path.expanduser, usual))
        self.pairs = self._list()
        own = os.path.join(common_dir, "config")
        has_own = bool(common_dir and files.size_of(own))
        if has_own and not self.last("core.repositoryformatversion"):
            # Git passes over a repository that another user owns, but reads a file that is named.
            self.pairs += self._list("--includes", "--file", own)
        self.is_unreadable = has_own and not self.pairs

    def last(self, key: str) -> str | None:
        return dict(self.pairs).get(key)

    def is_off(self, key: str) -> bool:
        return (self.last(key) or "").lower() in OFF

    def remotes(self, other_repository: str = "") -> list[str]:
        """The URL that each remote fetches from, as written, with `origin` first."""
        pairs = self.pairs
        if other_repository:
            self.files.add(file := os.path.join(other_repository, "config"))
            pairs = self._list("--file", file)
        urls: dict[str, str] = {}
        for key, url in pairs:
            if key.startswith("remote.") and key.endswith(".url") and url:
                urls.setdefault(key, url)
        return [urls[key] for key in sorted(urls, key=lambda key: key != "remote.origin.url")]

    def rewrites(self) -> list[tuple[str, str]]:
        """Each `insteadOf`: how a URL starts as written, and what Git puts there."""
        return [
            (start, key.removeprefix("url.").removesuffix(".insteadof"))
            for key, start in self.pairs
            if key.endswith(".insteadof")
        ]

    def git(self, *arguments: str) -> str:
        """Return Git's output, or nothing if it fails."""
        try:
            return run_git(self._folder, *arguments, timeout=_GIT_SECONDS)
        except VaultError:
            return ""

    def _list(self, *source: str) -> list[tuple[str, str]]:
        fields = self.git("config", *source, "--list", "--show-origin", "-z").split("\0")
        pairs = list(map(config_pair, fields[1::2]))
        for origin, pair in zip(fields[::2], pairs, strict=False):
            self._watch(origin, *pair)
        return pairs

    def _watch(self, origin: str, key: str, value: str) -> None:
        source = self._folder
        if origin.startswith("file:"):
            self.files.add(source := os.path.join(self._folder, origin.removeprefix("file:")))
        if key.startswith(("include.", "includeif.")) and key.endswith(".path"):
            self.files.add(os.path.join(os.path.dirname(source), os.path.expanduser(value)))
        if key.startswith("includeif.onbranch:") or key == "extensions.worktreeconfig":
            name = "HEAD" if key.startswith("includeif.") else "config.worktree"
            if path := self.git("rev-parse", "--git-path", name).strip():
                self.files.add(os.path.join(self._folder, path))


def _survey(found: Checkout, config: GitConfig, before: Checkout | None) -> None:
    root, common_dir = found.root, found.common_dir
    found.captures = not config.is_off("vaultbrain.capture")
    found.hears = not config.is_off("vaultbrain.hearing")
    remotes = [_names_of(url, common_dir, config) for url in config.remotes()] if common_dir else []
    name, *unexpanded = remotes[0] if remotes else [local_name(common_dir)]
    remote_names = [names[0] for names in remotes]
    if common_dir and root == found.top:
        found.names, found.former = [name], remote_names[1:]
        _survey_repository(found, config, before)
    elif common_dir and config.git("ls-files"):  # A folder that is among the tracked dotfiles.
        found.kind, found.names, found.above = SUBMODULE, [name], found.top
    else:
        found.names, found.former = [local_name(root)], [name] if common_dir else []
        found.mark = files.stamp(root)[:1]

    pin = config.last("vaultbrain.project")
    if pin and (found.kind != FOLDER or not common_dir):
        found.names, found.former, found.pinned = [normalise_project(pin)], [], True
    elif earlier := _earlier_self(found, before):
        _inherit(found, earlier, remote_names)
    elif found.kind != FOLDER:
        found.unexpanded = [other for other in dict.fromkeys(unexpanded) if other != name]
    found.names = list(dict.fromkeys(found.names))
    found.former = [other for other in dict.fromkeys(found.former) if other not in found.names]
    if before and (before.names, before.former) == (found.names, found.former):
        found.warnings = before.warnings
    found.surroundings = _surroundings()
    found.watched = {path: files.stamp(path) for path in (*config.files, routes_file())}


def _survey_repository(found: Checkout, config: GitConfig, before: Checkout | None) -> None:
    common_dir, by_folder = found.common_dir, local_name(found.common_dir)
    found.kind = REPOSITORY
    config.files.add(os.path.join(common_dir, "config"))
    # Git writes `description` once, and a move keeps its time.
    made = files.stamp(os.path.join(common_dir, "description"))[2:3]
    found.mark = files.stamp(common_dir)[:1] + made
    replaces_another = before and (
        by_folder in before.former or (before.kind != FOLDER and before.mark != found.mark)
    )
    if source := _cloned_from(common_dir):
        found.former[:0] = [_names_of(source, common_dir, config)[0], by_folder]
    elif replaces_another:
        found.former.insert(0, by_folder)
    else:
        found.names.append(by_folder)  # It had that name until it got a remote.

    outer = find_repository(os.path.dirname(found.root))
    if outer and outer[0] != found.root and not holds_home(outer[0]):
        config.files.add(modules := os.path.join(outer[0], ".gitmodules"))
        listed = config.git("config", "-z", "--file", modules, "--get-regexp", r"\.path$")
        if f"\n{os.path.relpath(found.root, outer[0]).replace(os.sep, '/')}\0" in listed:
            found.kind, found.above = SUBMODULE, outer[0]


def _cloned_from(common_dir: str) -> str:
    log = files.read_if_present(os.path.join(common_dir, "logs", "HEAD")) or b""
    return os.fsdecode(log.partition(b"\n")[0].partition(b"\tclone: from ")[2])


def _earlier_self(found: Checkout, before: Checkout | None) -> Checkout | None:
    """This checkout as last seen, here or before a move; or another work tree of its repository."""
    if before and before.mark == found.mark:
        return before
    for other in remembered() if found.mark else ():
        alike = other.kind == found.kind and other.mark[-1:] == found.mark[-1:]
        twin = found.kind == REPOSITORY and other.common_dir == found.common_dir
        if alike and other.root != found.root and (twin or not os.path.exists(other.root)):
            return other
    return None


def _inherit(found: Checkout, earlier: Checkout, remote_names: list[str]) -> None:
    """Take over the names from before a change: as its own where that is sure, else as doubts.

    A remote that points somewhere new may mean a new project, made from a template.
    """
    if earlier.pinned:
        found.former += earlier.names
        return
    # An inode's number alone may have been used again.
    same_folder = earlier.root == found.root or (earlier.mark == found.mark and len(found.mark) > 1)
    was, now = earlier.names[0], found.names[0]
    keeps_remote = was in (*found.names, *remote_names) and not folder_in(was)
    same_project = same_folder and (keeps_remote or folder_in(now))
    for name in earlier.names:
        if same_project or (same_folder and folder_in(was) and folder_in(name)):
            found.names.append(name)
        else:
            found.former.append(name)
    found.former += earlier.former
    if same_project:
        found.unexpanded = earlier.unexpanded


def _names_of(url: str, common_dir: str, config: GitConfig) -> list[str]:
    """The name by which other clones know a remote, then those from its unexpanded spellings.

    A clone of a folder is the same project as that folder.
    """
    for _ in range(_MOST_HOPS):
        spellings = _spellings(url, config)
        path = spellings[0].removeprefix("file://")
        if not (os.path.isabs(path) or path.startswith(".")):
            return [normalise_project(spelling) for spelling in spellings]
        source = os.path.realpath(os.path.join(os.path.dirname(common_dir), path))
        inner = os.path.join(source, ".git")
        common_dir = inner if os.path.isdir(inner) else source
        if not (remotes := config.remotes(common_dir)):
            break
        url = remotes[0]
    return [local_name(common_dir)]


def _spellings(url: str, config: GitConfig) -> list[str]:
    """The URL as other clones would know it, and then its other spellings on this machine."""
    rewrites = config.rewrites()
    fitting = (pair for pair in rewrites if url.startswith(pair[0]))
    start, base = max(fitting, key=lambda pair: len(pair[0]), default=("", ""))
    fetched = base + url.removeprefix(start)
    steps = [url, fetched, _without_ssh_alias(fetched, config.files)]
    # A mirror or a jump host is this machine's own affair, so a real host as written stands.
    on_a_forge = [step for step in steps if _host(step) in _FORGES]
    on_a_host = [step for step in steps if _is_real(_host(step))]
    best = (on_a_forge or on_a_host or steps[-1:])[0]
    # Another checkout may have been cloned as `gh:acme/shop`, and left rules under that name.
    shorthands = [
        short + url.removeprefix(full) for short, full in rewrites if url.startswith(full)
    ]
    return [best, *steps, *shorthands]


def _host(url: str) -> str:
    return normalise_project(url).partition("/")[0]


def _is_real(host: str) -> bool:
    """Not `work`, `gh:acme` or `github.com-work`."""
    return "." in host and ":" not in host and host.rpartition(".")[2].isalpha()


def _without_ssh_alias(url: str, watched: set[str]) -> str:
    scheme, is_url, rest = url.partition("://")
    if is_url:
        authority, _, path = rest.partition("/")
        if "ssh" not in scheme:
            return url
    else:
        authority, colon, path = url.partition(":")
        if not colon or "/" in authority or os.path.isabs(url):
            return url
    alias = authority.rpartition("@")[2].partition(":")[0]
    host = _ssh_host_name(alias, watched)
    return f"ssh://{host}/{path}" if host else url


def _ssh_host_name(alias: str, watched: set[str]) -> str | None:
    """`ssh -G` would say, but it runs `Match exec` commands and may ask the network."""
    from fnmatch import fnmatchcase

    applies = True
    for key, values in _ssh_lines(os.path.expanduser("~/.ssh/config"), watched):
        if key in ("host", "match"):
            fitting = [value for value in values if fnmatchcase(alias, value.removeprefix("!"))]
            applies = key == "host" and bool(fitting) and all(v[0] != "!" for v in fitting)
        elif key == "hostname" and applies and values:
            return values[0].replace("%h", alias)
    return None


def _ssh_lines(path: str, watched: set[str], depth: int = 0) -> Iterator[tuple[str, list[str]]]:
    from glob import glob

    watched.add(path)
    try:
        text = (files.read_if_present(path) or b"").decode("utf-8-sig", "replace")
    except OSError:
        return
    for line in text.splitlines():
        key, *values = line.partition("#")[0].replace("=", " ").replace('"', "").split() or [""]
        if key.lower() != "include":
            yield key.lower(), values
        elif depth < _DEEPEST_SSH_INCLUDE:
            for value in values:
                pattern = os.path.join(os.path.expanduser("~/.ssh"), os.path.expanduser(value))
                watched.add(os.path.dirname(pattern))
                for included in sorted(glob(pattern)):
                    yield from _ssh_lines(included, watched, depth + 1)
