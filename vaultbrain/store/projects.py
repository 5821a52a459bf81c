"""Which project a directory belongs to, and which stacks it uses."""

from __future__ import annotations

import os

from vaultbrain.records.project_names import normalise_project
from vaultbrain.store.git_config import find_repository, read_config

OPT_OUT_FILE = ".vaultbrain-ignore"
_OFF = ("false", "no", "off", "0")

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

    def __init__(self, name: str, root: str, directory: str, captures: bool) -> None:
        self.name = name
        self.root = root
        self.directory = directory
        self.captures = captures

    @property
    def stacks(self) -> list[str]:
        """The stacks whose manifests lie between the directory and the root."""
        found = _stacks_in(self.root)
        folder = self.directory
        while len(folder) > len(self.root):
            found |= _stacks_in(folder)
            folder = os.path.dirname(folder)
        return sorted(found)


def identify(directory: str | os.PathLike[str]) -> Project:
    """Name the project by its override, else its remote, else its Git common directory."""
    directory = os.path.realpath(directory)
    repository = find_repository(directory)
    root, common_dir = repository or (directory, directory)
    config = read_config(common_dir) if repository else {}
    override = os.environ.get("VAULTBRAIN_PROJECT") or config.get("vaultbrain.project")
    name = normalise_project(override) if override else _name(common_dir, config)
    opted_out = (
        os.environ.get("VAULTBRAIN_CAPTURE", "").lower() in _OFF
        or config.get("vaultbrain.capture", "").lower() in _OFF
        or os.path.exists(os.path.join(root, OPT_OUT_FILE))
    )
    return Project(name, root, directory, captures=not opted_out)


def _name(common_dir: str, config: dict[str, str], hops: int = 4) -> str:
    urls = (
        url for key, url in config.items() if key.startswith("remote.") and key.endswith(".url")
    )
    url = config.get("remote.origin.url") or next(urls, "")
    path = url.removeprefix("file://")
    if path and hops and (os.path.isabs(path) or path.startswith(".")):
        # A clone of a folder is the same project as that folder.
        source = os.path.realpath(os.path.join(os.path.dirname(common_dir), path))
        if os.path.isdir(os.path.join(source, ".git")):
            source = os.path.join(source, ".git")
        return _name(source, read_config(source), hops - 1)
    return normalise_project(url) if url else _local_name(common_dir)


def _local_name(common_dir: str) -> str:
    """The folder's name, with a checksum in place of a path that would name the user."""
    from zlib import crc32

    folder = common_dir.removesuffix(".git").rstrip(os.sep)
    checksum = crc32(os.fsencode(os.path.normcase(folder)))
    return f"{os.path.basename(folder)}-{checksum:08x}"


def _stacks_in(folder: str) -> set[str]:
    try:
        names = [name.lower() for name in os.listdir(folder)]
    except OSError:
        return set()
    keys = {*names, *(name[name.rfind(".") :] for name in names)}
    return {_MANIFESTS[key] for key in keys & _MANIFESTS.keys()}
