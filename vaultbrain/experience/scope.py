"""The exact scope of an assertion, and the other words that a person supplies."""

import unicodedata
from collections.abc import Mapping

from vaultbrain.errors import InvalidInput
from vaultbrain.records import limits
from vaultbrain.records.markdown import one_line
from vaultbrain.records.redaction import redact

Scope = Mapping[str, str | None]

GENERAL = "general"
SENTENCE_CHARACTERS = 2000


def exact_scope(
    domain: str, situation: str, subsystem: str = GENERAL, actor: str | None = None
) -> Scope:
    return {
        "domain": name("the domain", domain),
        "subsystem": name("the subsystem", subsystem),
        "situation_class": name("the situation", situation),
        "actor": None if actor is None else name("the actor", actor),
    }


def describe(scope: Scope) -> str:
    actor = f"actor {scope['actor']}" if scope["actor"] else "no actor"
    return (
        f"domain {scope['domain']}, subsystem {scope['subsystem']}, "
        f"situation {scope['situation_class']}, {actor}"
    )


def name(what: str, given: object) -> str:
    """Check a name. Names are matched on, so a secret in one is refused rather than redacted."""
    text = _line(what, given, limits.NAME_CHARACTERS)
    if redact(text) != text:
        raise InvalidInput(f"{what} looks as if it holds a secret; use a plain name")
    return text


def sentence(what: str, given: object) -> str:
    # Redacted twice: one pattern needs the line breaks, and joining lines can complete another.
    _line(what, given, SENTENCE_CHARACTERS)
    return redact(one_line(redact(str(given))))


def _line(what: str, given: object, longest: int) -> str:
    if isinstance(given, str) and len(given) > longest:
        raise InvalidInput(f"{what} is over the limit of {longest} characters; shorten it")
    if not isinstance(given, str) or not (text := one_line(given)):
        raise InvalidInput(f"{what} is empty or not text; give it in words")
    return unicodedata.normalize("NFC", text)
