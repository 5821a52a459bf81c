"""The sentences that word lists may read: typed ones, with anything doubtful left out too."""

from vaultbrain.learning.detection.typed import typed
from vaultbrain.learning.detection.vocabulary import tokens, word_set

_CODE_STARTS = (*"#+$|@[{}<!/\\%…", "--", "at ")
_CODE_MARKS = (" = ", " => ", " == ", " := ", "();", "){", ") {", "\t", "   ", "Error:", "Warning:")
_LIST_OF_RULES = word_set("rule rules convention conventions remember preferences forward")
_PASTE_WORDS = word_set("review translate summarise summarize rewrite proofread says said from")
_CLOSING = {"`": "`", '"': '"', "“": "”"}


def sentences(prompt: str) -> list[str]:
    """Split the user's own words into sentences. Quoted text and code spans are never split."""
    return [found for line in _own_lines(prompt) for found in _split(line) if found]


def _split(line: str) -> list[str]:
    found, start, quoted_until = [], 0, -1
    for at, character in enumerate(line):
        if at <= quoted_until:
            continue
        if character in _CLOSING:
            quoted_until = line.find(_CLOSING[character], at + 1)
        ends = character in "。！？" or (character in ".!?" and not line[at + 1 : at + 2].strip())
        if ends and not line.endswith(("e.g.", "i.e.", "/..."), 0, at + 1):
            found.append(line[start : at + 1].strip())
            start = at + 1
    return [*found, line[start:].strip()]


def _own_lines(prompt: str) -> list[str]:
    lines: list[str] = []
    after_code = False
    for line in typed(prompt).splitlines():
        if line in ("", "…"):
            after_code = False
        elif after_code or _is_code(line):
            after_code = True
        elif line.endswith((":", "：")) and not _introduces_rules(line):
            lines.append(line.rpartition(". ")[0])
            break
        elif lines and _wraps(lines[-1], line):
            lines[-1] += f" {line}"
        else:
            mark, _, item = line.partition(" ")
            listed = mark in ("-", "*", "•") or (mark[:-1].isdigit() and mark[-1] in ".)")
            lines.append(item.strip() if listed else line)
    return lines


def _is_code(line: str) -> bool:
    line = "code".join(line.split("`")[::2])
    marked = any(mark in line for mark in _CODE_MARKS)
    return marked or line.startswith(_CODE_STARTS) or line.endswith(("}", ";"))


def _introduces_rules(line: str) -> bool:
    words = tokens(line)
    if "from now on" in " ".join(words):
        return True
    return not _LIST_OF_RULES.isdisjoint(words) and _PASTE_WORDS.isdisjoint(words)


def _wraps(previous: str, line: str) -> bool:
    """Whether a line goes on with a sentence that an editor broke at its margin."""
    return len(previous) > 60 and previous[-1] not in ".!?:" and line[:1].islower()
