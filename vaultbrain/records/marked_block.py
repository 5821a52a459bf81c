"""The block of settled rules in AGENTS.md and its kin, one rule a line, written and read back.

    - Use pnpm, not npm (in `web/**`) (never run `npm install`) (guarded) (for every project)

All that an approval covers is on the line, so what a reviewer leaves there is what they approve.
"""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

from vaultbrain.errors import InvalidInput
from vaultbrain.records import rule as record
from vaultbrain.records.markdown_blocks import code_lines
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import inert, newline_of, one_line

FILES = ("AGENTS.md", "CLAUDE.md", ".agents/MEMORY.md")
BEGIN, END = "<!-- vaultbrain:begin -->", "<!-- vaultbrain:end -->"

_INTRODUCTION = ("<!-- Kept by vaultbrain, one rule a line. -->", "", "## Project conventions", "")
EMPTY = "None are settled yet."

_LISTS = {"paths": "in"} | {key: key.replace("_", " ") for key in record.CHECK_KEYS}
_FORMAT_2_CHECKS = ["never run", "never edit", "never write", "must run"]
_LONGEST_LINE = 10_000
_STACKS, _EVERYWHERE, _GUARDED = "for every project with", "for every project", "guarded"
# HTML, links, block markup at the start, and the `@path` by which a client includes a file.
_MARKUP = re.compile(r"[<@]|\]\(|\]:|\[\[|^(?:[^\w`\"'(]|```|\d+[.)] |_)")
_CODE = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")
# Matched against a line whose code spans are masked, since those may hold any bracket.
_LAST_NOTE = r"(?i) ?\(({labels})(?:[ ,]*\0[ ,\0]*)?\)\.?$"
_INNER_NOTE = r"(?i) ?\(({labels}) \0[ ,\0]*\)"
_BRACKET = re.compile(r"\(([^()]*)\)?")


class Reading(NamedTuple):
    words: dict[str, Any]
    reach: str
    stacks: list[str]


def line_of(words: Mapping[str, Any]) -> str:
    return f"- {text_of(words)}"


def text_of(words: Mapping[str, Any], reach: str = "project", stacks: Sequence[str] = ()) -> str:
    check = record.checked(words.get("check"))
    keys = sorted(check, key=lambda key: record.CHECK_KINDS.index(record.QUALIFIERS.get(key, key)))
    lists = {"paths": words.get("paths"), **{key: check[key] for key in keys}}
    notes = [f"{_LISTS[name]} {_spans(items)}" for name, items in lists.items() if items]
    notes += [_GUARDED] if words.get("guard") else []
    notes += {"domain": [f"{_STACKS} {_spans(stacks)}"], "universal": [_EVERYWHERE]}.get(reach, [])
    return _opening(words) + _as_text(words["rule"]) + "".join(f" ({note})" for note in notes)


def read_line(text: str, was: Mapping[str, Any], *, format_2: bool = False) -> Reading:
    """Read an edited line. `was` holds the words that it was written from.

    Audit needs the reading of `format_2`, in which an empty or repeated note said nothing.
    """
    text, notes = one_line(text), dict[str, list[str]]()
    if len(text) > _LONGEST_LINE:
        raise InvalidInput(f"too long: the limit for a line is {_LONGEST_LINE} characters")
    unedited = _opening(was) + _as_text(was["rule"])  # which may itself end like a note
    masked = _CODE.sub(lambda span: "\0" * len(span[0]), text)
    checks = _FORMAT_2_CHECKS if format_2 else _check_labels(masked)
    labels = "|".join(("in", *checks, _STACKS, _EVERYWHERE, _GUARDED))
    while text != unedited and (note := re.search(_LAST_NOTE.format(labels=labels), masked)):
        _add_note(notes, note, text, format_2)
        text, masked = text[: note.start()], masked[: note.start()]
    # Words that were typed after a note do not make it part of the sentence.
    for note in reversed([*re.finditer(_INNER_NOTE.format(labels=labels), masked)]):
        start, end = note.span()
        if text[start:end].strip() not in unedited:
            _add_note(notes, note, text, format_2)
            text, masked = text[:start] + text[end:], masked[:start] + masked[end:]
    for bracket in _BRACKET.finditer(masked):
        lost_paths = bool(was.get("paths")) and "in" not in notes
        is_new = text[slice(*bracket.span())] not in unedited
        if is_new and _is_garbled(bracket[1], checks, lost_paths):
            raise InvalidInput("a note is misspelt; write it as in (never run `npm install`)")
    words: dict[str, Any] = {"paths": notes.get("in"), "guard": _GUARDED in notes}
    words["check"] = record.checked({key: notes.get(_LISTS[key]) for key in record.CHECK_KEYS})
    if words["guard"] and not words["check"] and (was.get("check") or not was.get("guard")):
        raise InvalidInput("a guard needs a check, as in (never run `npm`) (guarded)")
    if _opening(was) and text.startswith(_opening(was)):
        words["trigger"], text = was["trigger"], text.removeprefix(_opening(was))
    if text == _as_text(was["rule"]):
        words["rule"] = was["rule"]
    else:
        span = _CODE.match(text)
        is_quoted = span and _as_text(_inside(span)) == text
        words["rule"] = record.sentence(_inside(span) if span and is_quoted else text)
    stacks = sorted(notes.get(_STACKS, ()))
    reach = "domain" if stacks else "universal" if _EVERYWHERE in notes else "project"
    return Reading(record.told(words), reach, stacks)


