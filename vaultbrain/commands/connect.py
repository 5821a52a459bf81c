"""`connect`, `disconnect` and `project`: tying a folder to its clients and its vault."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from vaultbrain.clients import CLIENTS, hook
from vaultbrain.clients.connection import Change, Connection, Route, SharedHooks, drift, route_for
from vaultbrain.clients.history.reading import has_history
from vaultbrain.clients.settings import installed, switched_off
from vaultbrain.commands.common import DryRunOption, JsonOption, VaultOption, print_json, warn
from vaultbrain.curation.join import join_names, reminders
from vaultbrain.errors import VaultError
from vaultbrain.records import actions
from vaultbrain.records.text import one_line
from vaultbrain.session import NOTE_TOOL
from vaultbrain.store.location import run_git, vault_of
from vaultbrain.store.projects import (
    KnownProjects,
    Project,
    doubt_line,
    doubts,
    identify,
    join_command,
)
from vaultbrain.store.reader import Reader

Client = StrEnum("Client", list(CLIENTS))  # type: ignore[misc]
UserOption = Annotated[
    bool, typer.Option("--user", help="For all your projects, not only the current one.")
]
SharedOption = Annotated[
    bool, typer.Option("--shared", help="Hooks to commit, which serve every clone with no vault.")
]


def connect(
    client: Annotated[
        Client | None,
        typer.Argument(case_sensitive=False, help="Without one, each installed client is offered."),
    ] = None,
    user: UserOption = False,
    shared: SharedOption = False,
    vault: VaultOption = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Add hooks, the MCP server and /instincts to a client. Makes a solo vault if there is none."""
    project = _project(user, shared)
    if client is None and as_json:
        print_json({"installed": installed()})
        return
    chosen = [client.value] if client else _offer(project, shared, asks=not dry_run)
    if not chosen:
        return
    if project and shared:
        _share(chosen, project, dry_run, as_json)
        return
    route = route_for(project, vault)
    connections = [Connection(name, project) for name in chosen]
    planned = {connection: connection.to_connect() for connection in connections}
    if not dry_run:
        route.open()
        for connection, changes in planned.items():
            connection.connect(changes)
        _warn_of_no_capture(project, route)
    if as_json:
        report = _report(chosen[0], planned[connections[0]])
        print_json(report | {"vault": route.vault, "new_vault": route.is_new})
        return
    if route.is_new:
        print(f"{'Would make' if dry_run else 'Made'} a solo vault at {route.vault}.")
        print("To use a team's vault instead, run `vaultbrain join URL`.")
    for connection, changes in planned.items():
        _show(changes, dry_run)
        if not dry_run:
            _say_connected(connection, changes, project, route)
    if not dry_run:
        for line in reminders(route.vault):
            print(line)
        if project and has_history(project):
            print("This project has stored sessions: `vaultbrain learn` finds the rules in them.")


