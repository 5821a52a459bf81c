"""`vaultbrain connect` and `disconnect`."""

from enum import StrEnum
from typing import Annotated

import typer

from vaultbrain import clients
from vaultbrain.cli.common import DryRunOption, JsonOption, VaultOption, print_json, warn
from vaultbrain.clients.connect.connection import Change, Connection
from vaultbrain.clients.connect.health import TRUST_NEEDED
from vaultbrain.clients.connect.routing import Route, route_for
from vaultbrain.records import actions
from vaultbrain.store.projects import Project, identify
from vaultbrain.store.reader import Reader

connect_app = typer.Typer()
disconnect_app = typer.Typer()


class Client(StrEnum):
    CLAUDE_CODE = clients.CLAUDE_CODE
    OPENCODE = clients.OPENCODE
    CODEX = clients.CODEX


ClientArgument = Annotated[Client, typer.Argument(case_sensitive=False, help="The agent client.")]
UserOption = Annotated[
    bool, typer.Option("--user", help="For all your projects, not only the current one.")
]


@connect_app.command()
def connect(
    client: ClientArgument,
    user: UserOption = False,
    vault: VaultOption = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Add hooks, the MCP server and /instincts to a client. Makes a solo vault if there is none."""
    project = None if user else identify(".")
    connection, route = Connection(client.value, project), route_for(project, vault)
    changes = connection.to_connect()
    if not dry_run:
        route.open()
        connection.connect(changes)
        _warn_of_no_capture(project, route)
    if as_json:
        print_json(_report(client, changes) | {"vault": route.vault, "new_vault": route.is_new})
        return
    if route.is_new:
        print(f"{'Would make' if dry_run else 'Made'} a solo vault at {route.vault}.")
        print("To use a team's vault instead, run `vaultbrain join URL`.")
    _show(changes, dry_run)
    if not dry_run:
        print(f"Connected {client} to {route.vault} for {_scope(project)}, from its next session.")
        if client == Client.CODEX:
            print(f"One more step. {TRUST_NEEDED}.")


@disconnect_app.command()
def disconnect(
    client: ClientArgument,
    user: UserOption = False,
    vault: VaultOption = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Take out of a client's settings what connect put in. The vault stays."""
    project = None if user else identify(".")
    connection = Connection(client.value, project)
    changes = connection.to_disconnect()
    made = [change for change in changes if change.action != "unchanged"]
    was_connected = connection.exists or bool(made)
    if not dry_run:
        connection.disconnect(changes)
    if as_json:
        print_json(_report(client, made))
        return
    _show(made, dry_run)
    if not was_connected:
        print(f"{client} was not connected for {_scope(project)}.")
    elif not dry_run:
        print(f"Disconnected {client} for {_scope(project)}.")
    if Connection(client.value, identify(".") if user else None).exists:
        other = f"vaultbrain disconnect {client}{'' if user else ' --user'}"
        print(f"It is still connected for {'this project' if user else 'you'}; run `{other}` too.")
    elif client == Client.CODEX and connection.sharers:
        print("Its hooks stay for other projects. If those are gone or renamed, delete these files")
        print("and disconnect again:", *connection.sharers, sep="\n  ")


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


def _report(client: Client, changes: list[Change]) -> dict[str, object]:
    listed = [{"path": str(c.path), "action": c.action, "what": c.what} for c in changes]
    return {"client": client.value, "changes": listed}


def _scope(project: Project | None) -> str:
    return project.name if project else "all your projects"
