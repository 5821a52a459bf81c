"""The entry point: the table of commands, each loaded when called, and the one error boundary."""

import importlib
import io
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from vaultbrain.commands import flags
from vaultbrain.errors import VaultError
from vaultbrain.version import __version__

# Under each heading of `--help`, each command: its `module:name` in this package, and its line.
GROUPS = {
    "Start here": {
        "check": ("check:check", "Check changes, or history, against the project's rules."),
        "connect": ("connect:connect", "Guard an agent as it works, and keep what you tell it."),
        "rules": ("rules:app", "Add, review and promote rules."),
        "review": ("review:app", "Offer rules in a pull request, and decide on them."),
        "demo": ("demo:demo", "Watch all of it at work, in a scratch folder."),
    },
    "With a team": {
        "init": ("init:init", "Make a vault, or adopt an Olympus vault in place."),
        "join": ("init:join", "Clone a team's vault and start using it."),
        "sync": ("heartbeat:sync", "Send this clone's events, and fetch the team's."),
        "heartbeat": ("heartbeat:heartbeat", "Turn new events into records, a commit per stage."),
        "audit": ("audit:audit", "Recompute every number, over the whole history."),
    },
    "See": {
        "context": ("query:context", "Print the rules and seeds that an agent is given."),
        "list": ("list_show:list_records", "List rules and instincts."),
        "show": ("list_show:show", "Show one record."),
        "why": ("list_show:why", "Tell a record's story: events, commits, approver."),
        "stats": ("stats:stats", "Show how rules are kept, and how dispatches go."),
        "dashboard": ("stats:dashboard", "Write or serve the dashboard."),
        "doctor": ("status:doctor", "Find out why something does not work."),
    },
    "Bring in and take out": {
        "learn": ("learn:learn", "Find rules in the sessions that your clients have stored."),
        "import": ("import_export:import_files", "Bring in AGENTS.md and other tools' rule files."),
        "export": ("import_export:export", "Write rules in other tools' formats."),
    },
    "Upkeep": {
        "disconnect": ("connect:disconnect", "Undo connect."),
        "project": ("connect:project_app", "Show or join this project's names."),
        "restore": ("withdraw:restore", "Bring an instinct or a rule back from the archive."),
        "forget": ("withdraw:forget", "Erase an event's or a rule's text."),
        "retract": ("withdraw:retract", "Withdraw a contributor's events since a date."),
        "compact": ("heartbeat:heartbeat", "Run a heartbeat that also merges twins."),
    },
    "Dispatches and experience": {
        "query": ("query:query", "Ask who should do a task."),
        "capture": ("query:capture", "Record events, given as JSON lines on standard input."),
        "experience": ("experience:app", "Certify what provably worked."),
    },
    "Run by hooks and clients": {
        "check-instincts": ("audit:check_instincts", "Check a project's .agents/instincts.yaml."),
        "validate": ("audit:validate", "Check hand edits."),
        "hook": ("connect:run_hook", "What a project's shared hooks run."),
        "mcp": ("query:mcp", "Serve the vault to agents over MCP."),
    },
}
COMMANDS = {name: entry for group in GROUPS.values() for name, entry in group.items()}
_OPTIONS_NOT_TAKEN = {
    "demo": ("--vault", "--json"),
    "hook": ("--vault", "--json"),
    "check-instincts": ("--vault",),
    "mcp": ("--json",),
}

# Each client sets one of these, or CLAUDECODE, in its agent's shell.
SET_BY_CLIENTS = ("CODEX_THREAD_ID", "COPILOT_AGENT_SESSION_ID", "GEMINI_CLI", "OPENCODE")
_UNWATCHED = ("hook", "mcp", "check", "validate", "context")  # These must start quickly.


