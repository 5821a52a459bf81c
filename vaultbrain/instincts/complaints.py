"""Whether a prompt says that the last work failed. A false alarm would cost an instinct.

A new task may well describe something broken, so a fault alone is not enough: the words must tie
it to what was just done ("still", "again", "now", "that", "you", "I get").

A pattern reads one sentence in lower case, with no apostrophes and a space after each word. Its key
lists cue words, and it is compiled only for a sentence that has one (one from each side of an "&"),
since compiling them all would hold up the prompt.
"""

import re

_START = r"^(?:(?:no|nope|nah|hm+|um+|ugh|sorry|but|and|so|well|ok|okay|please|actually|yeah|,) )*"

_NOT = r"(?:not|cannot|(?:is|are|was|were|does|do|did|has|have|ca|wo)nt)"
_ERROR = r"(?:\w*errors?|\w*exceptions?|failures?|crash|traceback|[45]\d\d)"
_TROUBLE = rf"(?:{_ERROR}|(?:problem|issue|bug)s?)"
_BROKEN = (
    r"(?:fail(?:s|ed|ing)|broken?|breaks|crash(?:es|ed|ing)|hang(?:s|ing)|throw(?:s|ing)|errors|"
    r"erroring|stuck|blank|tim(?:es|ing) out|freez(?:es|ing)|messed up|(?:is|are) missing)"
)
_WORKS = (
    r"(?:(?:work|fix|help|load|open|start|render|show|appear|display|pass|respond)(?:s|ed|ing)?"
    r"|(?:(?:re)?solv|compil|sav|updat)(?:e|ed|ing)|runs?|build(?:ing)?|do(?:ing)? anything|log in)"
)
_FEW = r"(?:(?!no |not |nothing |never |without |zero |fix )\w+ ){0,3}"
# "Don't start now" and "I won't update now" are about people.
_DOES_NOT = rf"(?<=\w )(?<!\bi )(?<!\bwe )(?<!\bdo )(?<!lets )(?<!should )(?<!must ){_NOT}"
_FAULT = rf"(?:{_BROKEN}|(?:{_DOES_NOT} (?:even |seem to )?|nothing ){_WORKS})\b"
_FAULT_CUES = (
    "fail broke break crash hang throw error stuck blank tim freez messed missing "
    "not cannot isnt arent wasnt werent doesnt dont didnt hasnt havent cant wont"
)
_ITS_WORK = r"(?:your|the|that|this) (?:last )?(?:fix|changes?|edits?|patch|solution)"
_THAT = rf"(?:that|this|it|thats|its|{_ITS_WORK})"
# A person can be "still not sure", and that is no fault of the work.
_OF_A_PERSON = (
    r"(?:\w+ )?(?:sure|understand|know|decided|convinced|clear|need|want|think|done|finished|"
    r"decide|pushed|committed|ready|have|get (?:it|why|how|what)|word|idea|rush)\b"
)

