"""The part of a prompt that the user is saying, as opposed to pasting or quoting."""

import re

from vaultbrain.learning.detection.signal import END_MARKER, MARKER
from vaultbrain.learning.detection.vocabulary import tokens, word_set

_FENCED = (
    (MARKER, END_MARKER),
    ("<!-- vaultbrain", "vaultbrain:end -->"),
    ("<!--", "-->"),
    ("```", "```"),
    ("~~~", "~~~"),
    ('"""', '"""'),
    ("/*", "*/"),
)
_PASTED_START = (*"#>+$|@[{}<!/\\%", "--", "==", "at ", "diff ", 'File "', "Traceback", "npm ERR")
_PASTED_LABELS = word_set(
    """error errors warning warn info debug trace fatal hint help notice panic stderr stdout
    failed fail usage tip todo fixme vaultbrain user assistant system human subject from"""
)
_CODE_MARKS = (" = ", " => ", " == ", " := ", "();", "){", ") {", "\t", "   ", "\x1b")
_LIST_OF_RULES = word_set("rule rules convention conventions remember preferences forward")
_PASTE_WORDS = word_set("review translate summarise summarize rewrite proofread says said from")


def sentences(prompt: str) -> list[str]:
    """Split the user's own words into sentences. Quoted text and code spans are never split."""
    unbroken = r"""`[^`]*`|"[^"]*"|“[^”]*”|e\.g\.|i\.e\.|/\.\.\."""
    pieces = rf"(?:{unbroken}|[^.!?。！？]|[.!?](?=\S))+[.!?。！？]*"
    return [found.strip() for line in _own_lines(prompt) for found in re.findall(pieces, line)]


def _own_lines(prompt: str) -> list[str]:
    lines: list[str] = []
    after_paste = False
    for raw in _without_blocks(prompt.lstrip("\ufeff")).splitlines():
        line = raw.strip()
        if not line:
            after_paste = False
        elif line.startswith(("# ", "## ", "### ")):
            break  # A document or a script: its blank lines do not end it.
        elif after_paste or _is_pasted(raw):
            after_paste = not line.startswith((">", "vaultbrain:"))
        elif line.endswith((":", "：")) and not _introduces_rules(line):
            lines.append(line.rpartition(". ")[0])
            break
        elif lines and _wraps(lines[-1], raw):
            lines[-1] += f" {line}"
        else:
            lines.append(re.sub(r"^(?:[-*•]|\d+[.)]) +", "", line))
    return lines


def _without_blocks(text: str) -> str:
    tags = re.findall(r"<([a-z]+[-_][\w-]+|[\w]+(?=>\r?\n))", text) if "</" in text else []
    tagged = [(f"<{tag}", f"</{tag}>") for tag in dict.fromkeys(tags)]
    for opening, closing in (*_FENCED, *tagged):
        if opening == "/*" and closing not in text:
            continue  # A glob such as src/*.py
        while opening in text:
            before, _, rest = text.partition(opening)
            text = f"{before}\n\n{rest.partition(closing)[2]}"
    return text


def _is_pasted(raw: str) -> bool:
    line = re.sub(r"`[^`]*`", "code", raw.strip())
    label, colon, _ = line.partition(":")
    first = label.lower().replace("[", " ").split()[:1]
    return (
        raw.startswith(("    ", "\t"))
        or line.startswith(_PASTED_START)
        or line.endswith(("{", "}", ";", "\\"))
        or any(mark in line for mark in _CODE_MARKS)
        or (bool(colon) and label.count(" ") < 2 and not _PASTED_LABELS.isdisjoint(first))
        or bool(re.search(r"\w:\d+|^\d{4}-|[a-z](?:Error|Warning)\b:|\b(?:WARN|ERR|INFO)", line))
    )


def _introduces_rules(line: str) -> bool:
    words = tokens(line)
    said = " ".join(words)
    if "from now on" in said:
        return True
    return not _LIST_OF_RULES.isdisjoint(words) and _PASTE_WORDS.isdisjoint(words)


def _wraps(previous: str, line: str) -> bool:
    """Whether a line goes on with a sentence that an editor broke at its margin."""
    return len(previous) > 60 and previous[-1] not in ".!?:" and line[:1].islower()
