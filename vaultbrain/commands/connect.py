"""`connect`, `disconnect` and `project`: tying a folder to its clients and its vault."""

import os
import shutil
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from vaultbrain.clients import CLIENTS, hook, module_of
from vaultbrain.clients.connection import Change, Connection, SharedHooks
from vaultbrain.clients.health import switched_off
from vaultbrain.clients.history.reading import has_history
from vaultbrain.commands import flags
from vaultbrain.commands.options import DryRunOption
from vaultbrain.commands.output import emit, say, warn
from vaultbrain.curation.init import is_unmade
from vaultbrain.curation.join import join_names, reminders, team_vault_for
from vaultbrain.errors import VaultError
from vaultbrain.records import actions
from vaultbrain.session import NOTE_TOOL
from vaultbrain.store import location, projects
from vaultbrain.store.projects import Project, identify
from vaultbrain.store.reader import Reader
from vaultbrain.vault import Vault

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
    dry_run: DryRunOption = False,
) -> None:
    """Add hooks, the MCP server and /instincts to a client. Makes a solo vault if there is none."""
    project = _project(user, shared)
    if client is None and flags.as_json:
        emit({"installed": _installed()})
        return
    chosen = [client.value] if client else _offer(project, shared, asks=not dry_run)
    if chosen and project and shared:
        _share([SharedHooks(name, project) for name in chosen], project, dry_run)
    elif chosen:
        _connect([Connection(name, project) for name in chosen], project, dry_run)


def disconnect(
    client: Annotated[Client, typer.Argument(case_sensitive=False, help="The agent client.")],
    user: UserOption = False,
    shared: SharedOption = False,
    dry_run: DryRunOption = False,
) -> None:
    """Take out of a client's settings what connect put in. The vault stays."""
    project, name = _project(user, shared), client.value
    connection = SharedHooks(name, project) if project and shared else Connection(name, project)
    changes = connection.to_disconnect()
    made = [change for change in changes if change.action != "unchanged"]
    was_connected = connection.exists or bool(made)
    if not dry_run:
        connection.disconnect(changes)
    _show(name, made, dry_run)
    if shared:
        if not (made and dry_run):
            say("Commit this change." if made else f"This project has no shared {name} hooks.")
        return
    if not was_connected:
        say(f"{name} was not connected for {_scope(project)}.")
    elif not dry_run:
        say(f"Disconnected {name} for {_scope(project)}.")
    if Connection(name, identify(".") if user else None).exists:
        other = f"vaultbrain disconnect {name}{'' if user else ' --user'}"
        say(f"It is still connected for {'this project' if user else 'you'}; run `{other}` too.")
    elif connection.settings.USER_FILES_ONLY and connection.sharers:
        say("Its hooks stay for other projects. If those are gone or renamed, delete these files")
        say("and disconnect again:", *(f"  {path}" for path in connection.sharers))


def run_hook(client: Annotated[Client, typer.Argument(help="The agent client.")]) -> None:
    """Answer one of a client's events, given on standard input. Shared hooks run this."""
    hook.main(client.value, is_shared=True)


def _project(user: bool, shared: bool) -> Project | None:
    if user and shared:
        raise typer.BadParameter("shared hooks belong to one project, so --user does not apply")
    return None if user else identify(".")


def _connect(connections: list[Connection], project: Project | None, dry_run: bool) -> None:
    route, vault, is_new = _route(project)
    planned = {connection: connection.to_connect() for connection in connections}
    if is_new:
        if not dry_run:
            Vault.init(vault).close()
        say(f"{'Would make' if dry_run else 'Made'} a solo vault at {vault}.")
        say("To use a team's vault instead, run `vaultbrain join URL`.")
    if not dry_run and location.vault_of(route) != vault:
        location.set_project_vault(route, vault)
    for connection, changes in planned.items():
        if not dry_run:
            connection.connect(changes)
        _show(connection.client, changes, dry_run, vault=vault, new_vault=is_new)
        if not (dry_run or flags.as_json):
            _say_connected(connection, vault)
    if dry_run:
        return
    say(*reminders(vault))
    if project:
        with Reader(vault) as reader:
            refusal = reader.policy.refusal(actions.DISPATCH, project.name)
        if refusal or not project.captures:
            warn(f"dispatches will not be captured: {refusal or 'this project has opted out'}")
        if not flags.as_json and has_history(project):
            say("This project has stored sessions: `vaultbrain learn` finds the rules in them.")


