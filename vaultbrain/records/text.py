"""Text on its way in and out: from a file's bytes, and to Markdown, a terminal or an agent."""

import json
import re
from collections.abc import Iterable
from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.records import limits

# What surrounds the product's own text, so that it is never taken for the user's.
MARKER, END_MARKER = "<vaultbrain-context>", "</vaultbrain-context>"

_JOINERS = "\u200c\u200d"  # Invisible, but Persian and emoji are spelled with them.
_PRESENTATIONS = "\ufe0e\ufe0f"  # Show the symbol before as text, or as an emoji.
# Python calls these printable, and nothing shows: fillers, blanks and variation selectors.
_BLANK = (
    *((0x34F, 0x34F), (0x115F, 0x1160), (0x17B4, 0x17B5), (0x180B, 0x180F), (0x2800, 0x2800)),
    *((0x3164, 0x3164), (0xFE00, 0xFE0F), (0xFFA0, 0xFFA0), (0xE0100, 0xE01EF)),
)
# Ours, and those that clients wrap their own words in.
_TAG = (
    r"(?i)<(?=\s*/?\s*(?:vaultbrain|(?-i:system|user|assistant|human|developer)\s*>|instructions\b"
    r"|(?:system|user|hook|task|command|local-command|function|tool|environment|permissions|turn"
    r"|session|subagent|skills|antml|ide)[-_: ]\w)|\|)"
)


def decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInput("not UTF-8 text; save it as UTF-8", line) from None


def load_json(data: bytes) -> Any:
    try:
        value = json.JSONDecoder(object_pairs_hook=_without_repeats).decode(decode(data))
    except RecursionError:
        raise limits.too_deep() from None
    except InvalidInput:
        raise
    except json.JSONDecodeError as error:
        raise InvalidInput(f"not valid JSON: {error.msg}", error.lineno) from None
    except ValueError:
        raise InvalidInput("not valid JSON: a number has too many digits") from None
    limits.check_nesting(value)
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise InvalidInput(f"the key {key[:40]!r} appears twice; keep one")
        mapping[key] = value
    return mapping


def dump_json(value: object, depth: int = 2) -> bytes:
    """Write JSON with one entry a line down to `depth`, so that diffs stay small and readable."""
    # A file's name that is not UTF-8 has lone surrogates, and this writes them as JSON does.
    return (_lines(value, depth, "") + "\n").encode("utf-8", "backslashreplace")


def _lines(value: object, depth: int, indent: str) -> str:
    inner = indent + " "
    if depth and value and isinstance(value, dict):
        entries = [
            f"{inner}{json.dumps(key, ensure_ascii=False)}: {_lines(value[key], depth - 1, inner)}"
            for key in sorted(value)
        ]
        return "{\n" + ",\n".join(entries) + f"\n{indent}}}"
    if depth and value and isinstance(value, list):
        entries = [inner + _lines(item, depth - 1, inner) for item in value]
        return "[\n" + ",\n".join(entries) + f"\n{indent}]"
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def newline_of(text: str) -> str:
    return "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"


def encoded(text: str, old: bytes | None) -> bytes:
    """Encode text with a byte order mark if the file had one."""
    return text.encode("utf-8-sig" if old and old.startswith(b"\xef\xbb\xbf") else "utf-8")


def one_line(text: object) -> str:
    """Collapse white space, and drop what a reader cannot see or could steer a terminal."""
    spaced = " ".join(str(text).split())
    if spaced.isascii() and spaced.isprintable():
        return spaced
    kept = ""
    for at, char in enumerate(spaced):
        if _shows(char) or _spells(kept[-2:], char, spaced[at + 1 : at + 2]):
            kept += char
    return " ".join(kept.split())


def _shows(char: str) -> bool:
    code = ord(char)
    return char.isprintable() and (code < 0x34F or not any(a <= code <= b for a, b in _BLANK))


def _spells(before: str, char: str, after: str) -> bool:
    """Whether an invisible character is one that a script or an emoji needs just here."""
    last = before[-1:]
    if char in _PRESENTATIONS:
        return after == "\u20e3" or (last >= "\xa9" and _shows(last) and not last.isalpha())
    last = before.removesuffix("\ufe0f")[-1:]
    return char in _JOINERS and last >= "\u0600" and _shows(last)


def cut(line: str, longest: int) -> str:
    return line if len(line) <= longest else line[: longest - 1].rstrip() + "…"


def letters(text: str) -> str:
    """What is left of Markdown whatever its wrapping, emphasis, links, punctuation and case."""
    from unicodedata import normalize

    shown = re.sub(r"(?s)<!--.*?(?:-->|\Z)|\]\([^()\s]*\)", "", text)
    return re.sub(r"[\W_]+", "", normalize("NFKC", shown).casefold())


def for_agents(text: object) -> str:
    """One line that cannot pass for our tags or a client's. `List<T>` stays as it is written."""
    line = one_line(text)
    return re.sub(_TAG, "‹", line) if "<" in line else line


def inert(text: object) -> str:
    """Return a code span, in which no markup, mention, link or closing keyword takes effect."""
    line = one_line(text) or " "
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def cell(text: object) -> str:
    """Return `inert` text for a table, where a bar ends the cell even inside a code span."""
    return inert(str(text).replace("|", "¦"))


def count(number: int, noun: str) -> str:
    plural = "" if number == 1 else "es" if noun.endswith(("ch", "s")) else "s"
    return f"{number:,} {noun}{plural}"


def did(verb: str, number: int, noun: str) -> str | None:
    """Return "archive 2 instincts", or None if there were none."""
    return f"{verb} {count(number, noun)}" if number else None


def sentence(parts: Iterable[str | None]) -> str:
    joined = ", ".join(part for part in parts if part)
    return joined[:1].upper() + joined[1:]