_FAILED = {
    # The fault outlasted the work.
    "still": rf"\bstill (?:\w+ )?(?:{_NOT}|no|nothing|never) (?!{_OF_A_PERSON})"
    rf"|\bstill (?:\w+ )?(?:{_BROKEN}|missing|wrong|incorrect|red|happen(?:s|ing)|the same)\b"
    rf"|\bstill (?:an?|gets?|getting|got|see|seeing|showing|has|hav(?:e|ing)) "
    rf"{_FEW}(?:{_TROUBLE}|wrong)\b(?! to )"
    rf"|\bstill (?:{_ERROR}|(?<=is still )there(?= $)|(?<=its still )there|"
    r"shows|appears|overlaps|overflows|redirects|returns|flickers|complains|gives)\b",
    "still back persist remains": rf"\b{_TROUBLE} "
    r"(?:(?:is|are) (?:still|back)|persists?|remains)\b",
    "same": rf"(?:{_START}|, |\b(?:get|got|getting|gives|see|seeing|and|but) )(?:the |exact )*"
    rf"same (?:\w+ )?{_TROUBLE}\b(?! (?:handl|messag|format|type|code|track|number|templ))"
    rf"|(?:{_START}|\b(?:and|but) )(?:(?:it|its|is|looks|exact|exactly|the) )*"
    r"(?:same (?:thing|result|behaviou?r)|the same) (?:again |happen\w+ |as before )?(?:,|$)",
    "again": rf"\b(?:{_BROKEN}|{_ERROR}|is red|not working) again\b",
    # The work did nothing.
    "not doesnt didnt dont isnt hasnt": rf"{_START}(?:{_THAT} )?(?:is )?"
    r"(?:(?:does|did|is|has)(?:nt| not)|not|(?<=it )dont|(?<=that )dont) (?:seem to )?"
    r"(?:work(?:s|ed|ing)?|fix(?:ed)?|help(?:ed)?|solved?|compil(?:e|ing)|load(?:ing)?)\b"
    rf"(?! for (?:me|us) to)|\b{_TROUBLE} (?:is not|isnt|was not|wasnt) (?:fixed|(?:re)?solved)"
    r"|\b(?:dont|do not|not) see(?:ing)? (?:any|the|your|a) (?:changes?|difference)\b",
    "difference effect nothing luck change": r"\b(?:made|has|had|see) no (?:difference|effect)\b"
    r"|\bnothing (?:happens|happened|(?:has )?changed (?!in |on |since ))"
    rf"|{_START}(?:{_THAT} (?:did|does|changed) (?:\w+ )?nothing"
    r"|no (?:luck|changes?|difference) (?:$|on my|at all))",
    "neither none": rf"{_START}(?:neither|none of) {_FEW}(?:work(?:s|ed)?|helped) (?:,|$|either)",
    # The work broke something.
    f"now & new {_FAULT_CUES}": rf"(?:{_START}|\b(?:but|and) )now "
    r"(?:it|its|the|this|that(?! the)|i|im|ive|there|theres|all|nothing|\d+) "
    rf"{_FEW}{_FAULT}|(?<!no )(?<!not )(?<!more )\b(?:{_FAULT}|not working|new {_ERROR}) now\b",
    "longer stopped": r"\bno longer (?:works?|working|loads|compiles)\b|\bstopped working\b",
    "broke worse": rf"\b(?:you|youve|{_THAT}) (?:have |has |just |\w+ly )?"
    r"(?:broke(?:n the)?|made (?:it|things) (?:even )?worse)\b",
    "crash fail broken": rf"{_START}{_THAT} (?:is |just )?(?:crashe[sd]|fail(?:s|ed)|broken)\b",
    f"after since & {_FAULT_CUES}": r"\b(?:after|since) (?:you (?:\w+ed|made|did)"
    r"|(?:your|that|this|the last) (?:\w+ )?"
    rf"(?:fix|changes?|edits?|refactor\w*|update|commit)) (?:, )?(?:\w+ ){{0,4}}{_FAULT}"
    rf"|\b{_FAULT} (?:\w+ ){{0,2}}(?:after|since) (?:you|your)\b",
    "you": rf"\byou (?:just )?(?:added|wrote|made|gave me|created|generated) (?:is |are )?{_FAULT}"
    r"|\byou (?:\w+ly )?(?:didnt|did not|havent) (?:\w+ly )?(?:fix|change anything|do anything)"
    r"|\byou said (?:\w+ ){1,4}(?:fixed|works?|pass\w*) (?:, )?but\b"
    r"|\b(?:worked|was working) (?:fine )?(?:before|until) you\b",
    # The person tried it, and met a fault.
    "but & fail crash died": rf"\bbut {_FEW}(?:fail(?:s|ed)|crashe[sd]|died)\b",
    "get got hit": r"(?:^(?!get )|\b(?:i|im|ive|and|but|now) )(?:am |just |now |keep )?"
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
    "you": r"\byou (?:\w+ly )?(?:misunderstood|got (?:it|that|this) wrong)\b",
}

_OPENING_CHARACTERS, _OPENING_SENTENCES = 400, 3
_MISSPELT = {"stil": "still", "sitll": "still", "dosent": "doesnt", "dosnt": "doesnt"}

# Before the words of a complaint, these make them a wish, a condition or someone's old news.
_UNREAL = (
    r"\b(?:if|unless|whether|until|in case|should|shouldnt|must|would|might|may|will|sure|ensure|"
    r"so that|check|verify|confirm|test that|want|dont|do not|used to|which|whats?|anything|any)\b"
)
_ASKS = rf"{_START}(?:is|are|was|were|do|does|did|can|could|would|will|should|what|how)\b(?! not)"
_ORDER = (
    r"(?:add|write|make|create|implement|handle|show|return|log|retry|use|keep|document|explain|"
    r"list|always|never|remove|delete|skip|lets|i want)\b(?! (?:is|are|still)\b)"
)
# "When it fails again, show a toast" describes the work to come.
_ORDERS = rf"{_START}(?:now |also |then |(?:when|whenever|while) (?:.*, |.* (?=i want)))?{_ORDER}"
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
    failed = any(_says(_FAILED, sentence.removesuffix("? ")) for sentence in sentences)
    if not failed:
        stated = [each for each in sentences if not each.endswith("? ")]
        if not any(_says(_REJECTED, each) for each in stated) or re.search(_TASTE, whole):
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
    # Not `plain_words`, which drops the comma that "when it fails again, show a toast" turns on.
    worded = (re.findall(r"\w+|,|\?$", each) for each in sentences)
    spaced = ("".join(f"{_MISSPELT.get(word, word)} " for word in words) for words in worded)
    return [sentence for sentence in spaced if sentence][:_OPENING_SENTENCES]
