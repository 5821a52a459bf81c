"""Users' text inside Markdown and at the terminal."""

import re


def one_line(text: object) -> str:
    """Collapse white space, and drop control characters that could steer a terminal."""
    spaced = " ".join(str(text).split())
    return spaced if spaced.isprintable() else "".join(filter(str.isprintable, spaced))


def inert(text: object) -> str:
    """Return a code span, in which no markup, mention, link or closing keyword takes effect."""
    line = one_line(text) or " "
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def cell(text: object) -> str:
    """Return `inert` text for a table, where a bar ends the cell even inside a code span."""
    return inert(str(text).replace("|", "¦"))
