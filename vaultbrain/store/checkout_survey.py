"""Finding the names that a checkout goes by, and went by. This starts Git."""

import os
from collections.abc import Iterable
from zlib import crc32

from vaultbrain.records.project_names import normalise_project
from vaultbrain.store import checkouts, files, machine
from vaultbrain.store.checkouts import FOLDER, REPOSITORY, SUBMODULE, Checkout
from vaultbrain.store.git_config import OFF, find_repository, read_config
from vaultbrain.store.git_settings import GitSettings
from vaultbrain.store.remote_names import spellings

_HOPS = 4  # From a clone of a folder to that folder, and on.


def survey(root: str, top: str, common_dir: str, before: Checkout | None) -> Checkout:
    found, settings = Checkout(root), GitSettings(root, common_dir)
    found.top, found.common_dir, found.surroundings = top, common_dir, checkouts.surroundings()
    found.captures = (settings.last("vaultbrain.capture") or "").lower() not in OFF
    found.hears = (settings.last("vaultbrain.hearing") or "").lower() not in OFF
    names = _names(common_dir, settings) if common_dir else []
    if root == top and common_dir:
        found.kind = REPOSITORY
        _place_repository(found, names, settings, before)
    elif common_dir and settings.git("ls-files"):
        found.kind, found.names, found.above = SUBMODULE, names, top  # It is among the dotfiles.
    else:
        found.names, found.former = [local_name(root)], names[:1]
        found.mark = checkouts.stamp(root)[:1]
    if (pin := settings.last("vaultbrain.project")) and (found.kind != FOLDER or not common_dir):
        found.names, found.former, found.pinned = [normalise_project(pin)], [], True
    elif earlier := before if before and before.mark == found.mark else _elsewhere(found):
        _inherit(found, earlier, settings)
    found.names = _unique(found.names)
    found.former = [name for name in _unique(found.former) if name not in found.names]
    if before and (before.names, before.former) == (found.names, found.former):
        found.warnings = before.warnings
    watched = sorted({*settings.files, machine.routes_file()})
    found.watched = {path: checkouts.stamp(path) for path in watched}
    return found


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


def _place_repository(
    found: Checkout, names: list[str], settings: GitSettings, before: Checkout | None
) -> None:
    common_dir, own = found.common_dir, local_name(found.common_dir)
    # Git writes `description` once, and a move keeps its time.
    written = checkouts.stamp(os.path.join(common_dir, "description"))[2:3]
    found.mark = checkouts.stamp(common_dir)[:1] + written
    others = [_name(url, common_dir, settings) for url in settings.remotes()[1:]]
    if source := _cloned_from(common_dir):
        found.names, found.former = names, [_name(source, common_dir, settings), own, *others]
    elif before and (own in before.former or (before.kind != FOLDER and before.mark != found.mark)):
        found.names, found.former = names, [own, *others]  # Another repository was here.
    else:
        found.names, found.former = [*names, own], others  # It had that name until its remote.
    outer = find_repository(os.path.dirname(found.root))
    if outer and outer[0] != found.root and not checkouts.holds_home(outer[0]):
        settings.files.add(modules := os.path.join(outer[0], ".gitmodules"))
        listed = settings.git("config", "-z", "--file", modules, "--get-regexp", r"\.path$")
        if f"\n{os.path.relpath(found.root, outer[0]).replace(os.sep, '/')}\0" in listed:
            found.kind, found.above = SUBMODULE, outer[0]


def _names(common_dir: str, settings: GitSettings) -> list[str]:
    urls = spellings(remotes[0], settings) if (remotes := settings.remotes()) else [""]
    return [*(_name_of(url, common_dir, settings) for url in urls), _unresolved(common_dir)]


def _name(url: str, common_dir: str, settings: GitSettings) -> str:
    return _name_of(spellings(url, settings)[0], common_dir, settings)


def _name_of(url: str, common_dir: str, settings: GitSettings) -> str:
    """A clone of a folder is the same project as that folder."""
    for _ in range(_HOPS):
        if not (source := _source(url, common_dir)):
            break
        settings.files.add(os.path.join(source, "config"))
        common_dir, url = source, _first_remote(source)
        url = url and spellings(url, settings)[0]
    return normalise_project(url) if url else local_name(common_dir)


def _unresolved(common_dir: str) -> str:
    """The name from the repository's own file alone, which is the one that older releases used."""
    url = _first_remote(common_dir)
    for _ in range(_HOPS):
        if source := _source(url, common_dir):
            common_dir, url = source, _first_remote(source)
    return normalise_project(url) if url else local_name(common_dir)


def _first_remote(common_dir: str) -> str:
    config = read_config(common_dir)
    urls = (url for key, url in config.items() if key.startswith("remote.") and key[-4:] == ".url")
    return config.get("remote.origin.url") or next(urls, "")


def _source(url: str, common_dir: str) -> str | None:
    path = url.removeprefix("file://")
    if not (os.path.isabs(path) or path.startswith(".")):
        return None
    source = os.path.realpath(os.path.join(os.path.dirname(common_dir), path))
    return inner if os.path.isdir(inner := os.path.join(source, ".git")) else source


def _cloned_from(common_dir: str) -> str:
    log = files.read_if_present(os.path.join(common_dir, "logs", "HEAD")) or b""
    return os.fsdecode(log.partition(b"\n")[0].partition(b"\tclone: from ")[2])


def _elsewhere(found: Checkout) -> Checkout | None:
    """Another work tree of this repository, or this checkout before it was moved."""
    for other in checkouts.remembered() if found.mark else ():
        alike = other.kind == found.kind and other.mark[-1:] == found.mark[-1:]
        twin = found.kind == REPOSITORY and other.common_dir == found.common_dir
        if alike and other.root != found.root and (twin or not os.path.exists(other.root)):
            return other
    return None


def _inherit(found: Checkout, earlier: Checkout, settings: GitSettings) -> None:
    """A remote that points somewhere new may mean a new project, made from a template."""
    if earlier.pinned:
        found.former += earlier.names
        return
    # An inode's number alone may have been used again.
    same = earlier.root == found.root or (earlier.mark == found.mark and len(found.mark) > 1)
    remotes = [_name(url, found.common_dir, settings) for url in settings.remotes()]
    was, now = earlier.names[0], found.names[0]
    continues = folder_in(now) or (was in (*found.names, *remotes) and not folder_in(was))
    for name in earlier.names:
        sure = same and (continues or (folder_in(name) and folder_in(was)))
        (found.names if sure else found.former).append(name)
    found.former += earlier.former


def _unique(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
