"""The advice in a Markdown body, as the one line that agents are given."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from vaultbrain.records.markdown import inert, one_line
from vaultbrain.records.rule import LONGEST_SENTENCE

_COMFORTABLE = 500
_MOST_CODE = 4  # Lines. More is an example, which stays in the body.
_CODE_NOTE = "(see the example in the rule's body)"

_FENCE = re.compile(r"(`{3,}|~{3,})([^`]*)")
_HEADING = re.compile(r"(#{1,6})(?:[ \t]+|(?=[^\x00-\x7f]))(.*)")
_LABEL = re.compile(
    r"[*_]{0,2}([^\s:：*_`][^:：*`]{0,30})[*_]{0,2}[:：][*_]{0,2}[ \t]*(?:[|>]-?$)?"
)
_BULLET = re.compile(r"[-*+•][ \t]+(?:\[[ xX]\] )?")
_RULER = re.compile(r"[-*_=|: ]{3,}")

# Section names, the most telling first.
_ADVICE_NAMES = (
    "action|actions|行动|行動|动作|動作|操作|アクション|액션|행동|동작|조치|действие|действия|дія"
    "|acción|accion|ação|acao|aktion|azione|akcja|actie|eylem|aksiyon|hành động",
    "rule|rules|behavior|behaviour|instinct|guidance|advice|what to do|do|then|instruction"
    "|instructions|规则|規則|行为|行為|做法|建议|建議|ルール|규칙|правило|regla|regra|règle|regel",
    "solution|fix|lesson|correction|recommendation|解决方案|解決方案|解決策",
)
_TRIGGER_NAMES = "trigger|triggers|when|触发|触发条件|觸發|觸發條件|トリガー|트리거|триггер"
_BACKGROUND_NAMES = (
    f"{_TRIGGER_NAMES}|evidence|example|examples|context|problem|why|rationale|reason|source"
    "|confidence|related|notes|observations|证据|證據|依据|背景|问题|示例|証拠|根拠|エビデンス|근거"
    "|증거|evidencia|evidência|preuves|доказательства"
)


def fenced(lines: Sequence[str]) -> set[int]:
    """Return the indexes of the lines in code fences: none, if the fences do not pair up."""
    inside: set[int] = set()
    opened: list[str] = []
    for index, line in enumerate(lines):
        fence = _FENCE.fullmatch(line.rstrip()) if line.startswith(("```", "~~~")) else None
        if fence or opened:
            inside.add(index)
        if not fence or (opened and not fence[1].startswith(opened[-1])):
            continue
        if opened and not fence[2]:
            opened.pop()
        else:
            opened.append(fence[1])
    return set() if opened else inside


def stated_advice(body: str) -> str:
    """Return what the body marks as its advice, as under `## Action`."""
    parts = [*_sections(body), *_labelled(body)]
    found = (text for names in _ADVICE_NAMES for name, text in parts if _is_named(name, names))
    return next(filter(sentence, found), "")


def stated_trigger(body: str) -> str:
    parts = [*_sections(body), *_labelled(body)]
    return next((sentence(text) for name, text in parts if _is_named(name, _TRIGGER_NAMES)), "")


def likely_advice(body: str) -> str:
    """For a body that marks none: its first prose that is not background, else its title."""
    sections = _sections(body, nested=False)
    wanted = [(name, text) for name, text in sections if not _is_named(name, _BACKGROUND_NAMES)]
    candidates = [text for _, text in wanted] + [name for name, _ in wanted]
    return next(filter(sentence, candidates), "")


def lists(body: str) -> Iterator[tuple[str, list[str]]]:
    """Each section's heading, with the items that are listed under it."""
    for name, text in _sections(body, nested=False):
        lines = text.split("\n")
        code = fenced(lines)
        bullets = (_BULLET.match(line) for at, line in enumerate(lines) if at not in code)
        yield name, [bullet.string[bullet.end() :] for bullet in bullets if bullet]


