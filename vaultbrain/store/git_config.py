"""Find a repository and read its settings without starting Git, which hooks cannot afford."""

import os

OFF = ("false", "no", "off", "0")


def find_repository(directory: str) -> tuple[str, str] | None:
    """The top of the enclosing work tree and its Git common directory."""
    while True:
        marker = os.path.join(directory, ".git")
        if os.path.isfile(os.path.join(marker, "HEAD")):
            return directory, marker
        pointer = _read(marker)
        if pointer.startswith("gitdir:"):
            git_dir = os.path.join(directory, pointer.removeprefix("gitdir:").strip())
            common = _read(os.path.join(git_dir, "commondir")).strip()
            return directory, os.path.realpath(os.path.join(git_dir, common))
        directory, below = os.path.split(directory)
        if not below:
            return None


def read_config(common_dir: str) -> dict[str, str]:
    """A repository's own settings, keyed as ``git config --list`` prints them.

    The last value of a key wins, except that a remote's first URL is the one it fetches from.
    """
    settings: dict[str, str] = {}
    section = ""
    for raw in _read(os.path.join(common_dir, "config")).splitlines():
        line = raw.strip()
        if line.startswith("["):
            header, _, line = line[1:].partition("]")
            name, _, subsection = header.partition(" ")
            section = ".".join(filter(None, [name.lower(), subsection.strip().strip('"')]))
        key, equals, value = line.partition("=")
        key = key.strip().lower()
        if key[:1].isalpha() and not (key == "url" and f"{section}.url" in settings):
            settings[f"{section}.{key}"] = _unquote(value) if equals else "true"
    return settings


def _unquote(value: str) -> str:
    kept = []
    quoted = False
    chars = iter(value)
    for char in chars:
        if char == '"':
            quoted = not quoted
        elif char in "#;" and not quoted:
            break
        else:
            kept.append(next(chars, "") if char == "\\" else char)
    return "".join(kept).strip()


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).removeprefix("\ufeff")
    except OSError:
        return ""
