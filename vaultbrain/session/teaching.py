"""Make rules of a person's own words: an explicit form, or a request to `/instincts`.

The prompt hook carries out such a request itself. A hook runs outside the client's sandbox, from
which a shell command could not write to the vault.
"""

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records.rule import CORRECTION
from vaultbrain.records.text import for_agents
from vaultbrain.rules.explicit import is_personal
from vaultbrain.rules.intake import Change, Intake, notices, record, words_of
from vaultbrain.session import drafting, status
from vaultbrain.session.state import Session, marked
from vaultbrain.store.reader import Reader

_DEALT_WITH = "A hook has dealt with this request, so run nothing. Tell the user its result:"
_QUOTE_MARKS = ('""', "''", "“”", "‘’", "„“", "«»")
_TERMINAL_ONLY = ("--path", "--guard", "--everywhere", "--never-", "--must-run", "--distinct")


def learn(session: Session, reader: Reader, sentence: str) -> Change | None:
    project, change = session.project, None
    with status.noted(session.client, status.CAPTURE):
        personal = is_personal(sentence)
        change = record(
            reader, sentence, CORRECTION, project.name, project.stacks, session.name, personal
        )
        if change:
            session.for_user.append(announced(change, reader, project.root))
    return change


def announced(change: Change, reader: Reader, root: str) -> str:
    """The user's line, which also says where an instruction file repeats or opposes the rule."""
    change.remarks = notices(reader, root, change.rule["rule"], change.rule.get("paths"))
    return for_agents(change.line)  # Some clients show the model what they show the user.


def carry_out(session: Session, reader: Reader, request: str) -> None:
    verb, *rest = request.split(maxsplit=1) or ["list"]
    verb, text = verb.lower().removesuffix(":"), "".join(rest)
    if verb == "checks":
        session.for_model.append(marked(f"Follow this guide.\n\n{drafting.method()}"))
    elif verb in ("add", "undo", "remove"):
        try:
            line = _add(session, reader, text) if verb == "add" else _take_back(reader, verb, text)
        except VaultError as error:
            line = f"vaultbrain: {error}"
        session.for_user.append(for_agents(line))
        session.for_model.append(marked(f"{_DEALT_WITH}\n{for_agents(line)}"))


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
        return announced(change, reader, project.root)
    return "vaultbrain: nothing changed, since this session has stated that rule already."


def _take_back(reader: Reader, verb: str, name: str) -> str:
    from vaultbrain.rules.intake import NamedRule

    if not name:
        raise InvalidInput(f"{verb} needs the rule's id, which its notice and /instincts list show")
    named = NamedRule(reader, name)
    if verb == "undo":
        named.undo()
        return f"vaultbrain: undid the last change to {named.id}."
    if named.remove().get("removal_asked"):
        return f"vaultbrain: your agents no longer get {named.id}, and the team will be asked."
    return f"vaultbrain: removed {named.id}. Undo: vaultbrain rules restore {named.id}"
