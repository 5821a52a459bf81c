"""An instruction file as a tree of blocks, with the line on which each starts."""

import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from vaultbrain.records.markdown import one_line

HEADING, TEXT, LIST, ITEM, CODE, TABLE = "heading", "text", "list", "item", "code", "table"

# People indent lists too far and wrap sections in tags, so neither hides what is in them.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["code", "inline"])
_NOT_PROSE = re.compile(r"(?ms)^[ \t]*(?:<!--.*?(?:-->|\Z)|</?[A-Za-z][\w -]{0,40}>[ \t]*$)")
_BOLD = re.compile(r"(`[^`]*`)|(?<![/*])\*\*(?![/*])")


@dataclass
class Block:
    """`lines` are a text's or a code block's lines, or a table row's cells."""

    kind: str
    line: int
    lines: list[str] = field(default_factory=list)
    children: list["Block"] = field(default_factory=list)
    level: int = 0  # Of a heading; 1 for a numbered list.

    @property
    def text(self) -> str:
        return " ".join(self.lines)


def blocks_of(text: str) -> list[Block]:
    text = _NOT_PROSE.sub(lambda found: "\n" * found[0].count("\n"), text)
    return _blocks(SyntaxTreeNode(_PARSER.parse(re.sub(r"(?m)^([ \t]*)[•·] ", r"\1- ", text))))


def _blocks(parent: SyntaxTreeNode) -> list[Block]:
    found = []
    for node in parent.children:
        line = node.map[0] + 1 if node.map else 1
        if node.type == "heading":
            title = re.sub(r"^[\d.]+[.)] |\s*\{#[\w-]+\}$", "", " ".join(_lines(node)))
            found.append(Block(HEADING, line, [title.rstrip(":：")], level=int(node.tag[1])))
        elif node.type == "paragraph":
            found.append(Block(TEXT, line, _lines(node)))
        elif node.type == "fence":
            found.append(
                Block(CODE, line, [*filter(None, map(one_line, node.content.split("\n")))])
            )
        elif node.type.endswith("_list"):
            found.append(Block(LIST, line, [], _blocks(node), int(node.type == "ordered_list")))
        elif node.type == "list_item":
            found.append(Block(ITEM, line, [], _blocks(node)))
        elif node.type == "tr":
            found.append(Block(TEXT, line, [" ".join(_lines(cell)) for cell in node.children]))
        elif node.type == "table":
            found.append(Block(TABLE, line, [], _blocks(node)))
        else:
            found += _blocks(node)
    return found


def _lines(node: SyntaxTreeNode) -> list[str]:
    source = re.sub(r"^\[[ xX]\] |^\[!\w+\]\s*", "", node.children[0].content)
    plain = _BOLD.sub(lambda found: found[1] or "", source)
    return [*filter(None, map(one_line, plain.split("\n")))]
