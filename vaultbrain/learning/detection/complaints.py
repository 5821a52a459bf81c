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

# Each pattern is under the words of which it needs one, since compiling them all would hold up
# every prompt.
_FAILED = {
    # The fault outlasted the work.
    "still": r"\bstill (?:\w+ )?"
    rf"(?:{_NOT}|{_BROKEN}|wrong|incorrect|red|happen(?:s|ing)|the same)\b"
    rf"|\bstill (?:an?|gets?|getting|got|gives?|see|seeing|shows?|has|have|returns?) {_FEW}"
    rf"(?:{_ERROR}|problem|issue|bug|wrong)\b|\bstill {_ERROR}\b",
    "still back persist remains": rf"\b(?:{_ERROR}|problem|issue|bug)s? "
    r"(?:(?:is|are) (?:still|back)|persists?|remains)\b",
    "same": rf"(?:{_START}(?:the |exact )*|\b(?:get|got|getting|gives|see|seeing) (?:the |exact )*)"
    rf"same (?:\w+ )?(?:{_ERROR}|problem|issue|bug)\b(?! (?:handl|messag|format|type|code))"
    rf"|{_START}same (?:thing|result)(?: again| happen\w+| as before)?(?: ,| $)",
    "again": rf"\b(?:{_BROKEN}|{_ERROR}) again\b",
    # The work did nothing.
    "not doesnt didnt isnt hasnt": rf"{_START}(?:{_THAT} )?(?:is )?"
    rf"(?:(?:does|did|is|has)(?:nt| not)|not) (?:seem to )?{_WORKS}\b",
    "difference effect nothing luck change": r"\b(?:made|has|had) no (?:difference|effect)\b"
    r"|\bnothing (?:happens|happened|changed)\b"
    rf"|{_START}(?:{_THAT} (?:did|does|changed) (?:\w+ )?nothing|no (?:luck|change|difference) $)",
    # The work broke something.
    "now": rf"{_START}now (?:it|its|the|this|that|i|im|ive|there|theres|all|nothing|\d+) {_FEW}"
    rf"{_BROKEN}\b|\b(?:{_BROKEN}|{_NOT} {_WORKS}) now\b",
    "longer stopped": rf"\bno longer {_WORKS}\b|\bstopped working\b",
    "broke": rf"\b(?:you|youve|{_THAT}) (?:have |has |just )?broke(?:n the)?\b",
    "crash fail broken died": rf"{_START}{_THAT} (?:is |just )?(?:crashe[sd]|fail(?:s|ed)|broken)\b"
    rf"|\bbut {_FEW}(?:fail(?:s|ed)|crashe[sd]|died)\b",
    # The person tried it, and met an error.
    "get got hit": r"(?:^|\b(?:i|im|ive|and|but|now) )(?:am |just |now |keep )?"
    rf"(?:get|got|getting|hit) {_FEW}(?:of )?{_ERROR}\b",
    "error": r"\b(?:this|an|another|new) error "
    r"(?:is )?(?:c[ao]mes?|pops?|show(?:s|ing)|appears?)\b",
    "give gave threw": r"\b(?:gives?|gave|threw) (?:me )?"
    rf"(?:an?|this|these|some|another) {_ERROR}\b",
}
# These may be said of taste as well as of a fault.
_REJECTED = {
    "wrong incorrect not isnt": rf"{_START}(?:{_THAT}|the (?:result|answer|code)) "
    r"(?:is |was |all |just |\w+ly )*"
    r"(?:wrong|incorrect|(?:not|isnt) (?:right|correct|true|what i))\b",
    "wrong what revert undo": rf"{_START}(?:wrong(?: ,| $)|not what i (?:asked|meant|wanted)"
    r"|(?:revert|undo) (?:that|it) $)",
    "you": r"\byou (?:\w+ly )?(?:misunderstood|got (?:it|that|this) wrong|didnt fix|did not fix)\b",
}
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


def rejects_result(prompt: str) -> bool:
    """A remark on how things are done here, such as "No, use tabs", is no failure of the work."""
    sentences = _opening(prompt)
    whole = "".join(sentences)
    failed = any(_says(_FAILED, sentence.removesuffix("? ")) for sentence in sentences)
    if not failed:
        stated = [each for each in sentences if not each.endswith("? ")]
        if not any(_says(_REJECTED, each) for each in stated) or re.search(_TASTE, whole):
            return False
    return not re.search(_RELIEF, whole)


def _says(patterns: dict[str, str], sentence: str) -> bool:
    for cues, pattern in patterns.items():
        is_cued = any(f" {cue}" in f" {sentence}" for cue in cues.split())
        found = re.search(pattern, sentence) if is_cued else None
        if found and not re.search(_UNREAL, sentence[: found.start()]):
            return not (re.match(_ASKS, sentence) or re.match(_ORDERS, sentence))
    return False


def _opening(prompt: str) -> list[str]:
    """The first sentences, without quoted text, in lower case and with a space after each word."""
    text = prompt.strip()[:_OPENING_CHARACTERS].partition("```")[0].lower()
    text = re.sub(r'`[^`\n]*`|"[^"\n]*"|“[^”\n]*”|(?m:^>.*)', " quoted ", text)
    sentences = re.split(r"(?<=[.!?;])\s+|\n+", re.sub("['’]", "", text))
    spaced = ("".join(f"{word} " for word in re.findall(r"\w+|,|\?$", each)) for each in sentences)
    return [sentence for sentence in spaced if sentence][:_OPENING_SENTENCES]
