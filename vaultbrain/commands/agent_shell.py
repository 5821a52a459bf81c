"""A command that an agent runs in its shell is not a person's word.

The user is told what it did to the rules, and it is shown no teammate's unreviewed words. This
catches mistakes, and is no sandbox.
"""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise

from vaultbrain.curation.news import given
from vaultbrain.errors import VaultError
from vaultbrain.records.redaction import redact
from vaultbrain.records.rule import Rule, told
from vaultbrain.records.text import for_agents
from vaultbrain.rules import visibility
from vaultbrain.session.state import shell_notices
from vaultbrain.store.location import Location, open_location
from vaultbrain.store.projects import find_vault
from vaultbrain.store.reader import Reader

# A command is named by its first word, by its first two, or by the first and `--dry-run`.
_FOR_A_PERSON = {"forget": "it cannot be undone", "disconnect": "it turns every guard off"}
_SHOWS_RULES = {"", "rules", "list", "show", "why", "stats", "sync", "restore", "query"}
_SHOWS_ANY_WORDS = {"review", "retract", "forget", "heartbeat --dry-run", "compact --dry-run"}
_CHANGES_RULES = {"rules", "review", "restore", "retract", "import", "learn", "capture", "project"}
# What these change need not be a rule, so they are always told.
_DECIDES = {"review approve", "review decline", "review revoke", "retract"}
_MOST_LINES = 5


@contextmanager
def watching(arguments: list[str]) -> Iterator[None]:
    """Run a command for an agent."""
    vault, words = _without_vault(arguments)
    names = {"".join(words[:1]), " ".join(words[:2])}
    if "--dry-run" in words:
        names.add(f"{words[0]} --dry-run")
    command = shlex.join(["vaultbrain", *arguments])
    if "--dry-run" not in words and (why := _FOR_A_PERSON.get("".join(words[:1]))):
        raise _for_the_user(command, why)
    location = None
    with suppress(VaultError):  # The command says so itself, if it needs a vault.
        location = open_location(find_vault(vault))
    with ExitStack() as stack:
        if location and names & _CHANGES_RULES:
            stack.enter_context(_changes_told(location, command if names & _DECIDES else None))
        if location and names & (_SHOWS_RULES | _SHOWS_ANY_WORDS):
            with Reader(location) as reader:
                if names & _SHOWS_ANY_WORDS and reader.policy.mode == "team":
                    raise _for_the_user(command, "it shows teammates' unreviewed words")
                stack.enter_context(visibility.screened(reader))
        yield


def _for_the_user(command: str, why: str) -> VaultError:
    return VaultError(f"this is not for an agent's shell: {why}. In your own terminal: {command}")


def _without_vault(arguments: list[str]) -> tuple[str | None, list[str]]:
    """Return the vault that is named, before the command or after it, and the other words."""
    vault, words = None, []
    for before, word in pairwise(["", *arguments]):
        if before == "--vault" or word.startswith("--vault="):
            vault = word.removeprefix("--vault=")
        elif word not in ("--vault", "--json"):
            words.append(word)
    return vault, words


@contextmanager
def _changes_told(location: Location, decision: str | None) -> Iterator[None]:
    """The client's next hook shows the lines. Even a failed command may have done part."""
    before = given(location).rules
    try:
        yield
    except VaultError:
        decision = None
        raise
    finally:
        after = given(location).rules
        lines = (_what_became_of(name, before, after) for name in before | after)
        changes = [line for line in lines if line]
        if decision and not changes:
            changes = [f"ran `{redact(decision)}`"]
        if more := len(changes[_MOST_LINES:]):
            changes[_MOST_LINES:] = [f"changed {more:,} more. See: vaultbrain rules list"]
        if changes:
            shell_notices().add(*(for_agents(f"vaultbrain: the agent {line}") for line in changes))


def _what_became_of(name: str, earlier: dict[str, Rule], now: dict[str, Rule]) -> str | None:
    """Compare the rules that this machine's agents were given with those that they are now."""
    before, after = earlier.get(name), now.get(name)
    words = f'"{(after or earlier[name])["rule"]}"'
    rivals = [r["id"] for r in (earlier | now).values() if name in r.get("overrides", ())]
    if after is None:
        undo = f"undo {rivals[0]}" if rivals and rivals[0] in now else f"restore {name}"
        return f"took away {words}. Undo: vaultbrain rules {undo}"
    if before is None and rivals:
        return f"brought back {words}. See: vaultbrain why {name}"
    reach = after.get("approved", {}).get("reach")
    if reach and reach != (before or {}).get("approved", {}).get("reach"):
        return f"approved {words} at {reach} scope. Undo: vaultbrain review revoke {name}"
    if before is None:
        return f"made a rule of {words}. Undo: vaultbrain rules remove {name}"
    if before.get("guard") and not after.get("guard"):
        return f"lifted the guard of {words}. Undo: vaultbrain rules edit {name} --guard"
    if before["rule"] != after["rule"]:
        return f'reworded "{before["rule"]}" as {words}. See: vaultbrain why {name}'
    if told(before) != told(after) or before.get("approved") != after.get("approved"):
        return f"changed where or how {words} applies. See: vaultbrain why {name}"
    if before["anchor"] != after["anchor"]:
        verb = "weakened" if after["confidence"] < before["confidence"] else "confirmed"
        return f"{verb} {words}. See: vaultbrain why {name}"
    return None
