"""The shapes that a stated rule takes. The weaker a shape, the more else must point to a rule."""

from vaultbrain.learning.rule_cues import Statement, phrases
from vaultbrain.learning.rule_vocabulary import TECHNICAL, word_set

_SPECIFIC = word_set("the a an my your his her their that it them one another other some so")
_NOT_VERBS = _SPECIFIC | word_set(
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
_NARRATIVE = phrases(
    """but, which, is failing, is broken, fails, failed, crashes, broke, since, was, were, about
    can you, could you, and the, and it, and i, and now, seems, why, how, what, already
    currently"""
)
_LOOKS = word_set(
    """red green blue black white grey gray yellow orange purple bold italic bigger smaller larger
    darker lighter left right top bottom first second third last option subagents"""
)
_CONTRASTS = phrases("not, instead of, instead, rather than, over, never")
_ABSOLUTE = phrases(
    """always, never, you should always, you should never, you must always, you must never
    i always, i never want, we should always, we must always, we must never, we should never"""
)
_OUR_WAY = phrases("we always, we never, we only, we don't, we do not, we dont, we no longer")
_OUR_CHOICE = phrases(
    """we use, we uses, we prefer, we prefers, we follow, we follows, we're using, we are using
    we stick to, we standardise on, we standardize on, we've switched to, we switched to"""
)
_USE = phrases(
    """use, only use, you should use, you must use, you need to use, you have to use, stick to
    stick with, prefer, favour, favor, i prefer, we write, write, indent with, run"""
)
_FORBID = phrases(
    """don't, do not, dont, you shouldn't, you should not, you must not, you mustn't, not to"""
)
_CEASE = phrases("stop, quit, avoid, no more")
_RECURRING = phrases("whenever you, every time you, each time you, any time you, anytime you")
_ALWAYS_SO = phrases("should always, must always, should never, must never")
_BELONGS = phrases(
    """go in, goes in, go under, go into, live in, lives in, live next to, live under, belong in
    belongs in, should be, must be, must, should, are, use"""
)
_OTHER_LANGUAGES = phrases(
    """以后都, 以后请, 以后不要, 今后, 从现在开始, 永远不要, 始终使用, 一律, 不要用, 不要使用, 别用
    usa siempre, siempre usa, nunca uses, no uses, a partir de ahora, sempre use, nunca use
    utilise toujours, n'utilise jamais, verwende immer, benutze immer, verwende nie, benutze nie
    всегда используй, никогда не используй"""
)
_OTHER_PASSING = ("吗", "这次", "暂时", "这个", "esta vez", "por ahora", "cette fois", "diesmal")


def is_verb(word: str) -> bool:
    """Whether a word could be a bare verb, as in an order."""
    inflected = (
        (word.endswith("ed") and not word.endswith(("eed", "embed")))
        or (word.endswith("ing") and word not in ("bring", "ping"))
        or (word.endswith("s") and not word.endswith(("ss", "us", "alias")))
    )
    return word.replace("-", "").isalpha() and word not in _NOT_VERBS and not inflected


def is_rule(s: Statement, in_task: bool) -> bool:
    """`in_task`: the prompt orders a piece of work, so a constraint may hold for that alone."""
    lower = s.text.lower()
    if lower.startswith(_OTHER_LANGUAGES):
        return not in_task and not any(mark in lower for mark in _OTHER_PASSING)
    if len(s.words) < 2 or s.is_passing():
        return False
    if _for_good(s) or _our_way(s) or _recurring(s):
        return True
    if _absolute(s) or _always_so(s):
        return not in_task or s.aside or s.corrects or s.technical
    weak = _choice(s) or _forbidding(s) or _bare_contrast(s) or _placing(s)
    return weak and (not in_task or s.corrects or s.here or (s.aside and s.technical))


def _is_chosen_act(words: list[str] | None) -> bool:
    if not words or len(words) < 2 or words[1:] in (["it"], ["that"], ["them"]):
        return False
    return is_verb(words[0]) and words[0] not in _NOT_CHOICES


def _absolute(s: Statement) -> bool:
    rest = s.opens(_ABSOLUTE)
    if rest and s.words[0] == "i":
        return s.holds(("always want", "always prefer", "never want")) and s.technical
    if rest and len(rest) == 1:
        return s.technical or "-" in rest[0]
    return _is_chosen_act(rest) or bool(rest and rest[0] in ("forget", "give") and s.technical)


def _for_good(s: Statement) -> bool:
    """Any order or convention will do once the user has said that it lasts."""
    if not (s.lasting or s.declared) or s.holds(_NARRATIVE):
        return False
    rest = s.opens(_FORBID) or s.opens(_ABSOLUTE) or s.opens(("we", "you should", "you must"))
    if rest is not None:
        return _is_chosen_act(rest) or _is_chosen_act(rest[1:]) or bool(s.opens(_OUR_CHOICE))
    if s.opens(_USE) or s.opens(_CEASE) or s.opens(("i want", "no")):
        return s.words[0] != "run" or s.technical
    if s.opens(("it's", "it is")):
        return s.technical and (s.corrects or s.holds(_CONTRASTS))
    # "Find the dead code in this repo" names a place; "In this repo, sign commits" a convention.
    return (s.declared or s.announced) and (
        _is_chosen_act(s.words) or (s.declared and len(s.words) > 2) or s.holds(_BELONGS)
    )


def _our_way(s: Statement) -> bool:
    if s.holds(_NARRATIVE):
        return False
    if rest := s.opens(_OUR_WAY):
        plain = s.words[1] in ("always", "never") or rest[0] in ("use", "do", "allow")
        return _is_chosen_act(rest) and (plain or s.technical or s.corrects or s.here)
    if (rest := s.opens(_OUR_CHOICE)) and not rest[0][0].isdigit():
        pointed = s.corrects or s.here or s.holds(_CONTRASTS)
        if rest[0] in _SPECIFIC:
            return pointed and s.technical
        settled = s.words[1] != "are" and s.words[0] != "we're"
        return pointed or (settled and (s.technical or len(rest) <= 3 or "for" in rest))
    rest = s.opens(("we",))
    return _is_chosen_act(rest) and s.technical and (s.corrects or s.here)


def _recurring(s: Statement) -> bool:
    before, _, after = s.text.partition(", ")
    order = Statement(after)
    if s.opens(_RECURRING):
        return _is_chosen_act(order.words) or _absolute(order)
    return before.lower().startswith(("when ", "before ", "after ", "for ", "in ")) and (
        _absolute(order) or _our_way(order)
    )


def _always_so(s: Statement) -> bool:
    """ "Timestamps must always be UTC": about a kind of thing, not about one thing."""
    if s.words[0] in _SPECIFIC or s.words[0] in ("i", "we", "you") or s.holds(_NARRATIVE):
        return False
    modal = next((at for at, word in enumerate(s.words) if word in ("must", "should")), 0)
    if not 0 < modal <= 4 or not _SPECIFIC.isdisjoint(s.words[:modal]):
        return False
    universal = s.words[0] in ("all", "every") and not s.holds(("pass", "finish"))
    return s.holds(_ALWAYS_SO) or (universal and s.technical)


def _choice(s: Statement) -> bool:
    if s.opens(("instead of", "rather than")):
        order = Statement(s.text.partition(", ")[2])
        return bool(order.opens(_USE) or _absolute(order)) and (s.technical or s.corrects)
    rest = s.opens(_USE)
    if not rest or not _LOOKS.isdisjoint(set(rest) - TECHNICAL) or s.holds(("to find", "and")):
        return False
    general = _SPECIFIC.isdisjoint(rest[:1]) and not rest[0][0].isdigit()
    if s.words[0] in ("write", "run"):
        return s.technical and s.holds(_CONTRASTS) and (s.corrects or general)
    if s.holds(_CONTRASTS):
        named = general and _SPECIFIC.isdisjoint(rest) and not _names_a_file(rest)
        return named or (s.technical and (s.corrects or s.here or not _names_a_file(rest)))
    preferring = "use" not in s.words[:4] or s.words[0] == "only"
    for_a_kind = "for" in rest and _SPECIFIC.isdisjoint(rest)
    return s.technical and general and (s.corrects or s.here or preferring or for_a_kind)


def _forbidding(s: Statement) -> bool:
    if rest := s.opens(_CEASE):
        if s.words[0] in ("stop", "quit") and not rest[0].endswith("ing"):
            return False
        rest = rest if rest[0].endswith("ing") else ["using", *rest]
        habitual = s.words[0] != "avoid" and len(rest) > 1 and _SPECIFIC.isdisjoint(rest[1:2])
        return len(rest) > 1 and (s.technical or (habitual and rest[-1].endswith("s")))
    rest = s.opens(_FORBID)
    if not rest or not _is_chosen_act(rest) or _names_a_file(rest):
        return False
    if rest[1] in _SPECIFIC or (rest[1] in ("anything", "any") and rest[0] != "use"):
        return s.technical and (s.corrects or s.holds(("by hand", "manually", "directly")))
    changing = rest[0] in ("run", "change", "touch", "modify", "delete", "remove", "fix", "push")
    if changing and not (s.corrects or s.holds(("directly", "main", "master", "generated"))):
        return False
    replaced = rest.count("use") > 1 or len(rest) < 5
    return s.technical or (rest[0] == "use" and (s.corrects or replaced))


def _bare_contrast(s: Statement) -> bool:
    """ "Tabs, not spaces"."""
    words = s.opens(("it's", "it is", "it should be")) or s.words
    if "not" not in words or len(words) > 6 or not _SPECIFIC.isdisjoint(words):
        return False
    at = words.index("not")
    return 0 < at < len(words) - 1 and words[at - 1] in TECHNICAL and words[at + 1] in TECHNICAL


def _placing(s: Statement) -> bool:
    """ "No, migrations go in db/": a correction about a whole kind of thing."""
    subject = s.opens(("our", "all")) or s.words
    plural = any(word.endswith("s") and word in TECHNICAL for word in subject[:2])
    stated = s.holds(_BELONGS) and (not s.holds(("are",)) or s.holds(("always", "never")))
    return (s.corrects or s.here) and plural and stated and subject[0] not in _SPECIFIC


def _names_a_file(words: list[str]) -> bool:
    endings = (".py", ".ts", ".tsx", ".js", ".go", ".rs", ".java", ".rb", ".csv", ".txt", ".png")
    return any(word.endswith(endings) for word in words)
