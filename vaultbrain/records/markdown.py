"""Users' text inside Markdown and at the terminal."""

import re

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


def for_agents(text: object) -> str:
    """One line that cannot pass for our tags or a client's. `List<T>` stays as it is written."""
    line = one_line(text)
    return re.sub(_TAG, "‹", line) if "<" in line else line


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


def inert(text: object) -> str:
    """Return a code span, in which no markup, mention, link or closing keyword takes effect."""
    line = one_line(text) or " "
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def cell(text: object) -> str:
    """Return `inert` text for a table, where a bar ends the cell even inside a code span."""
    return inert(str(text).replace("|", "¦"))
