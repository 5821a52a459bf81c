"""A command that the user gives as one string, run with no shell."""

import os
import shlex
import shutil
from dataclasses import dataclass

from vaultbrain.errors import InvalidInput
from vaultbrain.experience.producers import process
from vaultbrain.experience.producers.workplace import Workplace
from vaultbrain.records.digest import digest
from vaultbrain.records.redaction import redact

_LONGEST = 8000
_OPERATORS = frozenset({"&&", "||", "|", "&", ">", ">>", "<", "2>", "2>&1"})


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    place: Workplace

    @classmethod
    def given(cls, place: Workplace, option: str, line: str) -> "Command":
        """Check a command before any is run, so that an action is never left half done."""
        if len(line) > _LONGEST:
            raise InvalidInput(f"{option} is over the limit of {_LONGEST} characters; use a script")
        if not (words := _split(option, line)):
            raise InvalidInput(f"{option} is empty; give a command")
        program = str(place.directory / words[0]) if os.path.dirname(words[0]) else words[0]
        if not shutil.which(program):
            raise InvalidInput(f"{option}: {redact(words[0])} is not a program that can be run")
        return cls(tuple(words), place)

    @property
    def text(self) -> str:
        return redact(shlex.join(self.words).encode(errors="replace").decode())

    @property
    def identity(self) -> str:
        """Who acts or observes, when the user names nobody."""
        return f"command-{digest(self.text)[:12]}"

    def run(self) -> process.Step:
        try:
            return process.run(self.words, self.place.directory, self.place.seconds)
        except InvalidInput as error:
            # An earlier step may have had its effect, so this must end in a receipt too.
            return process.Step(process.NOT_STARTED, digest(str(error)), str(error))


def _split(option: str, line: str) -> list[str]:
    try:
        words = _words(line)
    except ValueError as error:
        raise InvalidInput(f"{option}: {str(error).lower()}; check its quotes") from None
    for operator in sorted(_OPERATORS.intersection(words)):
        if f"'{operator}'" not in line and f'"{operator}"' not in line:
            raise InvalidInput(
                f"{option} holds {operator}, but runs with no shell; use a script, or sh -c '...'"
            )
    return words


def _words(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if os.name == "nt":
        lexer.escape = ""  # A backslash separates the parts of a path.
    return list(lexer)
