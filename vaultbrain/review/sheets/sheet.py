"""A sheet's file: the whole of one in the vault, or the marked block of one in a project."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import layout, marked_block
from vaultbrain.records.line_ends import encoded, newline_of
from vaultbrain.records.markdown import inert
from vaultbrain.records.names import slug
from vaultbrain.records.text import decode

FOLDER = f"{layout.REVIEWS}/rules"


@dataclass(frozen=True)
class Sheet:
    project: str
    file: str = ""
    """Set if the sheet is in the project's own repository."""

    @classmethod
    def of(cls, fields: Mapping[str, str]) -> Sheet:
        return cls(fields["project"], fields.get("file", ""))

    def fields(self) -> dict[str, str]:
        return {"project": self.project} | ({"file": self.file} if self.file else {})

    @property
    def path(self) -> str:
        return self.file or f"{FOLDER}/{slug(self.project)}.md"

    @property
    def name(self) -> str:
        return self.project.rpartition("/")[2]

    def edited(self, content: bytes | None, edit: Callable[[list[str]], list[str]]) -> bytes:
        """Pass the sheet's lines through `edit`. All around them stays, byte for byte."""
        try:
            text = decode(content or b"") or ("" if self.file else self._heading())
            every, start, end = self._span(text)
        except InvalidInput as error:
            raise VaultError(f"{self.path}:{error.line} of {self.project}: {error}") from None
        inside = [line.removesuffix("\r") for line in every[start:end]]
        if (changed := edit(inside)) == inside:
            return content or b""
        ending = newline_of("\n".join(every)).removesuffix("\n")
        written = [line + ending for line in changed if line != marked_block.EMPTY]
        return encoded("\n".join([*every[:start], *written, *every[end:]]), content)

    def _span(self, text: str) -> tuple[list[str], int, int]:
        if not self.file:
            every = (text.removesuffix("\n") + "\n").split("\n")
            return every, 0, len(every) - 1
        if not (markers := marked_block.span(every := text.split("\n"))):
            return self._span(marked_block.with_lines(text, []))
        return every, markers[0] + 1, markers[1]

    def _heading(self) -> str:
        return f"# Rules of {inert(self.project)}\n\n"


def lines_of(content: bytes | None) -> list[str]:
    """For reading, a whole file's lines count: a slip at a marker must not lose them all."""
    return (content or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n").split("\n")
