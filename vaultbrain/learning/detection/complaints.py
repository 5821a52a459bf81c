"""Whether a prompt says that the last work failed. A false alarm would cost an instinct.

A new task may well describe something broken, so a fault alone is not enough: the words must tie
it to what was just done ("still", "again", "now", "that", "you", "I get").
"""

import re

_OPENING_CHARACTERS, _OPENING_SENTENCES = 400, 3

_NOT = r"(?:not|no|nothing|never|cannot|(?:is|are|was|were|does|do|did|has|have|ca|wo)nt)"
_ERROR = r"(?:errors?|exceptions?|failures?|crash|traceback|[45]\d\d)"
_BROKEN = (
    r"(?:fail(?:s|ed|ing)|broken?|breaks|crash(?:es|ed|ing)|hang(?:s|ing)|throw(?:s|ing)|errors|"
    r"erroring|missing|stuck|blank|tim(?:es|ing) out|freez(?:es|ing))"
)
_WORKS = r"(?:work(?:s|ed|ing)?|fix(?:ed)?|help(?:ed)?|solved?|compil(?:e|es|ing)|load(?:s|ing)?)"
_FEW = r"(?:\w+ ){0,3}"
_START = r"^(?:(?:no|nope|nah|hm+|um+|ugh|sorry|but|and|so|well|ok|okay|please|actually|,) )*"
_THAT = r"(?:that|this|it|thats|its|(?:your|the|that|this) (?:fix|changes?|edits?|patch|solution))"

_FAILED = (
    # The fault outlasted the work.
    rf"\bstill (?:\w+ )?(?:{_NOT}|{_BROKEN}|wrong|incorrect|red|happen(?:s|ing)|the same)\b",
    rf"\bstill (?:an?|gets?|getting|got|gives?|see|seeing|shows?|has|have|returns?) {_FEW}"
    rf"(?:{_ERROR}|problem|issue|bug|wrong)\b",
    rf"\bstill {_ERROR}\b",
    rf"\b(?:{_ERROR}|problem|issue|bug)s? (?:(?:is|are) (?:still|back)|persists?|remains)\b",
    rf"(?:{_START}(?:the |exact )*|\b(?:get|got|getting|gives|see|seeing) (?:the |exact )*)"
    rf"same (?:\w+ )?(?:{_ERROR}|problem|issue|bug)\b(?! (?:handl|messag|format|type|code))",
    rf"{_START}same (?:thing|result)(?: again| happen\w+| as before)?(?: ,| $)",
    rf"\b(?:{_BROKEN}|{_ERROR}) again\b",
    # The work did nothing.
    rf"{_START}(?:{_THAT} )?(?:is )?(?:(?:does|did|is|has)(?:nt| not)|not) (?:seem to )?{_WORKS}\b",
    r"\b(?:made|has|had) no (?:difference|effect)\b|\bnothing (?:happens|happened|changed)\b",
    rf"{_START}(?:{_THAT} (?:did|does|changed) (?:\w+ )?nothing|no (?:luck|change|difference) $)",
    # The work broke something.
    rf"{_START}now (?!(?:please )?(?:fix|add|make|lets|handle|write|we|you|can|could)\b)"
    rf"(?:it|its|the|this|that|i|im|ive|there|theres|all|nothing|\d+) {_FEW}(?:{_BROKEN})\b",
    rf"\b(?:{_BROKEN}|{_NOT} {_WORKS}) now\b|\bno longer {_WORKS}\b|\bstopped working\b",
    rf"\b(?:you|youve|{_THAT}) (?:have |has |just )?broke(?:n the)?\b",
    rf"{_START}{_THAT} (?:is |just )?(?:crashe[sd]|fail(?:s|ed)|broken)\b",
    # The person tried it, and met an error.
    rf"(?:^|\b(?:i|im|ive|and|but|now) )(?:am |just |now |keep )?(?:get|got|getting|hit) {_FEW}"
    rf"(?:of )?{_ERROR}\b",
    r"\b(?:this|an|another|new) error (?:is )?(?:c[ao]mes?|pops?|show(?:s|ing)|appears?)\b",
    rf"\b(?:gives?|gave|threw) (?:me )?(?:an?|this|these|some|another) {_ERROR}\b",
    rf"\bbut {_FEW}(?:fail(?:s|ed)|crashe[sd]|died)\b",
)
# These may be said of taste as well as of a fault.
_REJECTED = (
    rf"{_START}(?:{_THAT}|the (?:result|answer|code)) (?:is |was |all |just |\w+ly )*"
    r"(?:wrong|incorrect|(?:not|isnt) (?:right|correct|true|what i))\b",
    rf"{_START}(?:wrong(?: ,| $)|not what i (?:asked|meant|wanted)|(?:revert|undo) (?:that|it) $)",
    r"\byou (?:\w+ly )?(?:misunderstood|got (?:it|that|this) wrong|didnt fix|did not fix)\b",
)
# Before the words of a complaint, these make them a wish, a condition or someone's old news.
_UNREAL = (
    r"\b(?:if|unless|whether|until|in case|should|shouldnt|must|would|might|may|will|sure|ensure|"
    r"so that|check|verify|confirm|test that|want|dont|do not|used to|which|whats?|anything|any)\b"
)
_ASKS = rf"{_START}(?:is|are|was|were|do|does|did(?! not)|can|could|would|will|should|what|how)\b"
_ORDERS = (
    rf"{_START}(?:now |also |then )?(?:add|write|make|create|implement|handle|show|return|log|"
    r"retry|use|keep|document|explain|list|always|never|remove|delete|skip|lets)\b"
)
_TASTE = (
    r"\b(?:style|naming|renam\w+|indent\w*|tabs|spaces|quotes|semicolons?|\w+case|case|wording|"
    r"comments?|docstrings?|format\w*|conventions?|prefer\w*|verbose|use|always|never)\b"
)
_RELIEF = r"\b(?:thats|which is|this is) (?:fine|ok|okay|expected|good)\b|\bas expected\b"


def rejects_result(prompt: str, *, states_rule: bool = False) -> bool:
    """A remark on how things are done here, such as "No, use tabs", is no failure of the work."""
    sentences = _opening(prompt)
    whole = "".join(sentences)
    if re.search(_RELIEF, whole):
        return False
    of_taste = states_rule or re.search(_TASTE, whole)
    for sentence in sentences:
        if re.match(_ASKS, sentence) or re.match(_ORDERS, sentence):
            continue
        asks = sentence.endswith("? ")
        for pattern in _FAILED if of_taste or asks else _FAILED + _REJECTED:
            found = re.search(pattern, sentence.removesuffix("? "))
            if found and not re.search(_UNREAL, sentence[: found.start()]):
                return True
    return False


def _opening(prompt: str) -> list[str]:
    """The first sentences, without quoted text, in lower case and with a space after each word."""
    text = prompt.strip()[:_OPENING_CHARACTERS].partition("```")[0].lower()
    text = re.sub(r'`[^`\n]*`|"[^"\n]*"|“[^”\n]*”|(?m:^>.*)', " quoted ", text)
    sentences = re.split(r"(?<=[.!?;])\s+|\n+", re.sub("['’]", "", text))
    spaced = ("".join(f"{word} " for word in re.findall(r"\w+|,|\?$", each)) for each in sentences)
    return [sentence for sentence in spaced if sentence][:_OPENING_SENTENCES]
