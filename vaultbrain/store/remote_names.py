"""The names that a remote goes by, through `insteadOf` and the user's SSH aliases."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from glob import glob

from vaultbrain.records.project_names import normalise_project
from vaultbrain.store.git_settings import GitSettings

_FORGES = ("github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "dev.azure.com")
_DEEPEST_INCLUDE = 4


def spellings(url: str, settings: GitSettings) -> list[str]:
    """The URL as other clones would know it, and then its other spellings on this machine."""
    rewrites = settings.rewrites()
    fitting = (pair for pair in rewrites if url.startswith(pair[0]))
    start, base = max(fitting, key=lambda pair: len(pair[0]), default=("", ""))
    fetched = base + url.removeprefix(start)
    chain = [url, fetched, _unaliased(fetched, settings.files)]
    shorthands = [
        short + url.removeprefix(full) for short, full in rewrites if url.startswith(full)
    ]
    # A mirror or a jump host is this machine's own affair, so a real host as written stands.
    on_a_forge = (each for each in chain if _host(each) in _FORGES)
    on_a_host = (each for each in chain if _is_real(_host(each)))
    return [next(on_a_forge, None) or next(on_a_host, chain[-1]), *chain, *shorthands]


def _host(url: str) -> str:
    return normalise_project(url).partition("/")[0]


def _is_real(host: str) -> bool:
    """Not `work`, `gh:acme` or `github.com-work`."""
    return "." in host and ":" not in host and host.rpartition(".")[2].isalpha()


def _unaliased(url: str, watched: set[str]) -> str:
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
    host = _host_name(alias, watched)
    return f"ssh://{host}/{path}" if host else url


def _host_name(alias: str, watched: set[str]) -> str | None:
    """`ssh -G` would say, but it runs `Match exec` commands and may ask the network."""
    applies = True
    for key, values in _ssh_lines(os.path.expanduser("~/.ssh/config"), watched, _DEEPEST_INCLUDE):
        if key in ("host", "match"):
            fitting = [value for value in values if fnmatchcase(alias, value.removeprefix("!"))]
            applies = key == "host" and bool(fitting) and all(v[0] != "!" for v in fitting)
        elif key == "hostname" and applies and values:
            return values[0].replace("%h", alias)
    return None


def _ssh_lines(path: str, watched: set[str], depth: int) -> Iterator[tuple[str, list[str]]]:
    watched.add(path)
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            lines = file.read().splitlines()
    except OSError:
        return
    for line in lines:
        key, *values = line.partition("#")[0].replace("=", " ").replace('"', "").split() or [""]
        if key.lower() != "include":
            yield key.lower(), values
            continue
        for value in values if depth else ():
            pattern = os.path.join(os.path.expanduser("~/.ssh"), os.path.expanduser(value))
            watched.add(os.path.dirname(pattern))
            for included in sorted(glob(pattern)):
                yield from _ssh_lines(included, watched, depth - 1)
