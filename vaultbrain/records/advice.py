"""The advice in a Markdown body, as the one line that agents are given."""

import re
from collections.abc import Iterator

from vaultbrain.records.markdown_blocks import Block, blocks, code_lines
from vaultbrain.records.rule import LONGEST_SENTENCE
from vaultbrain.records.text import cut, inert, one_line

_COMFORTABLE = 500  # Characters, beyond which no further paragraph is added.
_MOST_CODE = 4  # Lines. More is an example, which stays in the body.
_CODE_NOTE = "(see the example in the rule's body)"

_LABEL = re.compile(
    r"[*_]{0,2}([^\s:：*_`][^:：*`]{0,30})[*_]{0,2}[:：][*_]{0,2}[ \t]*(?:[|>]-?$)?"
)
_CHECKBOX = re.compile(r"^\[[ xX]\] ")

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
        items = (b for b in blocks(text) if b.marker in ("-", "*", "+") and b.level <= 2)
        yield name, [_CHECKBOX.sub("", item.text.partition("\n")[0]) for item in items]


def sentence(text: str) -> str:
    """Join the first paragraphs into one line. One that ends in a colon brings the next."""
    line = ""
    for paragraph in _paragraphs(_as_commonmark(text)):
        if line and len(line) + len(paragraph) > _COMFORTABLE and not line.endswith((":", "：")):
            break
        line = f"{line} {paragraph}".lstrip()
    return cut(line, LONGEST_SENTENCE)


def _as_commonmark(text: str) -> str:
    """People type `• item`, and leave out the space in a heading such as `##行动`."""
    text = re.sub(r"(?m)^([ \t]*)•(?=[ \t])", r"\1-", text)
    return re.sub(r"(?m)^(#{1,6})(?=[^\x00-\x7f])", r"\1 ", text)


def _paragraphs(text: str) -> list[str]:
    """Return each run of blocks with no empty line between them, as one line of prose."""
    lines, paragraphs, end = text.split("\n"), [""], 0
    for block in blocks(text):
        before = paragraphs[-1]
        is_item = block.kind == "row" or block.marker in ("-", "*", "+")
        if any(not line.strip() for line in lines[end : block.start]):
            paragraphs.append(_as_prose(block))
        elif is_item and before and not before.endswith(tuple(".:;,。：；")):
            paragraphs[-1] += f"; {_as_prose(block)}"
        else:
            paragraphs[-1] += f" {_as_prose(block)}"
        end = block.end
    return list(filter(None, map(one_line, paragraphs)))


def _as_prose(block: Block) -> str:
    if block.kind == "code":
        lines = [line.strip() for line in block.text.split("\n")]
        kept = [line for line in lines if line and not line.startswith("# ")]
        return "; ".join(map(inert, kept)) if len(kept) <= _MOST_CODE else _CODE_NOTE
    if block.marker[:1].isdigit():
        return f"{block.marker} {block.text}"
    return _CHECKBOX.sub("", block.text) if block.marker else block.text


def _is_named(heading: str, names: str) -> bool:
    """Read through decoration and translation, as in `🎯 Action` and `行动 (Action)`."""
    parts = re.split(r"[(（/|:：]", heading.casefold())
    return any(" ".join(re.findall(r"[^\W\d_]+", part)) in names.split("|") for part in parts)


def _sections(body: str, nested: bool = True) -> Iterator[tuple[str, str]]:
    """Yield each heading and its text. A `nested` section takes in those of a deeper level."""
    body = _as_commonmark(body)
    lines = body.split("\n")
    headings = [block for block in blocks(body) if block.kind == "heading"]
    headings.append(Block("heading", len(lines), len(lines), ""))
    yield "", "\n".join(lines[: headings[0].start])
    for position, heading in enumerate(headings[:-1]):
        after = position + 1
        while nested and 1 < heading.level < headings[after].level:
            after += 1
        text = "\n".join(lines[heading.end : headings[after].start])
        if not text.strip():  # The heading may say it all: `## Action: use tabs`.
            text = re.split("[:：]|$", heading.text, maxsplit=1)[-1]
        yield heading.text, text


def _labelled(body: str) -> Iterator[tuple[str, str]]:
    """Yield the paragraphs that open with a label, as in `**Action:** use tabs`."""
    body = _as_commonmark(body)
    code, headings = code_lines(body), {b.start for b in blocks(body) if b.kind == "heading"}
    known = "|".join([*_ADVICE_NAMES, _BACKGROUND_NAMES])
    name, text = "", [""]
    for index, line in enumerate(body.split("\n")):
        label = None if index in code else _LABEL.match(line.removeprefix("- "))
        if label and _is_named(label[1], known):
            yield name, "\n".join(text)
            name, text = label[1], [label.string[label.end() :]]
        elif index in headings or (index not in code and not line.strip() and any(text)):
            yield name, "\n".join(text)
            name, text = "", [""]
        else:
            text.append(line)
    yield name, "\n".join(text)
