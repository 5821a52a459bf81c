"""The few shapes of sentence that are a lasting rule nine times in ten. An agent hears the rest."""

from vaultbrain.learning.detection.cues import Statement, phrases
from vaultbrain.learning.detection.vocabulary import CATEGORY_WORDS, TECHNICAL, tokens, word_set

_ABSOLUTE = phrases(
    """always, never, you should always, you should never, you must always, you must never
    we always, we never, we should always, we should never, we must always, we must never"""
)
_USE = phrases(
    """use, only use, you should use, you must use, stick to, stick with, prefer, we use, we uses
    we only use, we prefer, we follow, i prefer"""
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
_STYLE = CATEGORY_WORDS["style"]
# What an agent does, and what a program does: "Never show the banner twice" describes a feature.
_PROCESS = word_set("run commit push force-push merge rebase amend deploy ask edit skip")
_WAYS_OF_WORKING = _PROCESS | word_set(
    """use prefer install touch modify indent read test verify assume guess follow respond answer
    reply speak start restart"""
)
_BEHAVIOUR = word_set("show display hide render redirect send open sort allow accept reject")
_HABITS = phrases("stop using, stop adding, stop writing, stop putting, don't add, do not add")
_RECURRING = phrases("whenever you, every time you, each time you, any time you, anytime you")
_ALWAYS_SO = phrases("should always, must always, should never, must never")
_MANNER = word_set("me answer answers reply replies respond explanations summaries apologising")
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
    if _said_to_last(s) or is_about_process(s):
        return True
    forms = (_absolute, _chooses_a_tool, _on_each_occasion, _bans_a_habit, _holds_for_a_kind)
    return any(form(s) for form in forms) and (not in_task or s.corrects or s.here)


def is_about_process(s: Statement) -> bool:
    """Such as "Never push to main", which is no part of whatever task stands beside it."""
    rest = s.opens(_ABSOLUTE) or [""]
    return rest[0] in _PROCESS and (s.technical or rest[0] in ("ask", "amend", "force-push"))


def is_personal(sentence: str) -> bool:
    """Whether it is about how one person likes to be spoken to, as "Keep answers short" is."""
    return not _MANNER.isdisjoint(tokens(sentence))


def _said_to_last(s: Statement) -> bool:
    """Such as "From now on, sign commits" and "Rule: no network calls in unit tests"."""
    rest = s.opens(_USE) or s.opens(_SHUN)
    if s.announced or s.declared:
        ordered = _is_act(s.opens(_ABSOLUTE) or s.opens(_FORBID) or s.words)
        on_occasion = s.opens(("when you", "if you", "before", "after", *_RECURRING))
        return bool(rest or on_occasion) or ordered or s.dictated or (s.declared and s.technical)
    forbids = _is_act(s.opens(_ABSOLUTE) or s.opens(("don't", "do not")))
    return s.lasting and s.technical and bool(rest or forbids)


def _absolute(s: Statement) -> bool:
    """Such as "Always write docstrings". With no word of the trade, it is often about a feature."""
    rest = s.opens(_ABSOLUTE) or [""]
    of_work = rest[0] in _WAYS_OF_WORKING and rest[:2] != ["use", "the"]
    of_work |= s.holds(("without asking", "without my", "unless i"))
    return _is_act(rest) and rest[0] not in _BEHAVIOUR and (s.technical or "`" in s.text or of_work)


def _chooses_a_tool(s: Statement) -> bool:
    """Such as "Use pnpm, not npm", "No, we use yarn", "Don't use moment" and "Tabs, not spaces"."""
    if rest := s.opens(_SHUN):
        return rest[0] in TECHNICAL
    if s.words[1] == "not" and len(s.words) == 3:
        return TECHNICAL.issuperset(s.words[::2])
    if not (rest := s.opens(_USE)) or rest[0] in _NOT_ACTS:
        return False
    if s.holds(_CONTRASTS) and len(rest) <= 4 and rest[-1] in CATEGORY_WORDS["tooling"]:
        return True
    pointed = s.corrects or s.here or s.holds(_CONTRASTS) or "prefer" in s.words[:2]
    settled = s.words[0] == "we" and rest[0] in TECHNICAL and len(rest) <= 4
    return settled or (pointed and not TECHNICAL.isdisjoint(rest[:3]))


def _on_each_occasion(s: Statement) -> bool:
    """Such as "Whenever you add a route, add a test" and "Before a commit, always run mypy"."""
    order = Statement(s.text.partition(", ")[2])
    if s.opens(_RECURRING):
        acts = _is_act(order.words) and order.words[0] not in _BEHAVIOUR
        return _absolute(order) or (acts and (order.technical or order.words[0] in _PROCESS))
    return s.words[0] in ("when", "before", "after") and s.technical and _absolute(order)


def _bans_a_habit(s: Statement) -> bool:
    """Such as "Stop adding comments" and "No emojis in commit messages"."""
    if s.words[0] == "no":
        return s.words[1] in _STYLE and s.words[2:4] in (["in", "commit"], ["in", "code"])
    rest = s.opens(_HABITS) or [""]
    return rest[0] in _STYLE or bool(s.opens(("don't edit generated", "do not edit generated")))


def _holds_for_a_kind(s: Statement) -> bool:
    """Such as "Commit messages should always be in English"."""
    subject = s.words[: 2 if s.words[1].endswith("s") else 1]
    is_kind = subject[-1].endswith("s") and subject[0] in TECHNICAL
    return is_kind and " ".join(s.words[len(subject) :][:2]) in _ALWAYS_SO


def _is_act(words: list[str] | None) -> bool:
    """Whether they are a bare verb and what it acts on, as in an order."""
    if not words or len(words) < 2:
        return False
    verb = words[0]
    inflected = verb.endswith(("ed", "ing")) or (verb[-1] == "s" and verb[-2:] not in ("ss", "us"))
    return verb.replace("-", "").isalpha() and verb not in _NOT_ACTS and not inflected
