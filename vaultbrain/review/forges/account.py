"""Someone on a forge."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Account:
    id: int
    login: str
    is_bot: bool

    def is_among(self, listed: Iterable[str | int]) -> bool:
        """A number is an account's id, which survives a rename and is never handed on."""
        names = {str(entry).strip().removeprefix("@").casefold() for entry in listed}
        return str(self.id) in names or (
            not self.login.isdecimal() and self.login.casefold() in names
        )
