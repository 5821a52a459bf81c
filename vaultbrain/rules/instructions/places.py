"""Where instruction files are, and which of them each client loads by itself. Hooks import this."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

LARGEST = 1 << 20
CLAUDE_RULES, CURSOR_RULES = ".claude/rules/", ".cursor/rules/"
COPILOT_RULES, WINDSURF_RULES = ".github/instructions/", ".windsurf/rules/"
IGNORED = "Git ignores it; name it to import it"

_CLAUDE = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_COPILOT, _OVERRIDE = ".github/copilot-instructions.md", "AGENTS.override.md"
# A name that ends in `/` is a folder of files with these endings.
_ENDINGS = {
    CLAUDE_RULES: (".md",),
    CURSOR_RULES: (".mdc",),
    COPILOT_RULES: (".instructions.md",),
    WINDSURF_RULES: (".md",),
    ".clinerules/": (".md", ".txt"),
    ".cline/rules/": (".md", ".txt"),
    ".kiro/steering/": (".md",),
    ".continue/rules/": (".md",),
}
_NO_RULES = (".clinerules/workflows/", ".clinerules/hooks/", ".clinerules/skills/")
_ONE_FILE = (".cursorrules", ".windsurfrules", ".clinerules", ".continuerules")
_SHARED = ("AGENTS.md", *_CLAUDE[:2], "GEMINI.md", _COPILOT, *_ONE_FILE, *_ENDINGS)
_PRIVATE = (_OVERRIDE, "CLAUDE.local.md")
_NOT_ENTERED = {"node_modules", "vendor", "venv", "target", "dist", "build", "__pycache__"}
_FIXTURES = ("fixture", "fixtures", "testdata", "test-data", "snapshots", "mocks", "golden")
_MOST_FOLDERS = 5000
_DEEPEST_IMPORT = 4


class ClientFiles(NamedTuple):
    """What a client reads in each folder from the root down to where it works.

    `otherwise` counts only where none of `names` is found. With `below` it also reads the
    files of a folder that it comes to later. `own` are under the user's home.
    """

    names: tuple[str, ...]
    otherwise: str = ""
    folders: tuple[str, ...] = ()
    own: tuple[str, ...] = ()
    below: bool = True
    imports: bool = False
    most_bytes: int = LARGEST


CLIENT_FILES = {
    "claude-code": ClientFiles(
        _CLAUDE, "AGENTS.md", (CLAUDE_RULES,), (".claude/CLAUDE.md", CLAUDE_RULES), imports=True
    ),
    "codex": ClientFiles(
        (_OVERRIDE,), "AGENTS.md", own=(".codex/AGENTS.md",), below=False, most_bytes=32768
    ),
    "opencode": ClientFiles(("AGENTS.md",), "CLAUDE.md", (), (".config/opencode/AGENTS.md",)),
    "copilot": ClientFiles(
        ("AGENTS.md", "CLAUDE.md", "GEMINI.md", _COPILOT),
        folders=(COPILOT_RULES, CLAUDE_RULES),
        imports=True,
        own=(".copilot/copilot-instructions.md",),
    ),
    "gemini": ClientFiles(("GEMINI.md",), own=(".gemini/GEMINI.md",), imports=True),
    "cursor": ClientFiles(("AGENTS.md", ".cursorrules"), folders=(CURSOR_RULES,)),
}


def loaded(client: str, root: str, folder: str = "") -> list[str]:
    """The files that a client loads when it works in `folder`, with those that they import."""
    reads, names = CLIENT_FILES[client], [name for name in folder.split("/") if name]
    chain = [os.path.join(root, *names[:depth]) for depth in range(len(names) + 1)]
    wanted, found = _names_for(client, root), []
    for place in chain:
        here = _present(place, wanted)
        # Codex chooses in each folder; the others choose once.
        replaced = here or (client != "codex" and any(_present(each, wanted) for each in chain))
        found += here if replaced else _present(place, [reads.otherwise])
        found += _present(place, reads.folders)
    found += _present(os.path.expanduser("~"), reads.own)
    return with_imports(found, root) if reads.imports else found


def clients_of(path: str, root: str) -> tuple[str, ...]:
    """The clients that load a file at the project's root, or will once it is written."""
    name, found = os.path.relpath(path, root).replace(os.sep, "/"), []
    for client, reads in CLIENT_FILES.items():
        wanted = _names_for(client, root)
        stands_in = name == reads.otherwise and not _present(root, wanted)
        by_name = name in wanted or stands_in or name.startswith(reads.folders)
        if by_name or path in map(os.path.realpath, loaded(client, root)):
            found.append(client)
    return tuple(found)


