"""Joining an instruction file's lines into rules, and judging whether one stands alone."""

import re
from collections.abc import Iterator

from vaultbrain.records.markdown import inert
from vaultbrain.records.rule import LONGEST_SENTENCE
from vaultbrain.rules.instructions import wording
from vaultbrain.rules.instructions.outline import CODE, LIST, TEXT, Block

_COMFORTABLE = 500
_SHORT = 350
_MOST_COMMANDS = 6
_ENDS = tuple(".:;,!?。：；")
_GENERIC = re.compile(
    r"(?i)(?:\W|\d|_|agents?|claude|gemini|copilot|cursor|ai|md|for|and|the|key|core|general|common"
    r"|important|critical|other|misc\w*|additional|shared|project|repo\w*|cod(?:e|ing)|developers?"
    r"|development|rule|guide(?:line)?|instruction|convention|principle|standard|note|tip|best"
    r"|practice|constraint|reminder|style|quality|always|do|must|s\b|通用|编码|规范|原则|核心|全般)*+$"
)
_COMMAND = re.compile(r"(?:\$ |[A-Z_]+=\S+ )*[a-z./][\w./-]*(?: |$)")
_NOT_A_COMMAND = re.compile(r"[;{(,:]$| = |^\w+\(|^(?:import|from|const|let|def|return|class) ")


def is_lead(text: str) -> bool:
    return text.endswith((":", "：")) or (len(text) < 40 and not text.endswith(_ENDS))


def is_generic(heading: str) -> bool:
    """Whether a heading says nothing of what its rules are about."""
    return bool(_GENERIC.match(heading))


def is_substantial(text: str) -> bool:
    return _size(text) >= 3 or (wording.labelled(text) is not None and "`" in text)


def is_long(text: str) -> bool:
    return _size(text) >= 5 and not is_entry(text)


def is_short(text: str) -> bool:
    return len(text) <= _SHORT


def is_whole(text: str) -> bool:
    """Whether a line is an order that needs nothing before it."""
    ordered = wording.orders(text) or wording.orders_mildly(text)
    return ordered and _size(text) > 1 and not wording.leans_back(text)


def are_apart(lines: list[str]) -> bool:
    """Whether each line of a paragraph is a rule, and not a part of a wrapped sentence."""
    return len(lines) > 1 and all(is_whole(line) and line[0].isupper() for line in lines)


def is_entry(text: str) -> bool:
    """Whether an item is an entry of a catalogue: a link, or a name and what it is."""
    if re.match(
        r"\W*\[[^\]]*\]\(|(?:`[^`]*`[^\w`]*)+(?:$|(?<== ))|(?:The|This|It|There) |本", text
    ):
        return True
    if all(word[0].isupper() or word in ("or", "and", "/") for word in text.split()):
        return text.isascii() and ":" not in text  # Only names, as in a list of frameworks.
    label, value = wording.labelled(text) or ("", "")
    return label.startswith("`") or bool(re.match(r"[A-Z][a-z]+[^s\W]s [a-zA-Z]", value))


def names_command(text: str) -> bool:
    """As in `Lint: `ruff check .``."""
    pair = wording.labelled(text)
    return bool(pair and re.match(r"`[a-z./][\w./-]* [^`]+`|`\./", pair[1]))


def points_ahead(text: str) -> bool:
    return bool(re.search(r"(?i)\b(?:following|follows|below|like|this|these|use|run)\W*$", text))


def needs_its_list(lead: str, english: bool) -> bool:
    """Whether a lead and its fragments make a rule, as `Naming:` does with its cases."""
    limits = wording.heads_rules(lead) or lead.lower().startswith(("allowed", "required", "valid"))
    conditional = wording.is_condition(lead) and not english
    return (limits or conditional) and not wording.is_about_the_file(lead)


def portions(text: str, listed: bool) -> list[str]:
    """A text whole if it is short enough, else cut between sentences that do not lean back."""
    if len(text) <= (LONGEST_SENTENCE if listed else _COMFORTABLE):
        return [text] if text else []
    parts: list[str] = []
    for sentence in wording.sentences(text):
        room = LONGEST_SENTENCE if wording.leans_back(sentence) else _COMFORTABLE
        if parts and len(parts[-1]) + len(sentence) < room:
            parts[-1] += f" {sentence}"
        else:
            parts.append(sentence)
    return parts


def joined(lead: str, items: list[str]) -> str:
    text = lead if lead.endswith(_ENDS) or not lead else f"{lead}:"
    for item in filter(None, items):
        text += item if not text else f" {item}" if text.endswith(_ENDS) else f"; {item}"
    return text


def joined_in_parts(lead: str, items: list[str]) -> Iterator[str]:
    part: list[str] = []
    for item in items:
        if part and len(joined(lead, [*part, item])) > LONGEST_SENTENCE:
            yield joined(lead, part)
            part = []
        part.append(item)
    yield joined(lead, part)


def flattened(blocks: list[Block]) -> str:
    """A list item with all that is under it, but for examples in code."""
    parts = []
    for block in blocks:
        if block.kind == LIST:
            parts += [flattened(item.children) for item in block.children]
        elif block.kind in (TEXT, CODE):
            parts += as_commands(block.lines) if block.kind == CODE else [block.text]
    if parts and parts[-1].endswith(":"):
        parts.pop()  # It led in to an example.
    return joined(parts[0], parts[1:]) if parts[1:] else "".join(parts)


def as_commands(lines: list[str]) -> list[str]:
    """Code as one span a command, or nothing if it is not a few shell commands."""
    code = [line.partition(" # ")[0] for line in lines if not line.startswith("#")]
    is_shell = all(_COMMAND.match(line) and not _NOT_A_COMMAND.search(line) for line in code)
    if not is_shell or len(code) > _MOST_COMMANDS:
        return []
    return [inert(command) for command in "\n".join(code).replace("\\\n", "").splitlines()]


def _size(text: str) -> int:
    """About how many words: two characters make one in a script without spaces."""
    words = re.sub(r"[\u3040-\u9fff]{1,2}", " x ", text).split()
    return sum(any(map(str.isalnum, word)) for word in words)
