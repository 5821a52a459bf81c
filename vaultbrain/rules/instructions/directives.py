"""The directives of an instruction file, each worded so that it can stand alone."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from vaultbrain.learning.rules.topics import lowered
from vaultbrain.records.rule import LONGEST_SENTENCE
from vaultbrain.rules.instructions import phrasing, wording
from vaultbrain.rules.instructions.outline import CODE, HEADING, LIST, TABLE, TEXT, Block, blocks_of

_MOSTLY = 0.55
_ADVICE_COLUMN = re.compile(
    r"(?i)\W*(?:do|don['’]?t|use|avoid|instead|prefer|never|must|rule|禁止)\b"
)


class Piece(NamedTuple):
    """A directive and the heading that it stands under, or what was `skipped` and why."""

    line: int
    text: str
    topic: str = ""
    skipped: str = ""


class _Setting(NamedTuple):
    """What a block stands under: headings, and the lines that lead in to its list."""

    english: bool
    headings: tuple[Block, ...] = ()
    leads: tuple[str, ...] = ()
    among_facts: bool = False
    among_orders: bool = False  # Then a verb that no list holds is taken for one too.

    @property
    def heading(self) -> str:
        return self.headings[-1].text if self.headings else ""

    @property
    def describes(self) -> bool:
        for heading in reversed(self.headings):
            if wording.heads_rules(heading.text) or wording.heads_description(heading.text):
                return wording.heads_description(heading.text)
        return False


def pieces_of(text: str) -> list[Piece]:
    pieces, first_line = [], dict[str, int]()
    for piece in _walk(blocks_of(text), _Setting(wording.is_english(text)), listed=False):
        if not piece.skipped and (said := lowered(piece.text)) in first_line:
            piece = piece._replace(skipped=f"it repeats line {first_line[said]}")
        elif not piece.skipped:
            first_line[said] = piece.line
        pieces.append(piece)
    return pieces


def _walk(blocks: list[Block], setting: _Setting, listed: bool) -> Iterator[Piece]:
    waiting = blocks[::-1]
    while waiting:
        block = waiting.pop()
        following = waiting[-1].kind if waiting else ""
        if block.kind == HEADING:
            above = tuple(each for each in setting.headings if each.level < block.level)
            setting, listed = setting._replace(headings=(*above, block)), False
            is_bare = following in ("", HEADING) and wording.is_firm(block.text)
            if block.level > 1 and (is_bare or wording.is_an_order(block.text)):
                yield _directive(block.line, block.text, setting._replace(headings=above))
        elif block.kind == LIST:
            firsts = [item.children[0].text for item in block.children if item.children]
            ordering = sum(map(wording.orders, firsts)) > len(firsts) * _MOSTLY
            for item in block.children:
                yield from _walk(item.children, setting._replace(among_orders=ordering), True)
        elif block.kind == TABLE:
            yield from _table(block, setting)
        elif block.kind == CODE:
            yield _code(block)
        elif following == LIST and (listed or phrasing.is_lead(block.text)):
            yield from _group(block, waiting.pop(), setting)
        elif following == CODE and phrasing.is_lead(block.text):
            yield from _with_code(block, waiting.pop(), setting, listed)
        else:
            yield from _prose(block, setting, listed)


def _prose(block: Block, setting: _Setting, listed: bool) -> Iterator[Piece]:
    if phrasing.are_apart(block.lines):
        parts = list(enumerate(block.lines, block.line))
    else:
        parts = [(block.line, part) for part in phrasing.portions(block.text, listed)]
    for line, text in parts:
        if wording.is_example(text) or wording.is_example(setting.heading):
            yield Piece(line, text, skipped="an example")
        elif text.endswith((":", "：")):
            whole = " ".join(wording.sentences(text)[:-1])
            yield from _prose(Block(TEXT, line, [whole]), setting, listed) if whole else ()
            yield Piece(line, wording.sentences(text)[-1], skipped="it leads in to what follows")
        elif _directs(text, setting, listed):
            yield _directive(line, text, setting)
        else:
            yield Piece(line, text, skipped="it describes, and directs nothing")


def _directs(text: str, setting: _Setting, listed: bool) -> bool:
    above = setting.leads[-1] if setting.leads else setting.heading
    if listed and wording.heads_bans(above):
        return True
    if setting.among_facts and not (wording.is_firm(text) or "`" in text):
        return False  # Here a first word such as "Display" is more likely a noun.
    if setting.describes:
        return wording.orders(text) and phrasing.is_substantial(text)
    if wording.orders(text) or (not setting.english and wording.orders_mildly(text)):
        return True
    if not listed or not phrasing.is_substantial(text) or phrasing.is_entry(text):
        return False
    if wording.tells_a_lack((wording.labelled(text) or ("", text))[1]):
        return False
    prescribed = setting.among_orders or any(map(wording.heads_rules, (above, setting.heading)))
    return (
        prescribed
        or phrasing.names_command(text)
        or (not setting.english and phrasing.is_long(text))
    )


def _group(lead: Block, items: Block, setting: _Setting) -> Iterator[Piece]:
    """A line and the list under it: one rule, or one for each item with that line in front."""
    texts = [phrasing.flattened(item.children) for item in items.children]
    whole = phrasing.joined(lead.text, texts)
    last = wording.sentences(lead.text)[-1] if lead.text else ""
    lead_directs = _directs(lead.text.rstrip(":："), setting, False) or wording.heads_bans(last)
    apart = sum(map(wording.orders if setting.english else phrasing.is_long, texts))
    items_direct, fits = apart * 2 > len(texts), len(whole) <= LONGEST_SENTENCE
    if wording.is_example(last) or wording.is_example(setting.heading):
        yield Piece(lead.line, whole, skipped="an example")
    elif (
        fits
        and not items_direct
        and (lead_directs or phrasing.needs_its_list(last, setting.english))
    ) or (fits and items_direct and (items.level or (lead_directs and phrasing.is_short(whole)))):
        yield _directive(lead.line, whole, setting)
    elif lead.text.endswith((":", "：")) or not lead_directs:
        before = lead.text.removesuffix(last).strip()
        yield from _prose(Block(TEXT, lead.line, [before]), setting, False) if before else ()
        if lead_directs and not items_direct:
            for part in phrasing.joined_in_parts(last, texts):
                yield _directive(lead.line, part, setting)
        else:
            facts = not items_direct and setting.english and not wording.is_condition(last)
            under = setting._replace(leads=(*setting.leads, last), among_facts=facts)
            yield from _walk([items], under, listed=True)
    else:
        yield from _walk([lead], setting, listed=True)
        yield from _walk([items], setting, listed=True)


def _with_code(lead: Block, code: Block, setting: _Setting, listed: bool) -> Iterator[Piece]:
    """A few commands complete the line that leads in to them. Other code is an example."""
    spans, lead_text = phrasing.as_commands(code.lines), lead.text.rstrip(":：")
    whole = phrasing.joined(lead.text, spans)
    is_step = not setting.describes and (wording.is_condition(lead_text) or len(lead_text) < 40)
    wanted = (wording.orders(lead_text) or is_step) and not wording.is_example(lead_text)
    if spans and wanted and len(whole) <= LONGEST_SENTENCE:
        yield _directive(lead.line, whole, setting)
    else:
        stands = phrasing.is_whole(lead_text) and not phrasing.points_ahead(lead_text)
        yield from _prose(Block(TEXT, lead.line, [lead_text]) if stands else lead, setting, listed)
        yield _code(code)


def _code(block: Block) -> Piece:
    is_tree = any("──" in line or "├─" in line for line in block.lines)
    return Piece(block.line, block.text, skipped="a tree of files" if is_tree else "code")


def _table(table: Block, setting: _Setting) -> Iterator[Piece]:
    head, *rows = table.children
    if not any(map(_ADVICE_COLUMN.match, head.lines)):
        yield Piece(table.line, " | ".join(head.lines), skipped="a table")
        return
    for row in rows:
        cells = [
            f"{name}: {cell}" for name, cell in zip(head.lines, row.lines, strict=False) if cell
        ]
        yield _directive(row.line, "; ".join(cells), setting._replace(headings=()))


def _directive(line: int, text: str, setting: _Setting) -> Piece:
    leads = [lead for lead in setting.leads if not phrasing.is_generic(lead)]
    sections = [each for each in setting.headings if each.level > 1] or setting.headings
    named = [each.text for each in sections if not phrasing.is_generic(each.text)]
    heading = setting.heading
    binds = wording.heads_bans(heading) or wording.is_condition(heading)
    if binds or (named and not leads and not phrasing.is_whole(text)):
        leads.insert(0, heading if binds else named[-1])
        named = [name for name in named if name != leads[0]]
    for lead in reversed(leads):
        if not (wording.heads_bans(lead) and wording.forbids(text)):
            text = phrasing.joined(lead, [text])
    if len(text) > LONGEST_SENTENCE:
        return Piece(line, text, skipped=f"over {LONGEST_SENTENCE:,} characters; split it")
    return Piece(line, text, ", ".join(dict.fromkeys(named[:1] + named[-1:]))[:100])
