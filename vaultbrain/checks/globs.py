"""The globs in a rule's `paths`.

`*`, `?` and `[a-z]` stay within one name, `**` spans folders, and `{a,b}` is either. A glob that
matches a folder matches all that is in it. One with no `/`, such as `*.sql` or `.env`, matches
at any depth, but a plain folder name such as `docs` is taken from the root. `!glob` excludes,
and globs that only exclude mean everything else.
"""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import takewhile

_MOST_ALTERNATIVES = 1024


def matches(patterns: Iterable[str], path: str) -> bool:
    """Whether a path, given from the project's root, is one of those that the globs name."""
    return _matches(tuple(patterns), path)


@lru_cache(maxsize=1 << 16)  # A history asks about the same files again and again.
def _matches(patterns: tuple[str, ...], path: str) -> bool:
    names = _names(path)
    excluded = (glob for each in patterns if each.startswith("!") for glob in expanded(each[1:]))
    return (
        ".." not in names
        and any(_covers(glob, names) for glob in included(patterns))
        and not any(_covers(glob, names) for glob in excluded)
    )


def reaches(patterns: Iterable[str], folder: str) -> bool:
    """Whether an agent that works in `folder` can come upon such a path: in it, or under it."""
    names = _names(folder)
    return any(_covers(glob, names, partly=True) for glob in included(patterns))


def included(patterns: Iterable[str]) -> list[str]:
    """The globs that exclude nothing, without their braces."""
    patterns = list(patterns)
    found = [glob for each in patterns if not each.startswith("!") for glob in expanded(each)]
    return ["**"] if patterns and not found else found


def expanded(pattern: str) -> list[str]:
    """The glob without braces: `*.{js,ts}` is `*.js` and `*.ts`."""
    done: list[str] = []
    waiting = [pattern]
    while waiting and len(done) < _MOST_ALTERNATIVES:
        glob = waiting.pop()
        if marks := _first_choice(glob):
            head, tail = glob[: marks[0]], glob[marks[-1] + 1 :]
            for at in reversed(range(len(marks) - 1)):
                waiting.append(head + glob[marks[at] + 1 : marks[at + 1]].strip() + tail)
        else:
            done.append(glob)
    return done


def fixed_folder(glob: str) -> str:
    """What a glob without braces starts with: `src/api` for `src/api/**/*.py`."""
    return "/".join(takewhile(lambda name: not _is_wild(name), _names(glob)))


def spelled_out(glob: str) -> list[str]:
    """A glob without braces, for tools that match only whole paths from the root."""
    parts = _names(glob)
    if not parts:
        return ["**"]
    whole = ("**/" if _is_unanchored(glob, parts) and parts != ["**"] else "") + "/".join(parts)
    if glob.endswith("/"):
        return [f"{whole}/**"]
    if parts[-1] == "**" or "." in parts[-1][1:]:
        return [whole]
    return [whole, f"{whole}/**"]  # It may be a file, or a folder.


def _first_choice(glob: str) -> list[int]:
    """The places of the braces and commas of the first group to close that has a comma."""
    opened: list[list[int]] = []
    for at, char in enumerate(glob if "{" in glob else ""):
        if char == "{":
            opened.append([at])
        elif char == "," and opened:
            opened[-1].append(at)
        elif char == "}" and opened and len(marks := opened.pop()) > 1:
            return [*marks, at]
    return []


def _names(path: str) -> list[str]:
    return [name for name in path.strip().replace("\\", "/").split("/") if name not in ("", ".")]


def _is_wild(name: str) -> bool:
    return "*" in name or "?" in name or "[" in name


def _is_unanchored(glob: str, parts: list[str]) -> bool:
    """Whether it matches at any depth, as `*.sql` and `.env` do."""
    return parts == [glob.strip()] and (_is_wild(glob) or "." in glob)


def _covers(glob: str, names: list[str], partly: bool = False) -> bool:
    parts = _names(glob)
    if _is_unanchored(glob, parts):
        parts = ["**", *parts]
    reached = {0}  # How many names the parts so far can have used up.
    for part in parts:
        if partly and len(names) in reached:
            return True
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and _fits(part, names[at])}
        if not reached:
            return False
    return True


def _fits(part: str, name: str) -> bool:
    if part == name:
        return True  # Even if it looks like a glob: some frameworks name a folder `[id]`.
    return _is_wild(part) and fnmatchcase(name, part.replace("[^", "[!"))