def _route(project: Project | None) -> tuple[str, str, bool]:
    """The name to route, its vault, and whether that is yet to be made.

    It is the named vault, else the project's or its team's, else the default, else a new solo one.
    """
    name = project.name if project else location.DEFAULT_ROUTE
    if named := flags.vault or os.environ.get("VAULTBRAIN_VAULT"):
        vault = os.path.abspath(os.path.expanduser(named))
    elif (
        known := location.read_routes().get(name) or team_vault_for(name) or location.vault_of(name)
    ):
        try:
            return name, location.open_location(known).root, False
        except VaultError as error:  # It may be on a disk that is not mounted: never start afresh.
            raise VaultError(f"{error}, or name another with --vault") from None
    else:
        name, vault = location.DEFAULT_ROUTE, location.default_vault_path()
    is_new = is_unmade(vault)
    return name, vault if is_new else location.open_location(vault).root, is_new


def _share(every: list[SharedHooks], project: Project, dry_run: bool) -> None:
    planned = {hooks: hooks.to_connect() for hooks in every}
    for hooks, changes in planned.items():
        path = changes[0].path
        if not dry_run:
            hooks.connect(changes)
            if not hooks.is_in_place:
                raise VaultError(f"{path} is not vaultbrain's; rename it, and try again")
        _show(hooks.client, changes, dry_run)
        if location.run_git(project.root, "check-ignore", "--", str(path)):
            warn(f"Git ignores {path}; add it with `git add --force`")
        if step := hooks.settings.LAST_STEP:
            warn(f"each person has one more step. {step}")
    if not dry_run:
        say("Commit this. Wherever `vaultbrain` is on the PATH, a clone's agents are then given")
        say("the project's rules and held to its checks. No vault is needed.")


def _installed() -> list[str]:
    """The clients that are on the PATH, or have run here, as inside an editor."""
    every = {client: module_of(client) for client in CLIENTS}
    return [name for name, it in every.items() if shutil.which(it.PROGRAM) or it.folder().is_dir()]


def _offer(project: Project | None, shared: bool, *, asks: bool) -> list[str]:
    found = _installed()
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


def _say_connected(connection: Connection, vault: str) -> None:
    client, project = connection.client, connection.project
    say(f"Connected {client} to {vault} for {_scope(project)}, from its next session.")
    if any(NOTE_TOOL in edit.what for edit in connection.edits):
        say(f"Its agent may call one tool unasked: {NOTE_TOOL}, which keeps a rule that you state.")
    else:
        say(f"It will ask before it first calls {NOTE_TOOL} in a project: allow that for good.")
    if step := connection.settings.LAST_STEP:
        say(f"One more step. {step}.")
    here = project or identify(".")
    if switch := switched_off(client, Path(here.root)):
        warn(f"no hook will run, because of {switch}")
    # A client runs two hooks that differ, so one left from an earlier release would act twice.
    other = Connection(client, None if project else here)
    if other.exists:
        warn(*other.drift())


def _show(client: str, changes: list[Change], dry_run: bool, **more: object) -> None:
    listed = [{"path": str(c.path), "action": c.action, "what": c.what} for c in changes]
    emit({"client": client, "changes": listed, **more})
    for change in [] if flags.as_json else changes:
        if dry_run and change.action != "unchanged":
            print(f"would be {change.action}: {change.path} ({change.what})\n{change.diff()}")
        else:
            print(f"{change.action:>9}  {change.path} ({change.what})")


def _scope(project: Project | None) -> str:
    return project.name if project else "all your projects"


project_app = typer.Typer(
    help="Show which project this folder is, and join its names.", no_args_is_help=True
)


@project_app.command("show")
def show_project() -> None:
    """Show this folder's project, and any other name that may hold its rules."""
    project = identify(".", afresh=True)
    with projects.KnownProjects(flags.vault) as known:
        others = projects.doubts(project, known)
        reader = known.reader(project.name)
    vault = reader.location.root if reader else location.vault_of(project.name)
    facts = {"name": project.name, "root": project.root, "vault": vault}
    emit(facts | {"stacks": project.stacks, "captures": project.captures, "may_also_be": others})
    facts |= {"stacks": ", ".join(project.stacks), "captures": "yes" if project.captures else "no"}
    say(*(f"{label:<10}{value or '-'}" for label, value in facts.items()))
    if project.name in project.checkout.names[1:]:
        today, command = project.checkout.names[0], projects.join_command(project.name)
        say(
            "It keeps this earlier name, which the vault knows. To give the same rules to a new "
            f"clone, which would be {today}, run: {command}"
        )
    warn(*(projects.doubt_line(project.name, other) for other in others))


@project_app.command("join")
def join_project(
    name: Annotated[str, typer.Argument(help="The name that the rules are kept under.")],
) -> None:
    """Say that this folder's project and NAME are one, so that they share all that was learned."""
    done = join_names(identify(".", afresh=True), name, flags.vault)
    emit({"name": name, "message": done})
    say(done)
