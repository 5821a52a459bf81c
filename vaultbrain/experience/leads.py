"""Leads: tests that went from red to green in a session, and that a person might certify.

A lead proves nothing, and stays on this machine. Hooks import this module.
"""

from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.records import clock
from vaultbrain.records.digest import digest
from vaultbrain.store import local_state

Lead = dict[str, Any]


def keep(lead: Lead) -> None:
    """A test has one lead, so a later fix replaces an earlier one."""
    name = "ld-" + digest([lead["project"], lead["test"]])[:8]
    whole = {"id": name, "at": clock.stamp(clock.current()), **lead}
    local_state.Notes("lead", name).replace(whole)


def of_project(project: str) -> list[Lead]:
    """Newest first."""
    own = [row.value for row in local_state.rows("lead") if row.value["project"] == project]
    return sorted(own, key=lambda lead: lead["at"], reverse=True)


def find(project: str, name: str | None) -> Lead | None:
    """With no name, return the one lead that waits. Return None if the name is no lead's id."""
    if name is not None and not (name.startswith("ld-") and name[3:].isalnum()):
        return None
    own = of_project(project)
    waiting = [lead for lead in own if "candidate" not in lead] or own
    chosen = [lead for lead in own if lead["id"] == name] if name else waiting
    if len(chosen) == 1:
        return chosen[0]
    if chosen:
        raise InvalidInput("this project has several leads; name one from `vaultbrain experience`")
    raise InvalidInput(
        f"this project has no lead{f' {name}' if name else ''}; see `vaultbrain experience`, or "
        "name a test with --subject and --situation"
    )
