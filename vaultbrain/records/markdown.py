"""Users' text inside Markdown and at the terminal."""

import re

_JOINERS = "\u200c\u200d"  # Invisible, but Persian and emoji are spelled with them.


def one_line(text: object) -> str:
    """Collapse white space, and drop control characters that could steer a terminal."""
    spaced = " ".join(str(text).split())
    if spaced.isprintable():
        return spaced
    return "".join(c for c in spaced if c.isprintable() or c in _JOINERS)


def inert(text: object) -> str:
    """Return a code span, in which no markup, mention, link or closing keyword takes effect."""
    line = one_line(text) or " "
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def cell(text: object) -> str:
    """Return `inert` text for a table, where a bar ends the cell even inside a code span."""
    return inert(str(text).replace("|", "¦"))
