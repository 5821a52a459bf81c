"""Corrections that the word lists do not take for rules, until they are made again and again."""

import re
from collections.abc import Iterator

from vaultbrain.learning.detection.fingerprint import words
from vaultbrain.learning.detection.gate import may_state_rule
from vaultbrain.learning.detection.typed import typed
from vaultbrain.learning.detection.vocabulary import word_set
from vaultbrain.learning.stems import STOP_WORDS, stem

_LONGEST_SENTENCE = 240
_LONGEST_PROMPT = 4000
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|(?<=[。！？])|\n|,? (?:and )?also,? ")
_POLITE = re.compile(r"(?i)(?:(?:ok|okay|and|but|so|also|please|pls|btw|[-*•]|\d+[.)])[,\s]+)*")
_OBJECTING = re.compile(r"(?i)(?:(?:no+|nope|wrong|ugh|again|as i said|i told you)[,.:!-]+\s*)+")
_BANS = word_set("not no never dont stop quit avoid shouldnt mustnt without")
# These say that the work is wrong, or point at what only that session knew.
_OF_THE_MOMENT = word_set("still yet doesnt isnt didnt wont broken anything else")
_EMPTY = STOP_WORDS | word_set("always ever any anymore keep pls told said many times now youre")
_ORDERING = word_set("before after")


def objects(prompt: str) -> bool:
    """Whether some sentence opens with an objection, as in "No, tabs"."""
    return any(map(_OBJECTING.match, _SENTENCE_END.split(prompt[:_LONGEST_PROMPT].strip())))


def corrections(prompt: str) -> Iterator[tuple[str, str]]:
    """Each sentence that corrects the agent, after a key that rewordings of it share."""
    objected = False
    for piece in _SENTENCE_END.split(typed(prompt[:_LONGEST_PROMPT])):
        opening = _OBJECTING.match(piece := piece.strip())
        sentence = _POLITE.sub("", piece[opening.end() if opening else 0 :], count=1)
        is_short = 0 < len(sentence) <= _LONGEST_SENTENCE and not sentence.endswith(("?", ":"))
        if is_short and (opening or objected or may_state_rule(piece)) and (key := _key(sentence)):
            yield key, sentence[0].upper() + sentence[1:].rstrip(".!;")
        objected = bool(opening) and not sentence  # As in "No. Tabs in makefiles."


def telling_words(text: str) -> set[str]:
    return {stem(word) for word in words(text) if word not in _EMPTY and word not in _BANS}


def _key(sentence: str) -> str | None:
    """Order and negation count: "tabs, not spaces" is not "spaces, not tabs"."""
    said = words(sentence)
    if len(telling_words(sentence)) < 2 or not _OF_THE_MOMENT.isdisjoint(said):
        return None
    kept = (word for word in said if word in _BANS or word in _ORDERING or word not in _EMPTY)
    return " ".join("not" if word in _BANS else stem(word) for word in kept)
