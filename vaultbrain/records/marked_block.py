"""The block of settled rules in AGENTS.md, CLAUDE.md or .agents/MEMORY.md."""

import re
from collections.abc import Sequence

from vaultbrain.errors import InvalidInput
from vaultbrain.records.foreign import sections
from vaultbrain.records.line_ends import newline_of
from vaultbrain.records.markdown import inert, one_line
from vaultbrain.records.rule import Rule

FILES = ("AGENTS.md", "CLAUDE.md", ".agents/MEMORY.md")
BEGIN, END = "<!-- vaultbrain:begin -->", "<!-- vaultbrain:end -->"

_INTRODUCTION = (
    "<!-- Written by `vaultbrain export`. Change these with `vaultbrain rules`. -->",
    "## Project conventions",
    "",
)
_EMPTY = "None are settled yet."
# HTML, links, block markup at the start, and the `@path` by which a client includes a file.
_MARKUP = re.compile(r"[<@]|\]\(|\]:|\[\[|^(?:[^\w`\"'(]|```|\d+[.)] |_)")


def has_block(data: bytes) -> bool:
    return bool(_markers(data.decode("utf-8-sig", "replace").split("\n")))


def lines_in(text: str) -> list[tuple[int, str]]:
    """The number and text of each line between the markers, but for the introduction."""
    lines = text.removeprefix("\ufeff").split("\n")
    if not (markers := _markers(lines)):
        return []
    begin, end = _pair(markers)
    inside = ((index + 1, lines[index].strip()) for index in range(begin + 1, end))
    return [(number, line) for number, line in inside if line not in (*_INTRODUCTION, _EMPTY)]


def with_block(text: str, rules: Sequence[Rule]) -> str:
    return with_lines(text, [line_of(rule) for rule in rules])


def with_lines(text: str, items: Sequence[str]) -> str:
    """Replace what lies between the markers, or add a block at the end. Nothing else changes."""
    newline = newline_of(text)
    content = [*_INTRODUCTION, *(items or [_EMPTY])]
    lines = text.split("\n")
    markers = _markers(lines)
    if not markers:
        gap = "" if not text else newline if text.endswith("\n") else newline * 2
        return text + gap + newline.join([BEGIN, *content, END, ""])
    begin, end = _pair(markers)
    inside = [line + newline.removesuffix("\n") for line in content]
    return "\n".join([*lines[: begin + 1], *inside, *lines[end:]])


def _markers(lines: list[str]) -> list[tuple[int, str]]:
    """A marker in a code fence is someone explaining the markers."""
    code = sections.fenced(lines)
    stripped = ((index, line.strip()) for index, line in enumerate(lines) if index not in code)
    return [(index, line) for index, line in stripped if line in (BEGIN, END)]


def _pair(markers: list[tuple[int, str]]) -> tuple[int, int]:
    if [marker for _, marker in markers] == [BEGIN, END]:
        return markers[0][0], markers[1][0]
    at_fault = markers[0] if markers[0][1] == END else markers[-1]
    raise InvalidInput(
        f"the markers do not pair up; keep one `{BEGIN}` and, after it, one `{END}`",
        at_fault[0] + 1,
    )


def line_of(rule: Rule) -> str:
    text = _as_text(rule["rule"])
    if trigger := rule.get("trigger"):
        text = f"{_as_text(trigger[0].upper() + trigger[1:]).rstrip('.:')}: {text}"
    paths = ", ".join(inert(_without_comments(path)) for path in rule.get("paths", ()))
    return f"- {text} (in {paths})" if paths else f"- {text}"


def _as_text(text: str) -> str:
    line = _without_comments(one_line(text))
    return inert(line) if _MARKUP.search(line) else line


def _without_comments(line: str) -> str:
    """Even a tool that searches for the markers as plain text must not find one in a rule."""
    return line.replace("<!-- vaultbrain", "<! -- vaultbrain")