def sentence(text: str) -> str:
    """Join the first paragraphs into one line. One that ends in a colon brings the next."""
    line = ""
    for paragraph in filter(None, map(_flattened, re.split(r"\n\s*\n", _as_prose(text)))):
        if line and len(line) + len(paragraph) > _COMFORTABLE and not line.endswith((":", "：")):
            break
        line = f"{line} {paragraph}".lstrip()
    return shortened(line)


def shortened(line: str) -> str:
    return line if len(line) <= LONGEST_SENTENCE else line[: LONGEST_SENTENCE - 1].rstrip() + "…"


def _as_prose(text: str) -> str:
    """Code becomes a span for each line, and a table's row names its columns."""
    lines, written, head = [line.strip() for line in text.split("\n")], [], list[str]()
    code = fenced(lines)
    for in_code, numbered in groupby(enumerate(lines), lambda pair: pair[0] in code):
        group = [line for _, line in numbered]
        if in_code:
            kept = [line for line in group if line and not line.startswith(("```", "~~~", "# "))]
            written.append("; ".join(map(inert, kept)) if len(kept) <= _MOST_CODE else _CODE_NOTE)
            continue
        for line, following in zip(group, [*group[1:], ""], strict=True):
            cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line.strip("|"))]
            if "|" in line and "|" in following and _RULER.fullmatch(following):
                head = cells
            elif head and "|" in line and not _RULER.fullmatch(line):
                pairs = zip(head, cells, strict=False)
                written.append("- " + ", ".join(f"{name}: {cell}" for name, cell in pairs if cell))
            else:
                head = head if "|" in line else []
                written.append(line)
    return "\n".join(written)


def _flattened(paragraph: str) -> str:
    parts: list[str] = []
    for line in map(str.strip, paragraph.split("\n")):
        if not line or _FENCE.fullmatch(line) or _RULER.fullmatch(line):
            continue
        if bullet := _BULLET.match(line):
            line = line[bullet.end() :]
            if parts and not parts[-1].endswith(tuple(".:;,。：；")):
                parts[-1] += ";"
        parts.append(line.removeprefix("> ").removeprefix("### "))
    return " ".join(one_line(" ".join(parts)).split())


def _is_named(heading: str, names: str) -> bool:
    """Read through decoration and translation, as in `🎯 Action` and `行动 (Action)`."""
    for part in re.split(r"[(（/|:：]", heading.casefold()):
        if " ".join(re.findall(r"[^\W\d_]+", part)) in names.split("|"):
            return True
    return False


def _sections(body: str, nested: bool = True) -> Iterator[tuple[str, str]]:
    """Yield each heading and its text. A `nested` section takes in those of a deeper level."""
    lines = body.split("\n")
    code = fenced(lines)
    matches = ((i, _HEADING.match(line)) for i, line in enumerate(lines) if i not in code)
    headings = [(index, len(match[1]), match[2]) for index, match in matches if match]
    headings.append((len(lines), 0, ""))
    yield "", "\n".join(lines[: headings[0][0]])
    for position, (start, level, name) in enumerate(headings[:-1]):
        after = position + 1
        while nested and level > 1 and headings[after][1] > level:
            after += 1
        text = "\n".join(lines[start + 1 : headings[after][0]])
        yield name, text if text.strip() else re.split("[:：]|$", name, maxsplit=1)[-1]


def _labelled(body: str) -> Iterator[tuple[str, str]]:
    """Yield the paragraphs that open with a label, as in `**Action:** use tabs`."""
    lines = body.split("\n")
    code = fenced(lines)
    known = "|".join([*_ADVICE_NAMES, _BACKGROUND_NAMES])
    name, text = "", [""]
    for index, line in enumerate(lines):
        label = None if index in code else _LABEL.match(line.removeprefix("- "))
        if label and _is_named(label[1], known):
            yield name, "\n".join(text)
            name, text = label[1], [label.string[label.end() :]]
        elif index not in code and (_HEADING.match(line) or (not line.strip() and any(text))):
            yield name, "\n".join(text)
            name, text = "", [""]
        else:
            text.append(line)
    yield name, "\n".join(text)
