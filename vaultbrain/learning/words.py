"""Reduce a task's text to the terms that triggers are made of. Hooks import this: keep it light."""

import re

from vaultbrain.learning.stems import STOP_WORDS, stem

# Those left as text are compiled only for a task that could match them.
_PATH = r"""(?x)
        ^\W*[/\\] | ://            # rooted, relative to . or ~, or a URL
      | [/\\].*[/\\] | \\          # two separators; a lone slash may mean "or"
      | /[^/]*\.\w | /\W*$         # ends in a file name or a slash"""
_UUID = r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b"
_NUMBERED_ERROR = (
    r"(?i)\b(?:error|errno|status|http|exit)(?: code)?[ :#]{1,3}(\d{1,5})\b(?!\.\d)"
    r"|\b([45]\d\d)(?= (?:error|status|response))"
)
# A code such as ORA-00942, or a word; the ASCII punctuation is what parts words.
_TOKEN = re.compile(r"[A-Za-z]{2,8}-\d{3,5}\b|error-\d+|[^\x00-/:-@\[-`{-\x7f]+(?:\+\+|\#(?!\w))?")
_NUMBER_OR_HASH = (
    r"v?\d+(?:[kmgt]i?b?|[mnu]?s|h|x|px|st|nd|rd|th)?|[1-9]\d*x\d+|\d+t\d+z?|\d+z"
    r"|(?=[a-f]*\d)(?![a-f]\d{1,6}$)[0-9a-f]{7,}|0x(?![8c][0-9a-f]{7}$)[0-9a-f]+"
)
_IDENTIFIER_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Thai and Lao, Myanmar, Khmer, kana, and Han: scripts that put no space between words.
_UNSPACED = (
    ("\u0e00", "\u0eff"),
    ("\u1000", "\u109f"),
    ("\u1780", "\u17ff"),
    ("\u3005", "\u30ff"),
    ("\u3400", "\u9fff"),
    ("\U00020000", "\U0003ffff"),
)


def words(text: str) -> frozenset[str]:
    """The terms of a task: its words, and the parts of its identifiers."""
    return frozenset(spellings(text))


def spellings(text: str) -> dict[str, str]:
    """Each term of a task, in order, with a spelling of it that a person can read."""
    tokens = _tokens(text)
    return _terms([piece for token in tokens for piece in (token, *_parts(token))])


def whole_words(text: str) -> frozenset[str]:
    """The terms of a phrase. Identifiers stay whole, so their letter case does not matter."""
    return frozenset(_terms(_tokens(text)))


def _terms(tokens: list[str]) -> dict[str, str]:
    terms: dict[str, str] = {}
    for token in tokens:
        word = token.casefold()
        if word not in STOP_WORDS:
            terms.setdefault(stem(word), word)
    return terms


def _tokens(text: str) -> list[str]:
    if not text.isascii():
        text = _spaced(text)
    if "-" in text:
        text = re.sub(_UUID, " ", text)
    chunks = text.split()
    if "/" in text or "\\" in text:
        chunks = [chunk for chunk in chunks if not re.search(_PATH, chunk)]
    text = " ".join(chunks)
    if not any(map(str.isdecimal, text)):
        return _TOKEN.findall(text)
    text = re.sub(_NUMBERED_ERROR, lambda found: f"{found[0]} error-{found[1] or found[2]}", text)
    is_number = re.compile(_NUMBER_OR_HASH).fullmatch
    return [token for token in _TOKEN.findall(text) if not is_number(token.lower())]


def _parts(token: str) -> list[str]:
    """What "useEffect", "qt4" or "ORA-00942" is made of."""
    if not token.isascii() or (token.isalpha() and token[1:].islower()):
        return []
    return _IDENTIFIER_PART.findall(token)


def _spaced(text: str) -> str:
    """Part words with spaces. Scripts that have none become overlapping pairs of characters."""
    import unicodedata  # ASCII tasks never pay for loading it
    from itertools import groupby, pairwise

    text = unicodedata.normalize("NFKC", text)
    kept = (c if c.isascii() or unicodedata.category(c)[0] in "LMN" else " " for c in text)
    pieces = []
    for unspaced, characters in groupby(kept, is_unspaced):
        run = "".join(characters)
        pieces += [a + b for a, b in pairwise(run)] if unspaced and len(run) > 1 else [run]
    return " ".join(pieces)


def is_unspaced(character: str) -> bool:
    """Whether a character is of a script that puts no space between words."""
    return character >= "\u0e00" and any(low <= character <= high for low, high in _UNSPACED)
