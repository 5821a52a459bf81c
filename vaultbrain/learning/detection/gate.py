"""Whether a prompt may state a lasting rule. A model decides; this only saves asking each time."""

from itertools import pairwise

from vaultbrain.learning.detection import gate_cues as cues
from vaultbrain.learning.detection.typed import typed

# These leave the word after them at the start of its clause: "ok and please don't".
_LEAD_INS = ("ok", "okay", "oh", "and", "but", "so", "also", "btw", "just", "please", "pls", "plz")
_LONGEST = 20_000
_SHORT_CLAUSE = 10  # In a longer one, two words meet by chance.


def may_state_rule(prompt: str) -> bool:
    said = _plain(typed(prompt)[:_LONGEST])
    for phrase in cues.LOOK_ALIKES:
        said = said.replace(phrase, "_…_").replace(f"|{phrase[1:]}", "|…_")
    if _holds(said, cues.CUES):
        return True
    clauses = [f"|{clause}|" for clause in said.split("|")[1:]]
    return any(map(_is_about_work, clauses)) or any(map(_chooses, clauses, clauses[1:]))


def _is_about_work(clause: str) -> bool:
    """Such as "tests should hit the real database", or "pnpm not npm"."""
    words = clause.replace("_", " ").replace("|", " ").split()
    if len(words) > _SHORT_CLAUSE or cues.OF_WORK.isdisjoint(words):
        return False
    negated = (after for word, after in pairwise(words) if word == "not")
    return _holds(clause, cues.WEAK) or not cues.OF_WORK.isdisjoint(negated)


def _chooses(clause: str, following: str) -> bool:
    both = clause + following
    return _holds(both, cues.CHOOSING) and _holds(both, cues.AGAINST)


def _holds(said: str, wanted: list[str]) -> bool:
    either_way = f"{said} _{said.replace('|', '')}"  # The start of a clause is a word's edge too.
    return any(cue in either_way for cue in wanted)


def _plain(text: str) -> str:
    """Such as "_|no_|dont_use_npm_|" for "No, please don't use npm"."""
    text = text.lower().replace("'", "").replace("’", "")
    for mark in ("\n", ", ", ". ", "! ", "? ", "; ", ": ", " - ", "—", "(", " please ", " also "):
        text = text.replace(mark, " | ")
    said, opens = [""], True
    for word in "".join(c if c.isalnum() or c == "|" else " " for c in text).split():
        if word == "|":
            opens = True
        elif not (opens and word in _LEAD_INS):
            said.append(f"|{word}" if opens else word)
            opens = False
    return "_".join([*said, "|"])
