"""Read and write ECC files: blocks of frontmatter and Markdown, one after another.

A line of `---` opens frontmatter, closes it, parts YAML documents or rules off a paragraph. So
the text is cut at every such line outside a code fence, and each piece is judged by its keys.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.exchange.project_file import exported_fields, rule_checksum
from vaultbrain.records import advice, foreign
from vaultbrain.records.foreign import ADVICE_KEYS, Entry, folded
from vaultbrain.records.rule import Rule
from vaultbrain.records.yaml_text import KEY, dump_yaml, with_values_quoted

BANNER = "# Instincts exported by vaultbrain. `vaultbrain import` takes edits back."
_OWN_ID, _EXACT_BODY = "vaultbrain_id", "vaultbrain_body"
_LEADING = ("id", "trigger", "confidence", "domain", "source", "scope")
_DELIMITER = re.compile(r"---[ \t]*(?:[ \t]#.*)?")
_FENCE = re.compile(r"(`{3,}|~{3,})([^`]*)")
_LIST_START = re.compile(r"- (?:id|trigger|rule):")
_IDENTIFYING = {"id", "trigger", "rule", "instincts"}
_KNOWN = {*_IDENTIFYING, "name", "action", "confidence", "domain", "source", "scope", "god"}


@dataclass
class Block:
    """`line` is the header's first. The text before the first header is a block with none."""

    line: int
    header: list[str]
    body: list[str] = field(default_factory=list)


def has_frontmatter(text: str) -> bool:
    """Whether a `---` line follows some content, so that the text is not one YAML document."""
    content = list(filter(_is_content, text.split("\n")))
    return any(map(_DELIMITER.fullmatch, content[1:]))


def holds_instincts(text: str) -> bool:
    """Whether some block is an instinct, even a broken one. A `---` may be a mere divider."""
    for block in split(text) if has_frontmatter(text) else ():
        try:
            if block_entries(block):
                return True
        except InvalidInput:
            keys = set(map(folded, _keys(block.header)))
            if keys & _IDENTIFYING or any(map(_LIST_START.match, block.header)):
                return True
    return False


def split(text: str) -> list[Block]:
    lines, blocks = text.split("\n"), [Block(1, [])]
    code = _fenced(lines)
    cuts = [at for at, line in enumerate(lines) if _DELIMITER.fullmatch(line) and at not in code]
    for cut, end in pairwise([-1, *cuts, len(lines)]):
        piece, last = lines[cut + 1 : end], blocks[-1]
        if _is_header(piece, last, after_delimiter=cut >= 0):
            blocks.append(Block(cut + 2, piece))
        else:
            last.body += [lines[cut], *piece] if last.body else piece
    for body in (block.body for block in blocks):
        # A `---` that nothing follows ends the block, and is not part of its body.
        while body and (not body[-1].strip() or _DELIMITER.fullmatch(body[-1])):
            body.pop()
    return blocks if any(map(_is_content, blocks[0].body)) else blocks[1:]


def _fenced(lines: list[str]) -> set[int]:
    """Return the indexes of the lines in code fences: none, if the fences do not pair up.

    The file is not one Markdown document. Read as one, a fence left open in one instinct would
    close in a later one, and hide those between.
    """
    inside: set[int] = set()
    opened: list[str] = []
    for index, line in enumerate(lines):
        fence = _FENCE.fullmatch(line.rstrip())
        if fence or opened:
            inside.add(index)
        if not fence or (opened and not fence[1].startswith(opened[-1])):
            continue
        if opened and not fence[2]:
            opened.pop()
        else:
            opened.append(fence[1])
    return set() if opened else inside


def _is_content(line: str) -> bool:
    """Whether it is neither empty, nor a comment or a heading."""
    return line.lstrip()[:1] not in ("", "#")


def _keys(lines: list[str]) -> set[str]:
    return {key[1] for line in lines if (key := KEY.match(line))}


def _is_header(lines: list[str], last: Block, after_delimiter: bool) -> bool:
    """Whether a piece is the next block's frontmatter, and not more of the `last` block's body."""
    if not (content := list(filter(_is_content, lines))):
        return False
    follows_text = any(map(_is_content, last.body))
    follows_header = bool(last.header) and not last.body
    if _LIST_START.match(content[0]):
        return not follows_text
    keys = _keys(content)
    if not KEY.match(content[0]):
        # Broken frontmatter is reported; taken as a body, it would hide an instinct.
        is_instinct = {"id", "trigger"} <= keys and not _fenced(lines)
        return is_instinct and after_delimiter and not follows_header
    if not last.header and not follows_text:
        return True  # It opens the file.
    lowered = {key.lower() for key in keys}
    awaits_advice = follows_header and set(map(folded, _keys(last.header))).isdisjoint(ADVICE_KEYS)
    if awaits_advice and not lowered & {"id", "instincts"}:
        return False  # A body such as `Action: use tabs`.
    has_prose = any(not KEY.match(line) and line[0] not in " \t-]}" for line in content)
    if has_prose:
        return bool(keys & {"id", "trigger"}) and len(keys & _KNOWN) > 1
    if keys & _IDENTIFYING or len(keys & _KNOWN) > 1:
        return True
    return bool(lowered & _IDENTIFYING) and len(lowered & _KNOWN) > 1


