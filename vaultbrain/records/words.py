"""How text is cut into words, for everything that compares two texts.

From "Don't cache useEffect -D":

    as_typed      don't, cache, useeffect, -D    is this the same sentence?
    plain_words   dont, cache, useeffect, d      did the person type this quote?
    words         cach, useeffect, use, effect   what is this about?

The last are called terms. Instincts store their trigger phrases as terms and audit derives them
again, so what `words` and `whole_words` return is part of the vault's format.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from itertools import groupby, pairwise


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


STOP_WORDS = word_set(
    """
    a about after again also am an and any are aren as at be because been before being between both
    but by can cannot could did didn do does doesn doing don each for from had has have having he
    her here his how i if in into is isn it its itself just ll m may me might more most must my no
    nor not of on onto or other our please re s shall she should so some such t than that the their
    them then there these they this those through to too us ve very via was wasn we were what when
    where whether which while who whom whose why will with within without won would you your
    """
)
_VOWELS = frozenset("aeiouy")
_SHORTEST_STEM = 3

_WORD = r"[^\x00-/:-@\[-`{-\x7f]+"  # Anything but ASCII punctuation and spaces.
# A code such as ORA-00942, or a word, which may end as C++ and C# do.
_TOKEN = re.compile(rf"[A-Za-z]{{2,8}}-\d{{3,5}}\b|error-\d+|{_WORD}(?:\+\+|\#(?!\w))?")
_PATH = r"""(?x)
        ^\W*[/\\] | ://            # rooted, relative to . or ~, or a URL
      | [/\\].*[/\\] | \\          # two separators; a lone slash may mean "or"
      | /[^/]*\.\w | /\W*$         # ends in a file name or a slash"""
_UUID = r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b"
_NUMBERED_ERROR = (
    r"(?i)\b(?:error|errno|status|http|exit)(?: code)?[ :#]{1,3}(\d{1,5})\b(?!\.\d)"
    r"|\b([45]\d\d)(?= (?:error|status|response))"
)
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


def as_typed(text: str) -> tuple[str, ...]:
    """The words with their inner punctuation, in lower case but for flags: `-d` is not `-D`."""
    text = text.replace("’", "'").replace("—", " ")
    if not text.isascii():
        text = _characters_apart(re.sub("[，。、！；：]", " ", text))
    found = []
    for chunk in text.split():
        word = chunk.strip("`'\"“”*()[],;:!?.")
        if not any(map(str.isalnum, word)):  # A symbol such as ?? or [] is a word too.
            word = chunk.rstrip(",;.").strip("`")
        if word and chunk not in ("-", "–"):
            found.append(word if word.startswith("-") else word.casefold())
    return tuple(found)


def plain_words(text: str) -> list[str]:
    """Every word, in order, with no letter case or punctuation."""
    text = text.casefold().replace("'", "").replace("’", "")
    if not text.isascii():
        text = _characters_apart(_without_symbols(text))
    return re.findall(_WORD, text)


def tokens(text: str) -> list[str]:
    """Every word in its own letter case, with snake_case whole. Unspaced scripts come as pairs."""
    return re.findall(rf"{_WORD}(?:_+{_WORD})*(?:\+\+|\#(?!\w))?", _spaced(text))


def words(text: str) -> frozenset[str]:
    """The terms of a task: its words, and the parts of its identifiers."""
    return frozenset(spellings(text))


def whole_words(text: str) -> frozenset[str]:
    """The terms of a phrase. Identifiers stay whole, so their letter case does not matter."""
    return frozenset(_terms(_task_tokens(text)))


def spellings(text: str) -> dict[str, str]:
    """Each term of a task, in order, with a spelling of it that a person can read."""
    return _terms(with_parts(_task_tokens(text)))


def with_parts(found: Iterable[str]) -> list[str]:
    """Each token, and after one such as "useEffect", "qt4" or "ORA-00942" what it is made of."""
    pieces = []
    for token in found:
        pieces.append(token)
        if token.isascii() and not (token.isalpha() and token[1:].islower()):
            pieces += _IDENTIFIER_PART.findall(token)
    return pieces


def character_pairs(text: str, is_paired: Callable[[str], bool]) -> list[str]:
    """The text in pieces. A run of the chosen characters, ABC, becomes the pairs AB and BC."""
    pieces = []
    for paired, characters in groupby(text, is_paired):
        run = "".join(characters)
        pieces += [a + b for a, b in pairwise(run)] if paired and len(run) > 1 else [run]
    return pieces


def is_unspaced(character: str) -> bool:
    """Whether a character is of a script that puts no space between words."""
    return character >= "\u0e00" and any(low <= character <= high for low, high in _UNSPACED)


def is_hangul(character: str) -> bool:
    """Korean has spaces, but none before a word's endings."""
    return "\uac00" <= character <= "\ud7a3"


def stem(word: str) -> str:
    """Fold plurals and verb endings, so that "fixes", "fixed" and "fixing" are all "fix"."""
    if len(word) <= _SHORTEST_STEM or not (word.isascii() and word.isalpha()):
        return word
    is_plural = word[-1] == "s" and word[-2] not in "siu"
    word = _without_tense(word[:-1] if is_plural else word)
    if len(word) > _SHORTEST_STEM and word[-1] == "e":
        return word[:-1]
    if len(word) > _SHORTEST_STEM and word[-1] == "y":
        return word[:-1] + "i"
    return word


def _without_tense(word: str) -> str:
    for ending in ("ing", "ed"):
        root = word.removesuffix(ending)
        if root != word and len(root) >= _SHORTEST_STEM and not _VOWELS.isdisjoint(root):
            doubled = len(root) > _SHORTEST_STEM and root[-1] == root[-2] and root[-1] in "bgmnprt"
            return root[:-1] if doubled else root
    return word


def _terms(found: list[str]) -> dict[str, str]:
    terms: dict[str, str] = {}
    for token in found:
        word = token.casefold()
        if word not in STOP_WORDS:
            terms.setdefault(stem(word), word)
    return terms


def _task_tokens(text: str) -> list[str]:
    """Paths, ids and numbers differ in every task, so they are left out. Error codes are not."""
    text = re.sub(_UUID, " ", _spaced(text))
    text = " ".join(chunk for chunk in text.split() if not _is_path(chunk))
    if not any(map(str.isdecimal, text)):
        return _TOKEN.findall(text)
    text = re.sub(_NUMBERED_ERROR, lambda found: f"{found[0]} error-{found[1] or found[2]}", text)
    is_number = re.compile(_NUMBER_OR_HASH).fullmatch
    return [token for token in _TOKEN.findall(text) if not is_number(token.lower())]


def _is_path(chunk: str) -> bool:
    return ("/" in chunk or "\\" in chunk) and re.search(_PATH, chunk) is not None


def _spaced(text: str) -> str:
    if text.isascii():
        return text
    return " ".join(character_pairs(_without_symbols(text), is_unspaced))


def _without_symbols(text: str) -> str:
    """Beyond ASCII, only letters, marks and numbers stay."""
    text = unicodedata.normalize("NFKC", text)
    return "".join(c if c.isascii() or unicodedata.category(c)[0] in "LMN" else " " for c in text)


def _characters_apart(text: str) -> str:
    return "".join(f" {c} " if is_unspaced(c) or is_hangul(c) else c for c in text)
