"""Praise that names an approach. Praise alone names nothing that could be kept."""

import re

from vaultbrain.learning.detection.cues import Statement
from vaultbrain.learning.detection.vocabulary import tokens

_PRAISE = r"(?:(?:yes|yep|great|perfect|nice|good|exactly|that's (?:exactly )?right)\b[,!. -]*)*"
_AGAIN = r"(?:keep (?:doing (?:that|this|it)|it up)|do (?:that|this|it) (?:from now on|every time))"
_ENDORSED = (
    r"(?P<what>.+?) (?:is|was) (?:exactly |definitely )?"
    r"(?:the (?:right|correct) (?:approach|pattern|way)|the way to go|how we do (?:it|things))\b.*"
)
_LIKED = (
    r"(?:i (?:really )?(?:like|love) (?:how|that|the way) you"
    r"|(?:good )?(?:call|idea|choice)(?: on)?)"
    rf" (?P<what>.+?)[,.;!]* (?:and |so |please )?{_AGAIN}\b.*"
)
_KEPT_UP = r"(?:please )?(?P<what>keep (?:using|writing|putting|naming|adding|splitting) .+)"


def approved_approach(said: str) -> str | None:
    """The rule in a short reply such as "Yes, early returns are the way to go"."""
    said = said.replace("’", "'").strip().rstrip(".!")
    for shape, wording in (
        (_ENDORSED, "Keep to the approved approach: {}"),
        (_LIKED, "Keep to the approved approach: {}"),
        (_KEPT_UP, "{}"),
    ):
        if found := re.fullmatch(_PRAISE + shape, said, re.IGNORECASE):
            what = found["what"]
            words = tokens(what)
            vague = len(words) < 2 or words[0] in ("that", "it", "i", "the", "your", "not", "if")
            unpraised = shape is _KEPT_UP and found.start("what") == 0
            named = Statement(what).technical or words[0].endswith("ing")
            if named and not (vague or unpraised or Statement(what).is_passing()):
                return wording.format(what)
    return None
