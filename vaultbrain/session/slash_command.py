"""Carry out `/instincts add`, `undo`, `remove` and `checks`, in the prompt's hook.

A hook runs outside the client's sandbox, from which a shell command could not write to the vault.
"""

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import layout
from vaultbrain.records.text import for_agents
from vaultbrain.rules.intake import Intake, words_of
from vaultbrain.rules.writing import NamedRule
from vaultbrain.session.state import Session
from vaultbrain.store.reader import Reader

_DEALT_WITH = "A hook has dealt with this request, so run nothing. Tell the user its result:"
_QUOTE_MARKS = ('""', "''", "“”", "‘’", "„“", "«»")
_TERMINAL_ONLY = ("--path", "--guard", "--everywhere", "--never-", "--must-run", "--distinct")


def carry_out(session: Session, reader: Reader, request: str) -> None:
    """`request` is what follows `/instincts`. The agent deals with those that change nothing."""
    verb, *rest = request.split(maxsplit=1) or ["list"]
    verb, text = verb.lower().removesuffix(":"), "".join(rest)
    if verb == "checks":
        session.tell_model(f"Follow this guide.\n\n{layout.hook_text('check-guide.md')}")
    elif verb in ("add", "undo", "remove"):
        try:
            line = _add(session, reader, text) if verb == "add" else _take_back(reader, verb, text)
        except VaultError as error:
            line = f"vaultbrain: {error}"
        session.for_user.append(for_agents(line))
        session.tell_model(f"{_DEALT_WITH}\n{for_agents(line)}")


def _add(session: Session, reader: Reader, text: str) -> str:
    project, said = session.project, text.split()
    sentence = " ".join(word for word in said if word != "--personal")
    marks, inside = sentence[:1] + sentence[-1:], sentence[1:-1]
    if marks in _QUOTE_MARKS and marks[0] not in inside:
        sentence = inside
    elif option := next((word for word in said if word.startswith(_TERMINAL_ONLY)), None):
        raise InvalidInput(
            f"nothing was added: for {option}, run `vaultbrain rules add` at a terminal."
            " If it is a word of the rule, put the whole rule in quotes"
        )
    intake = Intake(reader, project.name, "--personal" in said, session.name)
    if change := intake.take(words_of(sentence, project.stacks)):
        return change.announced(reader, project.root)
    return "vaultbrain: nothing changed, since this session has stated that rule already."


def _take_back(reader: Reader, verb: str, name: str) -> str:
    if not name:
        raise InvalidInput(f"{verb} needs the rule's id, which its notice and /instincts list show")
    named = NamedRule(reader, name)
    if verb == "undo":
        named.undo()
        return f"vaultbrain: undid the last change to {named.id}."
    if named.remove().get("removal_asked"):
        return f"vaultbrain: your agents no longer get {named.id}, and the team will be asked."
    return f"vaultbrain: removed {named.id}. Undo: vaultbrain rules restore {named.id}"
