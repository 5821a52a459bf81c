"""What a command's output says went wrong."""

import re
from collections.abc import Iterable

_ENDS = 3000  # Characters read at each end of an output.
_COLOUR = re.compile(r"\x1b\[[\d;?]{0,20}[A-Za-z]")
# The command itself was at fault, and not the code that it ran.
_COULD_NOT_RUN = re.compile(
    r"command not found|: not found|is not recognized as|no such file or directory|no module named"
    r"|permission denied|(?:unknown|unrecognized|invalid|illegal) (?:option|argument|command|flag)"
    r"|missing script|no rule to make target|externally-managed-environment"
)
_WENT_WRONG = re.compile(
    r"(?<!\b0 )(?:error|\berr[!_]|fatal|failed|\bcannot|can't|couldn't|unable)"
)
_VARYING = re.compile(r"(?<![\w.~-])[\w.~-]*/[\w./~-]+|\b[0-9a-f]{7,}\b|\d+")


def could_not_run(output: str) -> bool:
    return bool(_COULD_NOT_RUN.search(output[-_ENDS:].lower()))


def misses(error: str, word: str) -> bool:
    """Whether the error says that there is no such thing as this word names."""
    unknown = could_not_run(error) or re.search(r"not (?:exist|match|found)|unknown|no such", error)
    return bool(unknown) and word.lower() in error


def looks_wrong(output: str) -> bool:
    return could_not_run(output) or bool(_WENT_WRONG.search(output[-_ENDS:].lower()))


def error_line(output: str) -> str:
    """The line that best says why the command failed, in lower case."""
    ends = output if len(output) < 2 * _ENDS else f"{output[:_ENDS]}\n{output[-_ENDS:]}"
    text = _COLOUR.sub("", ends).lower()
    lines = [line.strip()[:300] for line in text.splitlines() if line.strip()]
    if "traceback (most recent call last)" in text:
        lines.reverse()
    telling = (
        line for sign in (_COULD_NOT_RUN, _WENT_WRONG) for line in filter(sign.search, lines)
    )
    return next(telling, lines[0] if lines else "")


def kind_of(error: str, operands: Iterable[str]) -> str:
    """The error without what differs from one time to the next."""
    own = {operand.lower() for operand in operands}
    words = (word for word in error.split() if word.strip("'\"`:,.") not in own)
    kind = _VARYING.sub("#", " ".join(words))
    # Each shell has its own way to say this.
    return "not found" if re.search(r"command not found|: not found", kind) else kind
