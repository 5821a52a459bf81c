"""Whether a prompt says that the last work failed. A false alarm would cost an instinct.

A new task may well describe something broken, so a fault alone is not enough: the words must tie
it to what was just done ("still", "again", "now", "that", "you", "I get").
"""

import re

from vaultbrain.learning.detection.complaint_forms import FAILED, REJECTED, START

_OPENING_CHARACTERS, _OPENING_SENTENCES = 400, 3
_MISSPELT = {"stil": "still", "sitll": "still", "dosent": "doesnt", "dosnt": "doesnt"}

# Before the words of a complaint, these make them a wish, a condition or someone's old news.
_UNREAL = (
    r"\b(?:if|unless|whether|until|in case|should|shouldnt|must|would|might|may|will|sure|ensure|"
    r"so that|check|verify|confirm|test that|want|dont|do not|used to|which|whats?|anything|any)\b"
)
_ASKS = rf"{START}(?:is|are|was|were|do|does|did|can|could|would|will|should|what|how)\b(?! not)"
_ORDER = (
    r"(?:add|write|make|create|implement|handle|show|return|log|retry|use|keep|document|explain|"
    r"list|always|never|remove|delete|skip|lets|i want)\b(?! (?:is|are|still)\b)"
)
# "When it fails again, show a toast" describes the work to come.
_ORDERS = rf"{START}(?:now |also |then |(?:when|whenever|while) (?:.*, |.* (?=i want)))?{_ORDER}"
_TASTE = (
    r"\b(?:style|naming|renam\w+|indent\w*|tabs|spaces|quotes|semicolons?|\w+case|case|wording|"
    r"comments?|docstrings?|format\w*|conventions?|prefer\w*|verbose|use|always|never)\b"
)
_RELIEF = (
    r"\b(?:thats|which is|this is) (?:fine|ok|okay|expected|good)\b|\bon purpose\b"
    r"|\bstill (?:shows|gives|returns|appears) (?:\w+ ){0,2}(?:, )?(?:correctly|right|fine)\b"
    r"|(?<!working )(?<!work )\bas expected\b"
)


def rejects_result(prompt: str) -> bool:
    """A remark on how things are done here, such as "No, use tabs", is no failure of the work."""
    sentences = _opening(prompt)
    whole = "".join(sentences)
    failed = any(_says(FAILED, sentence.removesuffix("? ")) for sentence in sentences)
    if not failed:
        stated = [each for each in sentences if not each.endswith("? ")]
        if not any(_says(REJECTED, each) for each in stated) or re.search(_TASTE, whole):
            return False
    return not re.search(_RELIEF, whole)


def _says(patterns: dict[str, str], sentence: str) -> bool:
    for cues, pattern in patterns.items():
        sides = map(str.split, cues.split("&"))
        is_cued = all(any(f" {cue}" in f" {sentence}" for cue in side) for side in sides)
        found = re.search(pattern, sentence) if is_cued else None
        # In "it should redirect but it still throws", the wish ends at "but".
        if found and not re.search(_UNREAL, sentence[: found.start()].rpartition(" but ")[2]):
            return not (re.match(_ASKS, sentence) or re.match(_ORDERS, sentence))
    return False


def _opening(prompt: str) -> list[str]:
    """The first sentences, without quoted text, in lower case and with a space after each word."""
    text = prompt.strip()[:_OPENING_CHARACTERS].partition("```")[0].lower()
    text = re.sub(r'`[^`\n]*`|"[^"\n]*"|“[^”\n]*”|(?m:^>.*)', " quoted ", text)
    sentences = re.split(r"(?<=[.!?;])\s+|\n+", re.sub("['’]", "", text))
    worded = (re.findall(r"\w+|,|\?$", each) for each in sentences)
    spaced = ("".join(f"{_MISSPELT.get(word, word)} " for word in words) for words in worded)
    return [sentence for sentence in spaced if sentence][:_OPENING_SENTENCES]