def _add_note(notes: dict[str, list[str]], note: re.Match[str], text: str, format_2: bool) -> None:
    """Notes are read from the last. One that is repeated adds to the others."""
    label, spans = note[1].lower(), [_inside(s) for s in _CODE.finditer(text, *note.span())]
    stands_alone = label in (_GUARDED, _EVERYWHERE)
    if not format_2 and (bool(spans) == stands_alone or not all(spans)):
        needs = "nothing more" if stands_alone else "a text in backticks"
        raise InvalidInput(f"the note ({label}) takes {needs}")
    later = [] if format_2 else notes.get(label, [])
    notes[label] = spans + [each for each in later if each not in spans]


def _check_labels(masked: str) -> list[str]:
    """The labels that start a note here. "(or run `just`)" is one only beside "(must run …)"."""
    line = masked.lower()
    qualifiers = [key for key, kind in record.QUALIFIERS.items() if f"({_LISTS[kind]}" in line]
    return [_LISTS[key] for key in (*record.CHECK_KINDS, *qualifiers)]


def _is_garbled(inside: str, checks: list[str], lost_paths: bool) -> bool:
    """Whether a bracket was meant as a note. Read as words, it would silently lose its effect."""
    label, has_code, _ = inside.lower().partition("\0")
    if label.startswith((*(f"{check} " for check in checks), *(["in "] if lost_paths else []))):
        return True
    kinds = [_LISTS[kind] for kind in record.CHECK_KINDS]
    if has_code and any(kind in label for kind in kinds):
        return True
    near = [*checks, _STACKS] if has_code else [_GUARDED, _EVERYWHERE]
    return bool(get_close_matches(label.strip(" :"), near, cutoff=0.8))


def _opening(words: Mapping[str, Any]) -> str:
    trigger = words.get("trigger")
    return f"{_as_text(trigger[0].upper() + trigger[1:]).rstrip('.:')}: " if trigger else ""


def _spans(items: Sequence[str]) -> str:
    return ", ".join(inert(_without_comments(item)) for item in items)


def _inside(span: re.Match[str]) -> str:
    return span[2].strip().replace("<! --", "<!--")


def _as_text(text: str) -> str:
    line = _without_comments(one_line(text))
    # A stray backtick would pair up with one of a note's, and so hide the note's bracket.
    return inert(line) if _MARKUP.search(line) or "`" in _CODE.sub("", line) else line


def _without_comments(line: str) -> str:
    """Even a tool that searches as plain text must find no marker, and no rule's id, in a rule."""
    return line.replace("<!--", "<! --")


def has_block(data: bytes) -> bool:
    return bool(_markers(data.decode("utf-8-sig", "replace").split("\n")))


def span(lines: list[str]) -> tuple[int, int] | None:
    """The indexes of the two markers among a file's lines."""
    markers = _markers([line.removeprefix("\ufeff") for line in lines])
    if not markers:
        return None
    if [marker for _, marker in markers] == [BEGIN, END]:
        return markers[0][0], markers[1][0]
    at, _ = markers[0] if markers[0][1] == END else markers[-1]
    cure = f"keep one `{BEGIN}` and, after it, one `{END}`"
    raise InvalidInput(f"the markers do not pair up; {cure}", at + 1)


def unwrapped(lines: Sequence[str]) -> list[str]:
    """Each item on its first line, and empty lines in place of those that a formatter wrapped."""
    whole, item = list(lines), None
    for at, line in enumerate(lines):
        if re.match(r"\s*(?:[-*+]|\d+[.)]) ", line):
            item = at
        elif item is not None and line[:1] == " " and line.strip():
            whole[item], whole[at] = f"{whole[item].rstrip()} {line.strip()}", ""
        else:
            item = None
    return whole


def blanked(text: str) -> str:
    """The text with empty lines in place of the block."""
    begin, end = span(lines := text.split("\n")) or (0, -1)
    return "\n".join("" if begin <= index <= end else line for index, line in enumerate(lines))


def with_block(text: str, rules: Sequence[Rule]) -> str:
    """The text with these rules as its block, ending in the empty line that Prettier would add."""
    return with_lines(text, [*([line_of(rule) for rule in rules] or [EMPTY]), ""])


def with_lines(text: str, items: Sequence[str]) -> str:
    """Replace what lies between the markers, or add a block at the end. Nothing else changes."""
    newline = newline_of(text)
    content = [*_INTRODUCTION, *(items or [EMPTY])]
    lines = text.split("\n")
    if not (found := span(lines)):
        gap = "" if not text else newline if text.endswith("\n") else newline * 2
        return text + gap + newline.join([BEGIN, *content, END, ""])
    begin, end = found
    inside = [line + newline.removesuffix("\n") for line in content]
    return "\n".join([*lines[: begin + 1], *inside, *lines[end:]])


def _markers(lines: list[str]) -> list[tuple[int, str]]:
    """A marker in a code block is someone explaining the markers."""
    found = [(index, line) for index, line in enumerate(lines) if line.strip() in (BEGIN, END)]
    text = "\n".join(lines)
    may_be_code = "```" in text or "~~~" in text or any(line[0] != "<" for _, line in found)
    code = code_lines(text, indented_code=True) if found and may_be_code else set()
    return [(index, line.strip()) for index, line in found if index not in code]