def block_entries(block: Block) -> list[Entry]:
    """Return a block's instinct, or those that it lists; none if it is another kind of note."""
    fields, node = foreign.load_with_node(with_values_quoted("\n".join(block.header)), block.line)
    body = foreign.trimmed("\n".join(block.body))
    if isinstance(fields, dict) and not foreign.holds_list(fields) and _is_instinct(fields, body):
        return [_with_own_keys(Entry(fields, block.line, body))]
    return foreign.entries_in(fields, node, block.line)


def _is_instinct(fields: dict[str, Any], body: str) -> bool:
    """Skills, commands and documentation have frontmatter too."""
    keys = set(map(folded, fields))
    if keys & {"trigger", "rule"} or {"id", "confidence"} <= keys:
        return True
    hints = keys & {"id", "confidence", "domain", "triggers"}
    return bool(hints) and bool(keys & {*ADVICE_KEYS} or advice.stated_advice(body))


def _with_own_keys(entry: Entry) -> Entry:
    """Put back the id and the body that `_block` had to change so that ECC could read them."""
    fields, body = dict(entry.fields), entry.body
    if _OWN_ID in fields:
        fields |= {"original_id": fields.get("id"), "id": fields.pop(_OWN_ID)}
    if _EXACT_BODY in fields:
        exact = foreign.as_text(fields.pop(_EXACT_BODY))
        if body == _shown(foreign.as_text(fields.get("rule")), exact):
            body = exact
        else:
            fields.pop("rule", None)  # The Markdown was edited since, and has the last word.
    return entry._replace(fields=fields, body=body)


def is_export(text: str) -> bool:
    return text.startswith(BANNER)


def render(rules: Sequence[Rule]) -> str:
    uses = Counter(rule.get("original_id") for rule in rules)
    blocks = [_block(rule, keep_id=uses[rule.get("original_id")] == 1) for rule in rules]
    return "\n".join([BANNER + "\n", *blocks])


def _block(rule: Rule, keep_id: bool) -> str:
    fields = exported_fields(rule)
    body = fields.pop("body", "")
    if keep_id and "original_id" in fields:
        fields |= {_OWN_ID: fields["id"], "id": fields.pop("original_id")}
    fields.setdefault("domain", fields["category"])
    fields["scope"] = "global" if fields["scope"] == "universal" else fields["scope"]
    shown = _shown(rule["rule"], body)
    if shown != body:
        fields[_EXACT_BODY] = body
    elif _follows_from_body(fields, body):
        del fields["rule"]
    fields[foreign.CHECKSUM] = rule_checksum(rule)
    ordered = {key: fields[key] for key in _LEADING if key in fields} | fields
    header = "".join(_header_line(key, value) for key, value in ordered.items())
    return f"---\n{header}---\n\n{shown}\n"


def _follows_from_body(fields: dict[str, Any], body: str) -> bool:
    others = {key: value for key, value in fields.items() if key != "rule"}
    if any(folded(key) in ADVICE_KEYS for key in others) or not advice.stated_advice(body):
        return False
    return bool(foreign.to_record(Entry(others, body=body))["rule"] == fields["rule"])


def _shown(sentence: str, body: str) -> str:
    """The body without any `---` line or open fence, which would move the end of its block."""
    body = body or f"## Action\n\n{sentence}"
    shown = re.sub(r"(?m)^([ \t]*)---(?=[ \t]*$|[ \t]+#)", r"\1***", body)
    if not _fenced(shown.split("\n")):
        shown = re.sub(r"(?m)^(?=```|~~~)", " ", shown)
    # A body that would read as the next block's frontmatter is written as a quotation.
    stands_alone = len(split(f"---\nrule: a\n---\n{shown}")) == 1
    return shown if stands_alone else re.sub(r"(?m)^", "> ", shown)


def _header_line(key: str, value: Any) -> str:
    """ECC reads a value as the rest of its line."""
    if len((line := dump_yaml({key: value})).splitlines()) == 1:
        return line
    return f"{key if key.isidentifier() else _flow(key)}: {_flow(value)}\n"


def _flow(value: Any) -> str:
    """Write a value on one line: JSON's strings are YAML's too, once all is printable."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(k)}: {_flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if not isinstance(value, str):
        return dump_yaml([value])[2:-1]
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