def load(name: str) -> Any:
    """Import one command, or one group of them, and return it as Typer runs it."""
    module, attribute = COMMANDS[name][0].split(":")
    found = getattr(importlib.import_module(f"vaultbrain.commands.{module}"), attribute)
    parent = typer.Typer(rich_markup_mode=None)  # Rich would triple the time that `--help` takes.
    if isinstance(found, typer.Typer):
        parent.add_typer(found, name=name)
    else:
        parent.command(name)(found)
    parent.command("shared")(_shared_options)  # Typer builds options only from a signature.
    built = typer.main.get_group(parent).commands
    _add_options(built[name], built["shared"].params)
    return built[name]


def _keep(option: typer.CallbackParam, value: object) -> None:
    if value:
        setattr(flags, str(option.name), value)


_flag = partial(typer.Option, callback=_keep, expose_value=False)


def _shared_options(
    vault: Annotated[
        str | None, _flag(metavar="PATH", help="Default: the enclosing or connected vault.")
    ] = None,
    as_json: Annotated[bool, _flag("--json", help="Print JSON.")] = False,
) -> None:
    """Never run: it declares the options that commands find in `flags`."""


def _add_options(command: Any, options: list[Any]) -> None:
    subcommands = getattr(command, "commands", {}).values()
    for each in subcommands:
        _add_options(each, options)
    if not subcommands or command.invoke_without_command:
        left_out = _OPTIONS_NOT_TAKEN.get(command.name, ())
        command.params += [option for option in options if option.opts[0] not in left_out]


class _LazyGroup(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        return load(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for heading, group in GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), line) for name, (_, line) in group.items()])

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        # Typer suggests the nearest name from these.
        self.commands = {name: TyperCommand(name) for name in COMMANDS}
        return super().resolve_command(ctx, args)


app = typer.Typer(
    cls=_LazyGroup,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def options(
    ctx: typer.Context,
    vault: Annotated[str | None, typer.Option(metavar="PATH", help="The vault to use.")] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="With no command: the status as JSON.")
    ] = False,
) -> None:
    """Keep what coding agents learn in a Git repository, and review it like code.

    With no command, show how things stand in this project, and the next step.
    """
    if version:
        print(f"vaultbrain {__version__}")
        raise typer.Exit
    ctx.call_on_close(partial(_put_back, dict(os.environ)))
    if vault:
        os.environ["VAULTBRAIN_VAULT"] = os.path.abspath(os.path.expanduser(vault))
    if ctx.invoked_subcommand is None:
        from vaultbrain.commands import status

        flags.vault, flags.as_json = vault, as_json
        status.show()
    elif as_json:
        raise typer.BadParameter("--json goes after the command")


def _put_back(environment: dict[str, str]) -> None:
    """Leave nothing of this command, such as its `--vault`, for the next in the same process."""
    flags.vault, flags.as_json = None, False
    os.environ.clear()
    os.environ.update(environment)


def _watch(arguments: list[str]) -> AbstractContextManager[None]:
    # Claude Code gives its commands no terminal, and may set this in an editor's terminal too.
    is_claudes = os.environ.get("CLAUDECODE") and not sys.stdout.isatty()
    is_agents = is_claudes or any(map(os.environ.get, SET_BY_CLIENTS))
    if not is_agents or "".join(arguments[:1]) in _UNWATCHED or "--help" in arguments:
        return nullcontext()
    from vaultbrain.commands.agent_shell import watching

    return watching(arguments)


def main(arguments: list[str] | None = None) -> None:
    """Exit 0: fine. 1: a check failed or input was refused. 2: wrong usage."""
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        with _watch(arguments):
            if arguments == ["check", "--staged"]:
                # It runs at every commit, and Typer's reading of options would double its time.
                from vaultbrain.commands.check import check

                check(staged=True)
            else:
                app(arguments, prog_name="vaultbrain")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # As in `vaultbrain list | head`. Python would flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except VaultError as error:
        sys.exit(f"vaultbrain: {error}")
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        sys.exit(f"vaultbrain: {error.strerror or error}{place}")