def disconnect(
    client: Annotated[Client, typer.Argument(case_sensitive=False, help="The agent client.")],
    user: UserOption = False,
    shared: SharedOption = False,
    vault: VaultOption = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Take out of a client's settings what connect put in. The vault stays."""
    project = _project(user, shared)
    name = client.value
    connection = SharedHooks(name, project) if project and shared else Connection(name, project)
    changes = connection.to_disconnect()
    made = [change for change in changes if change.action != "unchanged"]
    was_connected = connection.exists or bool(made)
    if not dry_run:
        connection.disconnect(changes)
    if as_json:
        print_json(_report(client.value, made))
        return
    _show(made, dry_run)
    if shared:
        if not (made and dry_run):
            print("Commit this change." if made else f"This project has no shared {client} hooks.")
        return
    if not was_connected:
        print(f"{client} was not connected for {_scope(project)}.")
    elif not dry_run:
        print(f"Disconnected {client} for {_scope(project)}.")
    if Connection(client.value, identify(".") if user else None).exists:
        other = f"vaultbrain disconnect {client}{'' if user else ' --user'}"
        print(f"It is still connected for {'this project' if user else 'you'}; run `{other}` too.")
    elif connection.settings.USER_FILES_ONLY and connection.sharers:
        print("Its hooks stay for other projects. If those are gone or renamed, delete these files")
        print("and disconnect again:", *connection.sharers, sep="\n  ")


def run_hook(client: Annotated[Client, typer.Argument(help="The agent client.")]) -> None:
    """Answer one of a client's events, given on standard input. Shared hooks run this."""
    hook.main(client.value, is_shared=True)


def _project(user: bool, shared: bool) -> Project | None:
    if user and shared:
        raise typer.BadParameter("shared hooks belong to one project, so --user does not apply")
    return None if user else identify(".")


def _share(clients: list[str], project: Project, dry_run: bool, as_json: bool) -> None:
    every = [SharedHooks(client, project) for client in clients]
    planned = {hooks: hooks.to_connect() for hooks in every}
    for hooks, changes in planned.items():
        if not dry_run:
            hooks.connect(changes)
            if not hooks.is_in_place:
                raise VaultError(f"{changes[0].path} is not vaultbrain's; rename it, and try again")
        if as_json:
            print_json(_report(hooks.client, changes))
        else:
            _show(changes, dry_run)
        if run_git(project.root, "check-ignore", "--", str(changes[0].path)):
            warn(f"Git ignores {changes[0].path}; add it with `git add --force`")
        if step := hooks.settings.LAST_STEP:
            warn(f"each person has one more step. {step}")
    if not (dry_run or as_json):
        print("Commit this. Wherever `vaultbrain` is on the PATH, a clone's agents are then given")
        print("the project's rules and held to its checks. No vault is needed.")


def _offer(project: Project | None, shared: bool, *, asks: bool) -> list[str]:
    found = installed()
    if not found:
        raise VaultError(f"found no agent client here; name one of {', '.join(CLIENTS)}")
    print(f"Found {', '.join(found)}.")
    try:
        return [
            name
            for name in found
            if not asks or typer.confirm(f"Connect {name} for {_scope(project)}?", default=True)
        ]
    except typer.Abort:  # As in a script, where nobody can answer.
        print("\nNothing was changed. To connect one with no questions, run:")
        option = " --shared" if shared else "" if project else " --user"
        for name in found:
            print(f"  vaultbrain connect {name}{option}")
        return []


def _say_connected(
    connection: Connection, changes: list[Change], project: Project | None, route: Route
) -> None:
    client, settings = connection.client, connection.settings
    print(f"Connected {client} to {route.vault} for {_scope(project)}, from its next session.")
    if any(NOTE_TOOL in change.what for change in changes):
        print(
            f"Its agent may call one tool unasked: {NOTE_TOOL}, which keeps a rule that you state."
        )
    else:
        print(f"It will ask before it first calls {NOTE_TOOL} in a project: allow that for good.")
    if settings.LAST_STEP:
        print(f"One more step. {settings.LAST_STEP}.")
    here = project or identify(".")
    if switch := switched_off(client, Path(here.root)):
        warn(f"no hook will run, because of {switch}")
    # A client runs two hooks that differ, so one left from an earlier release would act twice.
    other = Connection(client, None if project else here)
    if other.exists:
        warn(*drift(other, "the user" if project else "this project"))


def _warn_of_no_capture(project: Project | None, route: Route) -> None:
    if project is None:
        return
    with Reader(route.vault) as reader:
        refusal = reader.policy.refusal(actions.DISPATCH, project.name)
    if refusal or not project.captures:
        warn(f"dispatches will not be captured: {refusal or 'this project has opted out'}")


def _show(changes: list[Change], dry_run: bool) -> None:
    for change in changes:
        action = change.action
        if dry_run and action != "unchanged":
            print(f"would be {action}: {change.path} ({change.what})\n{change.diff()}")
        else:
            print(f"{action:>9}  {change.path} ({change.what})")


def _report(client: str, changes: list[Change]) -> dict[str, object]:
    listed = [{"path": str(c.path), "action": c.action, "what": c.what} for c in changes]
    return {"client": client, "changes": listed}


def _scope(project: Project | None) -> str:
    return project.name if project else "all your projects"


project_app = typer.Typer(
    help="Show which project this folder is, and join its names.", no_args_is_help=True
)


@project_app.command("show")
def show_project(vault: VaultOption = None, as_json: JsonOption = False) -> None:
    """Show this folder's project, and any other name that may hold its rules."""
    project = identify(".", afresh=True)
    with KnownProjects(vault) as held:
        others = doubts(project, held)
        reader = held.reader(project.name)
    facts = {
        "name": project.name,
        "root": project.root,
        "vault": reader.location.root if reader else vault_of(project.name),
        "stacks": project.stacks,
        "captures": project.captures,
    }
    if as_json:
        print_json(facts | {"may_also_be": others})
        return
    shown = facts | {
        "stacks": ", ".join(project.stacks),
        "captures": "yes" if project.captures else "no",
    }
    for label, value in shown.items():
        print(f"{label:<10}{one_line(value or '-')}")
    if project.name in project.checkout.names[1:]:
        print(
            "It keeps this earlier name, which the vault knows. To give the same rules to a new "
            f"clone, which would be {project.checkout.names[0]}, run: {join_command(project.name)}"
        )
    for other in others:
        warn(doubt_line(project.name, other))


@project_app.command("join")
def join_project(
    name: Annotated[str, typer.Argument(help="The name that the rules are kept under.")],
    vault: VaultOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say that this folder's project and NAME are one, so that they share all that was learned."""
    done = join_names(identify(".", afresh=True), name, vault)
    if as_json:
        print_json({"name": name, "message": done})
    else:
        print(one_line(done))
