"""Reading an instruction file: its sections, whole, and the condition under which they hold."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from vaultbrain.errors import InvalidInput
from vaultbrain.records import limits, marked_block
from vaultbrain.records.digest import digest
from vaultbrain.records.markdown_blocks import blocks, code_lines
from vaultbrain.records.redaction import redact
from vaultbrain.records.text import decode, one_line, with_line_feeds
from vaultbrain.rules.instructions import ALWAYS, ASKED, BY_DESCRIPTION, BY_PATH, HEADER, places
from vaultbrain.rules.instructions.overlap import is_export

_FIELD = re.compile(r"(?m)^([A-Za-z_-]+)[ \t]*:(.*(?:\n(?:[ \t\]-].*)?)*)")
_GLOB = re.compile(r"""\"([^"]*)"|'([^']*)'|([^\s"'][^\n"']*)""")
_GLOB_KEYS = ("paths", "globs", "applyto", "filematchpattern")
_INSTINCT_KEYS = ("id", "rule", "action", "confidence", "instincts")
_EVERYTHING = {"*", "**", "**/*", "**/*.*", "**/**"}
# Windsurf's `trigger` and Kiro's `inclusion`.
_MODES = {
    **dict.fromkeys(("always_on", "always"), ALWAYS),
    **dict.fromkeys(("glob", "filematch"), BY_PATH),
    **dict.fromkeys(("model_decision", "auto"), BY_DESCRIPTION),
    "manual": ASKED,
}
# A file here is loaded only if its header says when. Anywhere else it needs no header.
_NEED_A_HEADER = (places.CURSOR_RULES, places.COPILOT_RULES, places.WINDSURF_RULES)
_UNDERLINED = re.compile(r"(?m)^(\w.*)\n={3,}[ \t]*$")
_TAG = re.compile(r"<(/?)([A-Za-z][\w-]*)(?:\s[^<>]*)?>")


class Condition(NamedTuple):
    """`about` is the file's description, or what else it asks that only an agent can tell."""

    when: str
    paths: list[str]
    about: str = ""


class Section(NamedTuple):
    """`above` has the headings, lead-ins and open tags over it. `text` has its own heading."""

    line: int
    last_line: int
    title: str
    above: list[str]
    text: str

    @property
    def body(self) -> str:
        return "\n\n".join([*self.above, self.text])

    @property
    def mark(self) -> str:
        """A digest of its own words, by which an edit or a move is noticed."""
        return digest(self.text.split())[:8]


class Instructions(NamedTuple):
    sections: list[Section]
    condition: Condition
    has_ours: bool  # Whether some of it, or all, was written from the vault.


def read(path: str, folder: str) -> Instructions:
    """`folder` is the part of the project in which the file holds, such as `web`."""
    text = _checked_text(path)
    condition = _within(folder, _condition(_fields(text), path))
    if is_export(text):
        return Instructions([], condition, True)
    body = without_header(text)
    by_people = marked_block.blanked(body)
    return Instructions(list(sections_of(by_people)), condition, by_people != body)


def _checked_text(path: str) -> str:
    limits.check_size(os.path.getsize(path), places.LARGEST, "an instruction file")
    with open(path, "rb") as file:
        text = with_line_feeds(decode(file.read(places.LARGEST)))
    text = text.replace("\xa0", " ")  # Pasted from a page, and then "# " would start no heading.
    conflicts = [text.count("\n", 0, at.start()) for at in re.finditer(r"(?m)^<{7} ", text)]
    if conflicts and (real := set(conflicts) - code_lines(text)):
        raise InvalidInput("a merge conflict marker; keep one side and delete it", min(real) + 1)
    return text


def without_header(text: str) -> str:
    """The text with its frontmatter's lines emptied. Prose between two dividers stays."""
    header = re.match(HEADER, text)
    if not header or not _FIELD.match(re.sub(r"(?m)^#.*", "", header[1] or "empty:").lstrip()):
        return text
    return "\n" * header[0].count("\n") + text[header.end() :]


def has_condition(text: str) -> bool:
    """Whether the frontmatter is that of an editor's rule file, and not an instinct's."""
    fields = _fields(text)
    is_scoped = "trigger" not in fields and fields.keys() & {*_GLOB_KEYS, "alwaysapply"}
    return bool(_mode(fields) or is_scoped) and fields.keys().isdisjoint(_INSTINCT_KEYS)


def sections_of(text: str) -> Iterator[Section]:
    """Each heading with the text up to the next. Every line is in a section, or above one."""
    lines, shown = text.split("\n"), _UNDERLINED.sub(r"# \1\n", without_comments(text))
    found = (block for block in blocks(shown, indented_code=True) if block.kind == "heading")
    starts = [line.lstrip()[:1] for line in shown.split("\n")]
    headings = {block.start: block for block in found if starts[block.start] == "#"}
    tags = _tag_spans(shown)
    outer: list[int] = []  # The lines of the headings that this section lies under, and its own.
    leads: dict[int, int] = {}  # By heading, the line that leads into the headings under it.
    for start, end in pairwise(sorted({0, *headings, len(lines)})):
        if own := headings.get(start):
            outer = [at for at in outer if headings[at].level < own.level] + [start]
        filled = [at for at in range(start, end) if lines[at].strip()]
        leads_in = own and end in headings and headings[end].level > own.level
        if not filled or (leads_in and filled == [start]):
            continue
        around = {*outer, *(opens for opens, closes in tags if opens < start < closes)} - {start}
        around.update(leads[at] for at in outer if at in leads)
        if lines[filled[-1]].rstrip("*_ ").endswith((":", "：")):  # As in "Never do these:".
            leads[start] = filled[-1]
        yield Section(
            line=filled[0] + 1,
            last_line=filled[-1] + 1,
            title=redact(one_line(" > ".join(headings[at].text for at in outer))),
            above=[redact(lines[at].strip()) for at in sorted(around)],
            text=redact("\n".join(lines[filled[0] : filled[-1] + 1]).rstrip()),
        )