def in_project(root: str) -> list[str]:
    """A project's shared instruction files, nested ones too, without those that they import."""
    found, waiting = [], [root]
    for place in waiting:
        try:
            entries = {entry.name: entry for entry in os.scandir(place)}
        except OSError:
            continue
        if place != root and ".git" in entries:
            continue  # Another project, or a worktree of this one.
        found += _present(place, [name for name in _SHARED if name.partition("/")[0] in entries])
        if len(waiting) < _MOST_FOLDERS:
            for name, entry in sorted(entries.items()):
                is_skipped = name[0] == "." or name in _NOT_ENTERED or holds_fixtures(name)
                if not is_skipped and entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
    return [path for path in found if is_inside(path, root)]


def expected(root: str) -> list[str]:
    """The paths in this folder at which an instruction file may appear."""
    return [os.path.normpath(os.path.join(root, name)) for name in _SHARED]


def holds_fixtures(folder_name: str) -> bool:
    name = folder_name.lower().replace("_", "-").strip("-")
    return name in _FIXTURES or name.endswith("-fixtures")


def ignored(paths: list[str], root: str) -> set[str]:
    """Those of the paths that Git ignores. Outside a repository there are none."""
    from vaultbrain.store.location import run_git

    if not paths:
        return set()
    names = [os.path.relpath(path, root) for path in paths]
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard")
    found = run_git(root, "--literal-pathspecs", *listing, "--", *names).split("\0")
    return {os.path.normpath(os.path.join(root, name)) for name in found if name}


def is_instruction_file(path: str) -> bool:
    return _home_of(path) is not None


def folder_of(name: str) -> str:
    """The folder in which a file's instructions hold: `web` for `web/.cursor/rules/a.mdc`."""
    return _home_of(name) or ""


def with_folders(paths: Iterable[str], root: str) -> dict[str, str]:
    """These files and those that they import, each once, with the folder in which it holds."""
    found: dict[str, tuple[str, str]] = {}
    for path in sorted(paths, key=os.path.islink):
        folder = folder_of(os.path.relpath(path, root))
        for each in with_imports([path], root):
            found.setdefault(os.path.realpath(each), (each, folder))
    return dict(found.values())


def with_imports(paths: Iterable[str], root: str) -> list[str]:
    """Add the files in the project that these name as `@path`, and those that they name."""
    depths = dict.fromkeys(paths, 0)
    waiting = list(depths)
    for path in waiting:
        for name in _imports(text_of(path)) if depths[path] < _DEEPEST_IMPORT else ():
            other = os.path.normpath(os.path.join(os.path.dirname(path), name))
            if other not in depths and os.path.isfile(other) and is_inside(other, root):
                depths[other] = depths[path] + 1
                waiting.append(other)
    return waiting


def text_of(path: str, most_bytes: int = LARGEST) -> str:
    try:
        with open(path, "rb") as file:
            return file.read(most_bytes).decode("utf-8", "replace").removeprefix("\ufeff")
    except OSError:
        return ""


def is_inside(path: str, root: str) -> bool:
    return os.path.realpath(path).startswith(os.path.join(os.path.realpath(root), ""))


def is_shared(path: str, root: str) -> bool:
    """Whether teammates have the file too."""
    return is_inside(path, root) and os.path.basename(path) not in _PRIVATE


def _home_of(path: str) -> str | None:
    """The folder that holds an instruction file, or its `.cursor/rules` or the like."""
    spelled = "/" + path.replace(os.sep, "/")
    for name in sorted((*_SHARED, *_PRIVATE), key=len, reverse=True):
        part = f"/{name.lower()}"
        endings = (".md", *_ENDINGS[name]) if name in _ENDINGS else part
        if (at := spelled.lower().rfind(part)) >= 0 and spelled.lower().endswith(endings):
            return spelled[1:at]
    return None


def _imports(text: str) -> Iterator[str]:
    for prose in text.split("`")[::2] if "@" in text else ():  # Every other piece is code.
        for word in prose.split():
            if word[0] == "@" and (name := word[1:].rstrip(".,;:)")).endswith((".md", ".mdc")):
                yield name


def _present(place: str, names: Iterable[str]) -> list[str]:
    found = []
    for name in filter(None, names):
        path = os.path.normpath(os.path.join(place, name))
        if name in _ENDINGS:
            for folder, _, inner in sorted(os.walk(path)):
                if not any(other in folder.replace(os.sep, "/") + "/" for other in _NO_RULES):
                    rules = (n for n in sorted(inner) if n.lower().endswith(_ENDINGS[name]))
                    found += [os.path.join(folder, n) for n in rules]
        else:
            found.append(path)
    return [path for path in found if os.path.isfile(path)]


def _names_for(client: str, root: str) -> tuple[str, ...]:
    """Teams often point Gemini CLI at AGENTS.md: its setting `fileName` is a name or a list."""
    for place in (root, os.path.expanduser("~")) if client == "gemini" else ():
        settings = text_of(os.path.join(place, ".gemini", "settings.json"))
        if value := re.search(r'"fileName"\s*:\s*(\[[^\]]*|"[^"]*")', settings):
            return tuple(re.findall(r'"([^"]*)"', value[1]))
    return CLIENT_FILES[client].names
