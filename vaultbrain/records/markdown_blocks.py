"""The structure of a Markdown text, as markdown-it reads it. Inline markup is left as written."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token


class Block(NamedTuple):
    kind: Literal["heading", "paragraph", "code", "row"]
    start: int  # The index of its first line.
    end: int  # The index after its last line.
    text: str  # Without the marks of its kind. A row names its columns: `Tool: pnpm, Use: always`.
    level: int = 0  # A heading's rank, or how deep in lists and quotations any other block lies.
    marker: str = ""  # `-` or `2.`, on the first paragraph of a list item.


def blocks(text: str, *, indented_code: bool = False) -> list[Block]:
    """Return the blocks in order. People indent prose too, so by default only a fence is code."""
    tokens = _tokens(text, indented_code) if text else []  # The parser is slow to load.
    found, marker = [], ""
    columns: list[str] = []
    for index, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type == "list_item_open":
            marker = token.info + token.markup
            continue
        if token.type in ("fence", "code_block"):
            found.append(Block("code", start, end, token.content, token.level))
        elif token.type == "heading_open":
            found.append(Block("heading", start, end, tokens[index + 1].content, len(token.markup)))
        elif token.type == "paragraph_open":
            words = tokens[index + 1].content
            found.append(Block("paragraph", start, end, words, token.level, marker))
        elif token.type == "tr_open" and tokens[index - 1].type == "thead_open":
            columns = _cells(tokens, index)
        elif token.type == "tr_open":
            cells = zip(columns, _cells(tokens, index), strict=True)
            row = ", ".join(f"{column}: {cell}" for column, cell in cells if cell)
            found.append(Block("row", start, end, row))
        marker = ""
    return found


def code_lines(text: str, *, indented_code: bool = False) -> set[int]:
    """Return the indexes of the lines that are code, fences included."""
    code = (block for block in blocks(text, indented_code=indented_code) if block.kind == "code")
    return {index for block in code for index in range(block.start, block.end)}


def as_read(text: str) -> str:
    """A key that is the same for a text before and after a formatter such as Prettier."""
    from markdown_it import MarkdownIt

    html = MarkdownIt("commonmark").render(text).replace("<p>", "").replace("</p>", "")
    return "".join(html.split())


@lru_cache(maxsize=4)  # An import asks about one body many times over.
def _tokens(text: str, indented_code: bool) -> "list[Token]":
    """A fence that is never closed is a slip, and must not hide the rest of the file."""
    # markdown-it would count a lone CR as a line's end, and callers split at LF alone.
    lines = text.replace("\r\n", "\n").replace("\r", " ").split("\n")
    parser = _parser(indented_code)
    # The extra paragraph is swallowed only by a fence that is still open at the end.
    tokens = parser.parse("\n".join([*lines, "", "end"]))
    if tokens[-1].type == "fence" and tokens[-1].map:
        before = lines[: tokens[-1].map[0]]
        after = ["" if tokens[-1].markup in line else line for line in lines[len(before) :]]
        return parser.parse("\n".join(before + after))
    return tokens[:-3]


def _cells(tokens: "list[Token]", row_start: int) -> list[str]:
    end = next(at for at in range(row_start, len(tokens)) if tokens[at].type == "tr_close")
    return [token.content for token in tokens[row_start:end] if token.type == "inline"]


@cache
def _parser(indented_code: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt  # Hooks import this module's callers, and seldom get here.

    # In agents' files `---` is a divider, not an underline, and tags such as <rules> hold Markdown.
    unwanted = ["inline", "lheading", "html_block", "reference"]
    parser = MarkdownIt("commonmark").enable("table").disable(unwanted)
    return parser if indented_code else parser.disable("code")
