"""Small pieces of the sentences in commit subjects and reports."""

from collections.abc import Iterable


def count(number: int, noun: str) -> str:
    plural = "" if number == 1 else "es" if noun.endswith(("ch", "s")) else "s"
    return f"{number:,} {noun}{plural}"


def did(verb: str, number: int, noun: str) -> str | None:
    """Return "archive 2 instincts", or None if there were none."""
    return f"{verb} {count(number, noun)}" if number else None


def sentence(parts: Iterable[str | None]) -> str:
    joined = ", ".join(part for part in parts if part)
    return joined[:1].upper() + joined[1:]
