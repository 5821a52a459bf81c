"""Find plainly stated rules with word lists. A missed rule costs less than an invented one."""

from vaultbrain.learning.detection.gate import may_state_rule
from vaultbrain.learning.detection.signal import APPROVAL, CORRECTION, Signal

# Every shape holds one of these, so most prompts end here and load nothing more.
_CUES = (
    *("use", "using", "always", "ever", "stick", "prefer", "follow", "anymore", "any more"),
    *("from now", "from here", "forward", "future", "rule", "convention", "remember", "policy"),
    *("in mind", "in general", "default", "around here", "henceforth", "style is", "standard is"),
    *("usa", "utilise", "immer", " nie", "ahora", "repo", "project", "codebase"),
    *("time you", "stop ", "t add ", "generated", " not ", " in commit", " in code"),
)
_LONGEST_PROMPT = 20_000
_LONGEST_RULE = 240
_MOST_RULES = 5
# Past this a prompt is a piece of work, and its sentences lean on one another.
_MOST_SENTENCES = 4
_PRAISE = ("great", "perfect", "nice", "good", "exactly", "yes")
# Most need their comma, or "answers 200 ok" and "say please" would lose a word.
_SIGN_OFFS = (", ok", ", okay", ", please", ", thanks", ", pls", ", thx", " pls", " thx", " lol")


def detect(prompt: str) -> list[Signal]:
    """Return the corrections, preferences and approvals that a prompt states."""
    lower = prompt.lower()
    if len(prompt) > _LONGEST_PROMPT or (lower.isascii() and not any(c in lower for c in _CUES)):
        return []
    if not may_state_rule(prompt):
        return []
    from vaultbrain.learning.detection.prose import sentences

    said = [sentence for sentence in sentences(prompt) if len(sentence) <= _LONGEST_RULE]
    if approach := _approval(said):
        return [Signal(_capitalised(approach), APPROVAL)]
    rules = dict.fromkeys(_capitalised(_without_sign_off(rule)) for rule in _stated(said))
    return [Signal(rule, CORRECTION) for rule in rules][:_MOST_RULES]


def _approval(said: list[str]) -> str | None:
    """Such as "Great, keep using early returns". Praise alone names nothing to keep."""
    from vaultbrain.learning.detection.cues import Statement

    praise, _, rest = " ".join(said).partition(" ")
    if praise.lower().rstrip(",.!") not in _PRAISE or len(said) > 2 or "?" in rest:
        return None
    kept = Statement(rest)
    named = kept.opens(("keep using",)) and kept.technical and not kept.is_passing()
    return kept.text if named and ". " not in kept.text else None


def _stated(said: list[str]) -> list[str]:
    from vaultbrain.learning.detection.cues import Statement
    from vaultbrain.learning.detection.forms import is_about_process, is_rule
    from vaultbrain.learning.detection.setting import asks, orders_work, quotes_others

    rules: list[str] = []
    corrects = declared = in_task = after_ban = False
    for sentence in said:
        statement = Statement(sentence)
        if quotes_others(statement):
            break
        corrects = statement.corrects = corrects or statement.corrects
        statement.declared |= declared
        declared |= sentence.endswith(":")
        stands_out = statement.announced or statement.declared or is_about_process(statement)
        crowded = len(said) > _MOST_SENTENCES and not stands_out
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


def _without_sign_off(text: str) -> str:
    ending = next((each for each in _SIGN_OFFS if text.lower().endswith(each)), "")
    return text[: len(text) - len(ending)]


def _capitalised(text: str) -> str:
    """Start with a capital, unless the first word is a name such as pnpm."""
    from vaultbrain.learning.detection.vocabulary import CATEGORY_WORDS

    first = text.split()[0].rstrip(",")
    keep = first in CATEGORY_WORDS["tooling"] or not first.replace("'", "").isalpha()
    return text if keep or not first.islower() else text[0].upper() + text[1:]
