"""`init` and `join`: make a vault or clone a team's, and offer to carry solo rules into it."""

import os
from dataclasses import asdict
from typing import Annotated

import typer

from vaultbrain.commands import flags
from vaultbrain.commands.output import can_ask, emit, print_table, progress, say, warn
from vaultbrain.curation import join as joining
from vaultbrain.curation.init import create
from vaultbrain.records import clock
from vaultbrain.records.text import count
from vaultbrain.store.reader import Reader
from vaultbrain.store.repo import Repo

CarryOption = Annotated[
    bool | None,
    typer.Option(
        "--carry/--no-carry",
        help="Copy your solo rules for the team's projects into its vault. Default: ask.",
    ),
]


def init(
    path: Annotated[str | None, typer.Argument(help="Default: --vault, else this folder.")] = None,
    team: Annotated[bool, typer.Option("--team", help="A workflow curates; members sync.")] = False,
    projects: Annotated[
        list[str] | None,
        typer.Option(
            "--project", help="A project that the team vault takes events from; repeatable."
        ),
    ] = None,
    source: Annotated[
        str,
        typer.Option(
            "--install-source",
            help="What the workflows install, as git+URL@COMMIT or a wheel's path. "
            "Default: this copy's origin.",
        ),
    ] = "",
    carry: CarryOption = None,
) -> None:
    """Make a vault, or adopt an Olympus vault in place. In an existing vault, mend its hook."""
    with progress("making the vault"):
        folder = _folder(path, ".")
        created = create(folder, clock.current(), team=team, projects=projects or (), source=source)
    warn(*created.warnings)
    if not created.new:
        say(f"{created.path} is a vault already.")
        if created.install_source:
            say(f"Its workflows now install {created.install_source}. Run `git push`.")
    elif created.adopted:
        say(f"Adopted {count(created.adopted, 'instinct')} in {created.path}.")
        say("Next: `vaultbrain heartbeat` takes in its feed.")
    else:
        say(f"Made a {'team' if team else 'solo'} vault in {created.path}.")
    with Reader(created.path) as reader:
        if reader.policy.mode == "team" and (team or carry) and (routed := joining.route(reader)):
            say(f"On this machine, these projects now use it: {', '.join(routed)}.")
        emit(asdict(created) | _offer_to_carry(reader, carry))
        if created.new and team:
            with Repo(reader.location) as repo:
                _tell_team_steps(repo)
        elif created.new:
            say(f"In a project, run: vaultbrain connect claude-code --vault {created.path}")


def _folder(path: str | None, default: str) -> str:
    return os.path.expanduser(path or flags.vault or os.environ.get("VAULTBRAIN_VAULT") or default)


def _tell_team_steps(repo: Repo) -> None:
    url, branch = repo.attempt("remote", "get-url", repo.remote() or "origin"), repo.branch()
    add_remote = "" if url else "git remote add origin URL && "
    say(
        "1. In vaultbrain.yaml, list the team's projects and, under `approvers`, the accounts "
        "whose merge counts as approval. Commit it.",
        f"2. Push to a new private repository: {add_remote}git push -u origin {branch} "
        "(on GitHub, a token needs the `workflow` scope for that)",
        '3. On GitHub, turn on "Allow GitHub Actions to create and approve pull requests" under '
        "Settings > Actions > General. On Gitea, turn on Actions, give it a runner, and add "
        "the secret VAULTBRAIN_TOKEN: a collaborator's token with write:repository and "
        "write:issue, since a job's own cannot open pull requests. On any other host there are no "
        "pull requests: set `local_approval: true`, schedule `vaultbrain heartbeat --push`, and "
        "approve with `vaultbrain review approve`.",
        f"4. Only if {branch} is protected: add the secret VAULTBRAIN_DEPLOY_KEY or "
        "VAULTBRAIN_TOKEN, and let it push there. Any member can read a repository's secrets, so "
        f"on GitHub put it in the environment `vaultbrain`, limited to {branch}: see docs/team.md.",
        f"5. Each teammate runs: vaultbrain join {url or 'URL'}",
    )


def join(
    url: Annotated[str, typer.Argument(help="The team vault's Git URL.")],
    path: Annotated[
        str | None, typer.Argument(help="Default: --vault, else your data folder.")
    ] = None,
    carry: CarryOption = None,
) -> None:
    """Clone a team's vault, install its hook, and route the projects that it lists to it."""
    with progress("cloning"):
        created = joining.join(url, _folder(path, joining.default_path(url)), clock.current())
    warn(*created.warnings)
    with Reader(created.path) as reader:
        projects = joining.route(reader)
        say(f"Joined; the vault is in {created.path}.")
        say(f"It takes events from: {', '.join(projects) or 'no project yet'}.")
        carried = _offer_to_carry(reader, carry)
        waiting = joining.written_elsewhere(reader)
    joined = {"path": created.path, "projects": projects, "warnings": created.warnings}
    emit(joined | carried | {"written_elsewhere": [rule["id"] for rule in waiting]})
    if waiting:
        say(
            f"Under your name, {count(len(waiting), 'rule')} from another clone "
            "had not been approved yet. Your agents here get one once it is approved, or once "
            "you stand by it: vaultbrain rules review --keep ID"
        )
        print_table(("id", "rule"), [(rule["id"], rule["rule"]) for rule in waiting])
    say("Next, in such a project: vaultbrain connect")


def _offer_to_carry(reader: Reader, carry: bool | None) -> dict[str, list[str]]:
    """Return the ids of the solo rules that were `carried`, and of those `left_behind`."""
    left = solo = joining.left_behind(reader)
    if solo and carry is not False:
        say("Your solo vault has rules for the team's projects:")
        rows = [
            (each.project, "stays personal" if each.personal else "to the team", each.rule["rule"])
            for each in solo
        ]
        print_table(("project", "if carried", "rule"), rows)
        if carry or (can_ask() and typer.confirm("Carry them over?", default=True)):
            warn(*joining.carry(reader, solo))
            left = joining.left_behind(reader)
    left_ids = [each.rule["id"] for each in left]
    carried = [each.rule["id"] for each in solo if each.rule["id"] not in left_ids]
    if carried:
        say(
            f"Carried over {count(len(carried), 'rule')}. Your agents have them now; those that "
            "are not personal go to the team for review at the next `vaultbrain sync`."
        )
    if left:
        tell = warn if flags.as_json else say
        tell(*joining.reminders(reader.location.root))
    return {"carried": carried, "left_behind": left_ids}
