"""Hold an agent's calls against the rules' checks: before a call, after it, and as a turn ends."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING
from zlib import crc32

from vaultbrain.checks.effects import Effects
from vaultbrain.checks.shell import moment_of
from vaultbrain.records import actions
from vaultbrain.records.text import for_agents
from vaultbrain.session import GEMINI
from vaultbrain.session.state import READ, Session, cause_of, marked, note_result
from vaultbrain.store.local_state import StateError
from vaultbrain.store.projects import identify

if TYPE_CHECKING:
    from vaultbrain.rules.index import Index
    from vaultbrain.session.breaches import Hit
    from vaultbrain.session.tool_call import ToolCall

_MOST_SHOWN, _LONGEST_TEXT = 5, 200
# Seconds to wait while a large vault's index is made again. Clients end a hook after ten.
_LONGEST_WAIT = 7
_NOT_READY = (
    "vaultbrain held this call, because it is still reading this project's rules and cannot"
    " check the call yet. Nothing is wrong with the call. Make it again."
)


def before_tool(session: Session, call: ToolCall) -> None:
    """Stop a call that breaks a guarded rule, unless it was stopped for just that in this turn."""
    if not (call.command or call.changes):
        return
    with session.index(_LONGEST_WAIT) as index:
        if not index.is_current:
            session.denial = _NOT_READY
            return
        for problem in index.header.unread[:1]:
            _tell_unchecked(session, "not every rule is being checked", problem)
        may_commit = index.header.has_checks and "commit" in (call.command or "")
        may_break = index.header.has_guards or may_commit
        hits = _hits(session, call, index) if may_break else []
    if guarded := [hit for hit in hits if hit.rule["guard"]]:
        identity = call.checksum(sorted(call.writes.items()))
        stops = (note for note in session.turn.read() if note.get("call") == identity)
        heard = {key for note in stops for key in note["hits"]}
        if any(hit.key not in heard for hit in guarded):
            _stop(session, call, identity, guarded)
            return
        session.count(actions.OVERRIDDEN, _sentences(guarded))
        sentence = guarded[0].rule["rule"]
        session.for_user.append(f'vaultbrain: let a repeated call break "{sentence}"')
    warned = [hit for hit in hits if not hit.rule["guard"]]
    if warned and session.client != GEMINI:  # It takes no text before a call, only afterwards.
        session.turn.add({"told": call.checksum(), "hits": [hit.key for hit in warned]})
        _warn(session, "This call breaks", warned)


def after_tool(session: Session, call: ToolCall) -> None:
    """Tell the agent of a breach, and keep track of the commands that it owes."""
    with session.index() as index:
        hits = _hits(session, call, index) if index.header.has_checks else []
    if not hits:
        return
    notes = [note for note in session.turn.read() if note.get("told") == call.checksum()]
    # A line's text may be worked out differently before a call, so a stop covers its whole rule.
    stopped_for = {name for note in notes for name in note.get("rules", ())}
    heard = {key for note in notes for key in note["hits"]}
    if new := [hit for hit in hits if hit.key not in heard and hit.rule["id"] not in stopped_for]:
        _warn(session, "That call broke", new)


def turn_ending(session: Session) -> None:
    """Send the agent back, once, for a command that its edits call for."""
    latest = {(*note["rule"], note["text"]): note for note in session.turn_debts.take()}
    owed: dict[tuple[str, str], list[str]] = {}  # By folder and rule.
    for (_, name, text), note in latest.items():
        if note["is_due"]:
            owed.setdefault((note["directory"], name), []).append(text)
    lines, here = [], session.project
    for (directory, name), due in owed.items():
        session.project = identify(directory)  # The edit may have been made in another project.
        with session.index() as index:
            rules = index.checked(name)
        for rule in rules:  # It may have been changed or removed since the edit.
            if texts := [text for text in rule["check"].get("must_run", ()) if text in due]:
                session.count(actions.STOPPED if rule["guard"] else actions.BROKEN, [name])
                wanted = " and ".join(f"`{for_agents(text)}`" for text in texts)
                lines.append(f'Run {wanted}, because of a rule of this project: "{rule["rule"]}"')
    session.project = here
    if lines:
        opening = "Your edits call for a command that has not run since."
        closing = "If the user said to skip it, or there is another reason not to, say so."
        session.continuation = marked("\n".join([opening, *lines[:_MOST_SHOWN], closing]))


@contextmanager
def trouble_told(session: Session) -> Iterator[None]:
    """On any trouble the call goes through, and the user hears that it was not checked."""
    try:
        yield
    except Exception as error:
        note_result(session.client, READ, session.project.name, cause_of(error))
        _tell_unchecked(session, "a call was not checked", cause_of(error))


def _hits(session: Session, call: ToolCall, index: Index) -> list[Hit]:
    root, changes = session.project.root, call.whole_changes()
    effects = Effects(root, call.directory, call.command, changes, session.in_this_checkout)
    if effects.unparsed_line:
        _tell_unchecked(session, "a call was not checked", "its command line could not be read")
    # A rule that only warns is judged once the call has run, or at a commit.
    cued = [rule for rule in index.cued_by(effects.cue_places()) if call.has_run or rule["guard"]]
    if not (cued or any(moment_of(run.command) for run in effects.runs)):
        return []  # Most calls touch no rule, and neither commit nor push: they load no check.
    from vaultbrain.session.breaches import Inspection

    inspection = Inspection(session, call, index, effects)
    hits = inspection.own_hits(cued)
    with trouble_told(session):  # If Git cannot say what is committed, the other checks hold.
        hits += inspection.committed_hits()
    hits += inspection.debt_hits(cued)
    for reason in inspection.unchecked[:1]:
        _tell_unchecked(session, "a call was not fully checked", reason)
    return list({(hit.key, hit.place): hit for hit in hits}.values())


def _stop(session: Session, call: ToolCall, identity: int, hits: list[Hit]) -> None:
    note = {"call": identity, "told": call.checksum(), "rules": list(_sentences(hits))}
    # Noted first: if this fails, the call must run, or its repeat would be stopped for ever.
    session.turn.add(note | {"hits": [hit.key for hit in hits]})
    session.count(actions.STOPPED, _sentences(hits))
    session.denial = (
        f"vaultbrain stopped this call, because it breaks {_listed(hits)}\n"
        "Follow the rule if you can. If the user asked for this very call, or it is needed,"
        " make it again and it will run."
    )
    session.for_user.append(f'vaultbrain: stopped a call that breaks "{hits[0].rule["rule"]}"')


def _warn(session: Session, opening: str, hits: list[Hit]) -> None:
    session.count(actions.BROKEN, _sentences(hits))
    advice = "Unless the user asked for it, put that right if you can. Follow the rule from now on."
    session.tell_model(f"{opening} {_listed(hits)}\n{advice}")


def _tell_unchecked(session: Session, what: str, reason: str) -> None:
    """Tell the user, once a turn for each reason."""
    note = {"trouble": crc32(ascii(reason).encode())}
    if note not in session.turn.read():
        session.for_user.append(f"vaultbrain: {what}: {for_agents(reason)}")
        with suppress(StateError):
            session.turn.add(note)


def _sentences(hits: list[Hit]) -> dict[str, str]:
    """The sentence of each rule that is hit, by id."""
    return {hit.rule["id"]: hit.rule["rule"] for hit in hits}


def _listed(hits: list[Hit]) -> str:
    """Each rule, and under it the places that break it."""
    entries = []
    for name, sentence in list(_sentences(hits).items())[:_MOST_SHOWN]:
        parts = [(hit.place, hit.text[:_LONGEST_TEXT]) for hit in hits if hit.rule["id"] == name]
        places = [for_agents(": ".join(filter(None, each))) for each in parts if any(each)]
        if len(places) > _MOST_SHOWN:
            places[_MOST_SHOWN:] = [f"and {len(places) - _MOST_SHOWN} more"]
        entries.append("\n  ".join([f'"{sentence}"', *places]))
    if len(entries) == 1:
        return f"a rule of this project: {entries[0]}"
    return "rules of this project:" + "".join(f"\n- {entry}" for entry in entries)
