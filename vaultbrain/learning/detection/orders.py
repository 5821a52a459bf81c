"""Sentences that tell the agent to do a thing one way, and whether they sound general."""

from vaultbrain.learning.detection.cues import Statement, phrases
from vaultbrain.learning.detection.vocabulary import CATEGORY_WORDS, TECHNICAL, word_set

SPECIFIC = word_set("the a an my your his her their that it them one another other some so")
_NOT_VERBS = SPECIFIC | word_set(
    """mind again seen been thought heard had got gotten done knew felt saw said made was were is
    are same on in at to of for with when if before after more too very good great nice happy fun
    true false null i we you they he she there something nothing gonna not and or but ran went
    came found took gave wrote built understood meant told sent would will can could should"""
)
# What befalls people, as opposed to what they choose to do.
_NOT_CHOICES = word_set(
    """get receive have see need know want like think care worry understand remember hit end seem
    forget bother reply respond apologize panic hesitate lose fail struggle talk mean believe
    agree own recall feel hear notice experience say give stop rush guess"""
)
_LOOKS = word_set(
    """red green blue black white grey gray yellow orange purple bold italic bigger smaller larger
    darker lighter left right top bottom first second third last option subagents"""
)
_STYLE = CATEGORY_WORDS["style"]
CONTRASTS = phrases("not, instead of, instead, rather than, over, never")
ABSOLUTE = phrases(
    """always, never, you should always, you should never, you must always, you must never
    i always, i never want, we should always, we must always, we must never, we should never"""
)
USE = phrases(
    """use, only use, you should use, you must use, you need to use, you have to use, stick to
    stick with, prefer, favour, favor, i prefer, we write, write, indent with, run"""
)
_ARRANGE = phrases("put, keep, store, place, name, run, you need to run, you should run")
FORBID = phrases(
    """don't, do not, dont, you shouldn't, you should not, you must not, you mustn't, not to
    didn't"""
)
CEASE = phrases("stop, quit, avoid, no more")
BELONGS = phrases(
    """go in, goes in, go under, go into, live in, lives in, live next to, live under, belong in
    belongs in, should be, must be, must, should, are, use"""
)


def is_verb(word: str) -> bool:
    """Whether a word could be a bare verb, as in an order."""
    inflected = (
        (word.endswith("ed") and not word.endswith(("eed", "embed")))
        or (word.endswith("ing") and word not in ("bring", "ping"))
        or (word.endswith("s") and not word.endswith(("ss", "us", "alias")))
    )
    return word.replace("-", "").isalpha() and word not in _NOT_VERBS and not inflected


def is_chosen_act(words: list[str] | None) -> bool:
    if not words or len(words) < 2 or words[1:] in (["it"], ["that"], ["them"]):
        return False
    return is_verb(words[0]) and words[0] not in _NOT_CHOICES


def absolute(s: Statement) -> bool:
    rest = s.opens(ABSOLUTE)
    if rest and s.words[0] == "i":
        return s.holds(("always want", "always prefer", "never want")) and s.technical
    if s.text.lower().endswith(", always"):
        return is_chosen_act(s.words)
    if rest and len(rest) == 1:
        return s.technical or "-" in rest[0]
    return is_chosen_act(rest) or bool(
        rest and rest[0] in ("forget", "give", "say") and s.technical
    )


def choice(s: Statement) -> bool:
    if s.opens(("instead of", "rather than")):
        order = Statement(s.text.partition(", ")[2])
        return bool(order.opens(USE) or absolute(order)) and (s.technical or s.corrects)
    if s.corrects and s.opens(_ARRANGE):
        return s.technical and s.holds(CONTRASTS) and not s.holds(("not the",))
    rest = s.opens(USE)
    if not rest or not _LOOKS.isdisjoint(set(rest) - TECHNICAL) or s.holds(("to find", "and")):
        return False
    general = SPECIFIC.isdisjoint(rest[:1]) and (not rest[0][0].isdigit() or "spaces" in rest)
    if s.words[0] in ("write", "run"):
        return general and s.technical and s.holds(CONTRASTS)
    if s.holds(CONTRASTS):
        local = _names_a_file(rest) or any(map(_is_identifier, s.text.split()))
        named = general and SPECIFIC.isdisjoint(rest) and not local
        return named or (s.technical and (s.corrects or s.here or not _names_a_file(rest)))
    preferring = "use" not in s.words[:4] or s.words[0] == "only"
    for_a_kind = "for" in rest and SPECIFIC.isdisjoint(rest)
    return s.technical and general and (s.corrects or s.here or preferring or for_a_kind)


def forbidding(s: Statement) -> bool:
    if rest := s.opens(CEASE):
        if s.words[0] in ("stop", "quit") and not rest[0].endswith("ing"):
            return False
        rest = rest if rest[0].endswith("ing") else ["using", *rest]
        habitual = s.words[0] != "avoid" and len(rest) > 1 and SPECIFIC.isdisjoint(rest[1:2])
        if rest[1:2] == ["the"] and not (s.corrects or s.holds(("every", "in", "for", "whole"))):
            return False
        return len(rest) > 1 and (s.technical or (habitual and rest[-1].endswith("s")))
    rest = s.opens(FORBID)
    if not rest or not is_chosen_act(rest) or _names_a_file(rest):
        return False
    if rest[1] in SPECIFIC or (rest[1] in ("anything", "any") and rest[0] != "use"):
        return s.technical and (s.corrects or s.holds(("by hand", "manually", "directly")))
    changing = rest[0] in ("run", "change", "touch", "modify", "delete", "remove", "fix", "push")
    if changing and not (s.corrects or s.holds(("directly", "main", "master", "generated"))):
        return False
    replaced = rest.count("use") > 1 or len(rest) < 5
    return s.technical or (rest[0] == "use" and (s.corrects or replaced))


def banned(s: Statement) -> bool:
    """Such as "No emojis in commit messages" and "npm is not allowed"."""
    if s.words[0] == "no":
        return s.words[1] in _STYLE and s.words[2:3] in (["in"], ["please"], ["allowed"])
    return s.words[0] in TECHNICAL and s.holds(("not allowed", "is banned", "are banned"))


def bare_contrast(s: Statement) -> bool:
    """Such as "Tabs, not spaces"."""
    words = s.opens(("it's", "it is", "it should be")) or s.words
    if "not" not in words or len(words) > 6 or not SPECIFIC.isdisjoint(words):
        return False
    at = words.index("not")
    if at == 0:
        return len(words) == 3 and TECHNICAL.issuperset(words[1:])
    return at < len(words) - 1 and words[at - 1] in TECHNICAL and words[at + 1] in TECHNICAL


def placing(s: Statement) -> bool:
    """Such as "No, migrations go in db/": a correction about a whole kind of thing."""
    subject = s.opens(("our", "all")) or s.words
    plural = any(word.endswith("s") and word in TECHNICAL for word in subject[:2])
    stated = s.holds(BELONGS) and (not s.holds(("are",)) or s.holds(("always", "never")))
    return (s.corrects or s.here) and plural and stated and subject[0] not in SPECIFIC


def _is_identifier(word: str) -> bool:
    return word.isalpha() and word[0].islower() and not word.islower()


def _names_a_file(words: list[str]) -> bool:
    endings = (".py", ".ts", ".tsx", ".js", ".go", ".rs", ".java", ".rb", ".csv", ".txt", ".png")
    return any(word.endswith(endings) for word in words)
