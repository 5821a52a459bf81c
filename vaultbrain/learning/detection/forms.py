"""The shapes that a stated rule takes. The weaker a shape, the more else must point to a rule."""

from vaultbrain.learning.detection.cues import Statement, phrases
from vaultbrain.learning.detection.orders import (
    ABSOLUTE,
    BELONGS,
    CEASE,
    CONTRASTS,
    FORBID,
    SPECIFIC,
    USE,
    absolute,
    banned,
    bare_contrast,
    choice,
    forbidding,
    is_chosen_act,
    placing,
)
from vaultbrain.learning.detection.vocabulary import TECHNICAL, tokens, word_set

_NARRATIVE = phrases(
    """but, which, is failing, is broken, fails, failed, crashes, broke, since, was, were, about
    can you, could you, and the, and it, and i, and now, seems, why, how, what, already
    currently, will, i have, i am, i'm, safe to"""
)
_ERRANDS = word_set("find search list show fix explain look count locate identify summarise")
_HOMES = word_set("project repo codebase")
_OUR_WAY = phrases("we always, we never, we only, we don't, we do not, we dont, we no longer")
_OUR_CHOICE = phrases(
    """we use, we uses, we prefer, we prefers, we follow, we follows, we're using, we are using
    we stick to, we standardise on, we standardize on, we've switched to, we switched to"""
)
_RECURRING = phrases("whenever you, every time you, each time you, any time you, anytime you")
_ALWAYS_SO = phrases("should always, must always, should never, must never")
_OTHER_LANGUAGES = phrases(
    """以后都, 以后请, 以后不要, 今后, 从现在开始, 永远不要, 始终使用, 一律, 不要用, 不要使用, 别用
    usa siempre, siempre usa, nunca uses, no uses, a partir de ahora, sempre use, nunca use
    utilise toujours, n'utilise jamais, verwende immer, benutze immer, verwende nie, benutze nie
    всегда используй, никогда не используй"""
)
_OTHER_PASSING = ("吗", "这次", "暂时", "这个", "esta vez", "por ahora", "cette fois", "diesmal")


def is_rule(s: Statement, in_task: bool) -> bool:
    """`in_task`: the prompt orders a piece of work, so a constraint may hold for that alone."""
    lower = s.text.lower()
    if lower.startswith(_OTHER_LANGUAGES):
        return not in_task and not any(mark in lower for mark in _OTHER_PASSING)
    if len(s.words) < 2 or s.is_passing():
        return False
    if _for_good(s) or _our_way(s) or _recurring(s) or (not in_task and _explained(s)):
        return True
    if absolute(s) or _always_so(s):
        return not in_task or s.aside or s.corrects or s.technical
    weak = any(form(s) for form in (choice, forbidding, banned, bare_contrast, placing))
    return weak and (not in_task or s.corrects or s.here or (s.aside and s.technical))


def _for_good(s: Statement) -> bool:
    """Any order or convention will do once the user has said that it lasts."""
    if not (s.lasting or s.declared) or s.holds(_NARRATIVE):
        return False
    rest = s.opens(FORBID) or s.opens(ABSOLUTE) or s.opens(("we", "you should", "you must"))
    if rest is not None:
        return is_chosen_act(rest) or is_chosen_act(rest[1:]) or bool(s.opens(_OUR_CHOICE))
    if s.opens(USE) or s.opens(CEASE) or s.opens(("i want", "no")):
        return s.words[0] not in ("run", "write") or s.announced or s.holds(CONTRASTS)
    if s.opens(("it's", "it is")):
        return s.technical and (s.corrects or s.holds(CONTRASTS))
    # "Find the dead code in this repo" names a place; "In this repo, sign commits" a convention.
    if not (s.declared or s.announced) or s.words[0] in _ERRANDS:
        return False
    return is_chosen_act(s.words) or s.holds(BELONGS) or (s.declared and s.technical)


def _our_way(s: Statement) -> bool:
    if s.holds(_NARRATIVE):
        return False
    if rest := s.opens(_OUR_WAY):
        plain = s.words[1] in ("always", "never") or rest[0] in ("use", "do", "allow")
        return is_chosen_act(rest) and (plain or s.technical or s.corrects or s.here)
    if (rest := s.opens(_OUR_CHOICE)) and not rest[0][0].isdigit():
        pointed = s.corrects or s.here or s.holds(CONTRASTS)
        if rest[0] in SPECIFIC:
            return pointed and s.technical
        settled = s.words[1] != "are" and s.words[0] != "we're" and not s.beside_work
        return pointed or (settled and (s.technical or len(rest) <= 3 or "for" in rest))
    rest = s.opens(("we",))
    hints = s.corrects + s.here + s.technical + s.holds(CONTRASTS)
    return is_chosen_act(rest) and hints >= 2


def _explained(s: Statement) -> bool:
    """A reason, then the rule: "This is a pnpm project, never run npm install"."""
    reason, _, after = s.text.replace("; ", ", ").partition(", ")
    order, words = Statement(after), tokens(reason)
    if len(order.words) < 2 or s.holds(_NARRATIVE) or "if" in words:
        return False
    ours = s.words[0] in ("we", "we're", "our") or not _HOMES.isdisjoint(words)
    weak = order.technical and (forbidding(order) or choice(order))
    return (order.technical and _our_way(order)) or (ours and (absolute(order) or weak))


def _recurring(s: Statement) -> bool:
    before, _, after = s.text.partition(", ")
    order = Statement(after)
    if s.opens(_RECURRING):
        return is_chosen_act(order.words) or absolute(order)
    return before.lower().startswith(("when ", "before ", "after ", "for ", "in ")) and (
        absolute(order) or _our_way(order)
    )


def _always_so(s: Statement) -> bool:
    """Such as "Timestamps must always be UTC": about a kind of thing, not about one thing."""
    if s.words[0] in SPECIFIC or s.words[0] in ("i", "we", "you") or s.holds(_NARRATIVE):
        return False
    modal = next((at for at, word in enumerate(s.words) if word in ("must", "should")), 0)
    if not 0 < modal <= 4 or not SPECIFIC.isdisjoint(s.words[:modal]):
        return False
    if s.holds(("pass", "finish", "happen", "work", "working", "now", "fine", "ok", "have been")):
        return False  # A forecast, or the goal of the work in hand.
    subject = s.words[modal - 1]
    kind = subject.endswith("s") and not TECHNICAL.isdisjoint(s.words[:modal])
    return s.holds(_ALWAYS_SO) or kind or (s.words[0] in ("all", "every") and s.technical)
