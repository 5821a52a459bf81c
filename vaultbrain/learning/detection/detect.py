"""Find the rules in what a user types. A missed rule costs less than an invented one."""

from vaultbrain.learning.detection.signal import APPROVAL, CORRECTION, Signal

# Every shape of rule holds one of these, so most prompts end here and load nothing more.
_CUES = (
    *("use", "using", "always", "never", "not", "n't", "n’t", "dont", "no", "stop", "quit"),
    *("avoid", "prefer", "favo", "must", "should", "instead", "rather", "stick", "we ", "our "),
    *("from now", "from here", "forward", "future", "rule", "convention", "remember", "policy"),
    *("keep", "whenever", "time", "repo", "project", "codebase", "again", "wrong", "actually"),
    *(
        "right",
        "way to go",
        "in general",
        "default",
        "usa",
        "utilise",
        "immer",
        " nie",
        "ahora",
        "banned",
    ),
)
_LONGEST_PROMPT = 20_000
_LONGEST_RULE = 240
_MOST_RULES = 5
# Past this a prompt is a specification or a paste, where "never" is about the work in hand.
_MOST_SENTENCES = 12


def detect(prompt: str) -> list[Signal]:
    """Return the corrections, preferences and approvals that a prompt states."""
    lower = prompt.lower()
    if len(prompt) > _LONGEST_PROMPT or "<task-notification" in lower:
        return []
    if prompt.isascii() and not any(cue in lower for cue in _CUES):
        return []
    from vaultbrain.learning.detection.prose import sentences

    said = [sentence for sentence in sentences(prompt) if len(sentence) <= _LONGEST_RULE]
    if approach := _approval(said):
        return [Signal(_capitalised(approach), APPROVAL)]
    rules = dict.fromkeys(map(_capitalised, _stated(said)))
    return [Signal(rule, CORRECTION) for rule in rules][:_MOST_RULES]


def _approval(said: list[str]) -> str | None:
    reply = " ".join(said[:3])
    cues = ("keep ", "right", "correct", "way to go", "how we do", "do that", "do this", "do it")
    if "?" in reply or not any(cue in reply.lower() for cue in cues):
        return None
    from vaultbrain.learning.detection.praise import approved_approach

    return approved_approach(reply)


def _stated(said: list[str]) -> list[str]:
    from vaultbrain.learning.detection.cues import Statement
    from vaultbrain.learning.detection.forms import is_rule
    from vaultbrain.learning.detection.setting import asks, orders_work, quotes_others

    rules: list[str] = []
    corrects = declared = in_task = after_ban = False
    read = [(sentence, Statement(sentence)) for sentence in said]
    beside_work = any(asks(*each) or orders_work(each[1]) for each in read)
    for sentence, statement in read:
        statement.beside_work = beside_work
        if quotes_others(statement):
            break
        corrects = statement.corrects = corrects or statement.corrects
        statement.declared |= declared
        declared |= sentence.endswith(":")
        crowded = len(said) > _MOST_SENTENCES and not (statement.announced or statement.declared)
        if asks(sentence, statement) or crowded or sentence.endswith(":"):
            after_ban = False
        elif after_ban and statement.opens(("use",)) and not statement.is_passing():
            rules[-1] += f"; u{statement.text[1:]}"
            after_ban = False
        elif is_rule(statement, in_task):
            rules.append(statement.text)
            after_ban = bool(statement.opens(("don't", "do not", "never", "stop", "avoid")))
        else:
            in_task, after_ban = in_task or orders_work(statement), False
    return rules


def _capitalised(text: str) -> str:
    """Start with a capital, unless the first word is a name such as pnpm."""
    from vaultbrain.learning.detection.vocabulary import CATEGORY_WORDS

    first = text.split()[0].rstrip(",")
    keep = first in CATEGORY_WORDS["tooling"] or not first.replace("'", "").isalpha()
    return text if keep or not first.islower() else text[0].upper() + text[1:]