def without_comments(text: str) -> str:
    """The text with empty lines in place of each comment that starts a line."""
    code = code_lines(text) if "<!--" in text else set()
    lines, opened = text.split("\n"), None
    for at, line in enumerate(lines):
        if opened is None and at not in code and line.lstrip().startswith("<!--"):
            opened = at
        if opened is not None and "-->" in line:
            lines[opened : at + 1] = [""] * (at + 1 - opened)
            opened = None
    return "\n".join(lines)


def _tag_spans(text: str) -> list[tuple[int, int]]:
    """Where each tag on a line of its own, such as `<forbidden>`, opens and closes."""
    spans, opened = [], dict[str, list[int]]()
    for at, line in enumerate(text.split("\n")):
        if tag := _TAG.fullmatch(line.strip()):
            starts = opened.setdefault(tag[2].lower(), [])
            if not tag[1]:
                starts.append(at)
            elif starts:
                spans.append((starts.pop(), at))
    return spans


def _fields(text: str) -> dict[str, str]:
    """The frontmatter's raw values. Cursor's own `globs: *.ts` is not valid YAML."""
    header = re.match(HEADER, text)
    return {key.lower(): value for key, value in _FIELD.findall(header[1] or "" if header else "")}


def _scalar(fields: dict[str, str], key: str) -> str:
    value = one_line(re.sub(r"(?m)^\s*#.*|\A\s*[>|][+-]?[ \t]*$", "", fields.get(key, "")))
    quoted = re.fullmatch(r"""(["'])(.*)\1(?: #.*)?""", value)
    plain = "" if value in ("null", "~") else value.partition(" # ")[0]
    return quoted[2] if quoted else plain


def _mode(fields: dict[str, str]) -> str | None:
    return _MODES.get((_scalar(fields, "trigger") or _scalar(fields, "inclusion")).lower())


def _globs(fields: dict[str, str]) -> list[str]:
    values = (re.sub(r"(?m)^\s*- |\s#.*", "", fields[key]) for key in _GLOB_KEYS if key in fields)
    listed = "\n".join(re.sub(r"(?s)\A\s*\[(.*)\]\s*\Z", r"\1", value) for value in values)
    parts = re.split(r",(?![^{]*\})", ",".join(map("".join, _GLOB.findall(listed))))
    return [glob for glob in dict.fromkeys(map(str.strip, parts)) if glob not in ("", "null", "~")]


def _condition(fields: dict[str, str], path: str) -> Condition:
    globs, about = _globs(fields), redact(_scalar(fields, "description"))
    when = _mode(fields) or _implied_mode(fields, path)
    # Continue's condition on a file's content is not tested here; the agent is told it.
    pattern = when != ALWAYS and _scalar(fields, "regex")
    content = f"only for files that match the regex {redact(pattern)}" if pattern else ""
    if when == BY_PATH and globs and not _EVERYTHING.intersection(globs):
        return Condition(BY_PATH, globs, content)
    if when == BY_PATH and globs and not content:
        return Condition(ALWAYS, [])
    if when != ASKED and (content or (when == BY_DESCRIPTION and about)):
        return Condition(BY_DESCRIPTION, [], "; ".join(filter(None, [about, content])))
    return Condition(ALWAYS if when == ALWAYS else ASKED, [])


def _implied_mode(fields: dict[str, str], path: str) -> str:
    always, spelled = _scalar(fields, "alwaysapply").lower(), path.replace(os.sep, "/").lower()
    # Continue's slash commands, Copilot's files for review only, and a mode that Kiro has not.
    is_command = _scalar(fields, "invokable").lower() == "true"
    if is_command or "-agent" in fields.get("excludeagent", "") or _scalar(fields, "inclusion"):
        return ASKED
    if always == "true":
        return ALWAYS
    if _globs(fields) or (_scalar(fields, "paths") == "[]" and ".cline" in spelled):
        return BY_PATH
    needs_header = any(f"/{folder}" in spelled for folder in _NEED_A_HEADER)
    on_request = always == "false" or needs_header or _scalar(fields, "regex")
    return BY_DESCRIPTION if on_request else ALWAYS


def _within(folder: str, condition: Condition) -> Condition:
    if not folder or condition.when == ASKED:
        return condition
    paths = []
    for pattern in condition.paths:
        sign, glob = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
        inside = glob.lstrip("/").removeprefix("./").removeprefix(f"{folder}/")
        paths.append(f"{sign}{folder}/{inside if '/' in glob else f'**/{glob}'}")
    when = BY_PATH if condition.when == ALWAYS else condition.when
    return Condition(when, paths or [f"{folder}/"], condition.about)
