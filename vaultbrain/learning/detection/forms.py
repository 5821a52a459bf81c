"""The few shapes of sentence that are a lasting rule nine times in ten. An agent hears the rest."""

from vaultbrain.learning.detection.cues import Statement, phrases
from vaultbrain.learning.detection.vocabulary import TECHNICAL, tokens, word_set

_ABSOLUTE = phrases(
    """always, never, you should always, you should never, you must always, you must never
    we always, we never, we should always, we should never, we must always, we must never"""
)
_USE = phrases(
    """use, only use, you should use, you must use, stick to, stick with, prefer, we use, we uses
    we only use, we prefer, we follow"""
)
_SHUN = phrases(
    """don't use, do not use, dont use, stop using, we don't use, we do not use, we dont use
    we no longer use"""
)
_FORBID = phrases("don't, do not, dont, stop, avoid, we don't, we do not, we, you should, you must")
_CONTRASTS = phrases("not, instead of, rather than, over, never")
_NARRATIVE = phrases(
    """but, which, is failing, is broken, fails, failed, crashes, broke, since, was, were, about
    can you, could you, and the, and it, and i, and now, seems, why, how, what, already
    currently, will, i have, i am, i'm, safe to, like that"""
)
_OTHER_LANGUAGES = phrases(
    """以后都, 以后请, 以后不要, 从现在开始, 永远不要, 始终使用, usa siempre, siempre usa
    nunca uses, a partir de ahora, sempre use, nunca use, utilise toujours, n'utilise jamais
    verwende immer, benutze immer, verwende nie, benutze nie
    всегда используй, никогда не используй"""
)
_OTHER_PASSING = ("吗", "这次", "暂时", "这个", "这样", "esta vez", "eso", "cette fois", "diesmal")
_WAYS_OF_WORKING = word_set("use prefer run deploy install edit touch indent force-push")
_MANNER = word_set("me answer answers reply replies explanations summaries apologising")
# A sentence that leans on one of these says nothing to an agent in another session.
_POINTING = word_set("it that them so such")
_NOT_ACTS = _POINTING | word_set(
    """the a an my your mind again seen been thought heard had got gotten done knew felt saw said
    made is are same on in at to of for with when if before after more too very good great true
    false null i we you they there not and or get receive have see need know want like think care
    understand hit end seem forget fail mean find search list show fix explain look count"""
)


def is_rule(s: Statement, in_task: bool) -> bool:
    """`in_task`: the prompt asks for more, so a constraint may hold for that work alone."""
    lower = s.text.lower()
    if lower.startswith(_OTHER_LANGUAGES):
        return not in_task and not any(mark in lower for mark in _OTHER_PASSING)
    if len(s.words) < 2 or s.is_passing() or s.holds(_NARRATIVE):
        return False
    if not _POINTING.isdisjoint(s.words[:4]):
        return False
    if _said_to_last(s):
        return True
    return (_absolute(s) or _chooses_a_tool(s)) and (not in_task or s.corrects or s.here)


def is_personal(sentence: str) -> bool:
    """Whether it is about how one person likes to be spoken to, as "Keep answers short" is."""
    return not _MANNER.isdisjoint(tokens(sentence))


def _said_to_last(s: Statement) -> bool:
    """Such as "From now on, sign commits" and "Rule: no network calls in unit tests"."""
    rest = s.opens(_USE) or s.opens(_SHUN)
    if s.announced or s.declared:
        ordered = _is_act(s.opens(_ABSOLUTE) or s.opens(_FORBID) or s.words)
        return bool(rest) or ordered or (s.declared and s.technical)
    forbids = _is_act(s.opens(_ABSOLUTE) or s.opens(("don't", "do not")))
    return s.lasting and s.technical and bool(rest or forbids)


def _absolute(s: Statement) -> bool:
    """Such as "Never push to main". With no word of the trade, it is often about a feature."""
    rest = s.opens(_ABSOLUTE) or [""]
    of_work = rest[0] in _WAYS_OF_WORKING and "the" not in rest[1:2]
    return _is_act(rest) and (s.technical or "`" in s.text or of_work)


def _chooses_a_tool(s: Statement) -> bool:
    """Such as "Use pnpm, not npm", "No, we use yarn" and "Don't use moment"."""
    if rest := s.opens(_SHUN):
        return rest[0] in TECHNICAL
    if not (rest := s.opens(_USE)) or rest[0] in _NOT_ACTS or TECHNICAL.isdisjoint(rest[:3]):
        return False
    return s.corrects or s.here or s.holds(_CONTRASTS)


def _is_act(words: list[str] | None) -> bool:
    """Whether they are a bare verb and what it acts on, as in an order."""
    if not words or len(words) < 2:
        return False
    verb = words[0]
    inflected = verb.endswith(("ed", "ing")) or (verb[-1] == "s" and verb[-2:] not in ("ss", "us"))
    return verb.replace("-", "").isalpha() and verb not in _NOT_ACTS and not inflected
