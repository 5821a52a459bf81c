"""OpenCode stores an expanded slash command just like typed text, so its templates tell."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_BUILT_IN = (
    "Create or update `AGENTS.md` for this repository.$ARGUMENTS",
    "Please analyze this codebase and create an AGENTS.md file$ARGUMENTS",
    "You are a code reviewer. Your job is to review code changes$ARGUMENTS",
)
_FRONTMATTER = re.compile(r"\A\s*---\s*\n.*?^---\s*$", re.S | re.M)
_FILLED_IN = re.compile(r"\$ARGUMENTS|\$\d+|!`[^`]*`")
_IN_SETTINGS = re.compile(r'"template"\s*:\s*("(?:[^"\\]|\\.)*")')  # They may hold comments.
_COMMAND_FILES = ("command*/**/*.md", "skill*/**/SKILL.md")
_FEWEST_CHARACTERS = 8


class Templates:
    def __init__(self, directory: str) -> None:
        parted = (_FILLED_IN.split(template) for template in (*_BUILT_IN, *_templates(directory)))
        fixed = ([" ".join(part.split()) for part in parts] for parts in parted)
        self._fixed = [parts for parts in fixed if len("".join(parts)) >= _FEWEST_CHARACTERS]

    def made(self, text: str) -> bool:
        """Whether the text is some template, with anything in its blanks and after its end."""
        text = " ".join(text.split())
        return any(text.startswith(parts[0]) and _in_order(parts, text) for parts in self._fixed)


def _in_order(parts: list[str], text: str) -> bool:
    at = 0
    for part in parts:
        if (at := text.find(part, at)) < 0:
            return False
        at += len(part)
    return True


def _templates(directory: str) -> Iterator[str]:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode")
    above = [Path(directory), *Path(directory).parents]
    folders = [config, *(folder / ".opencode" for folder in above)]
    folders += map(Path, filter(None, [os.environ.get("OPENCODE_CONFIG_DIR")]))
    for folder in folders:
        for pattern in _COMMAND_FILES:
            yield from (_FRONTMATTER.sub("", text) for text in _texts(folder, pattern))
    for folder in (*folders, *above):
        for text in _texts(folder, "opencode.json*"):
            with suppress(ValueError):
                yield from map(json.loads, _IN_SETTINGS.findall(text))


def _texts(folder: Path, pattern: str) -> Iterator[str]:
    with suppress(OSError):
        for path in filter(Path.is_file, folder.glob(pattern)):
            yield path.read_text("utf-8-sig", "replace")
