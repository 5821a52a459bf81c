"""`demo`: a made-up project and two simulated weeks, told through the real commands."""

import json
import os
import random
import shlex
import tempfile
from contextlib import chdir, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from vaultbrain.clients.hook import respond
from vaultbrain.commands.main import load
from vaultbrain.errors import VaultError
from vaultbrain.records import clock
from vaultbrain.session import CLAUDE_CODE
from vaultbrain.session.note_rule import Note, Noting
from vaultbrain.store.location import run_git
from vaultbrain.store.projects import identify
from vaultbrain.store.reader import Reader
from vaultbrain.vault import Vault

_DAYS, _DISPATCHES_A_DAY = 14, 24
_WORK = {
    "rust-fixer": ["cargo build fails in {}", "fix E0277 in {}", "borrow checker rejects {}"],
    "db-expert": ["write a migration for {}", "slow postgres query in {}", "add an index to {}"],
    "ui-stylist": ["css grid breaks on the {} page", "dark theme for {}", "align the {} button"],
}
_AREAS = ["checkout", "billing", "search", "the cart", "login", "orders", "refunds", "shipping"]
_PNPM = "Use pnpm, not npm"
_NEW_TASK = "cargo build fails after the tokio upgrade"
_CHECKS = """\
version: 1
instincts:
  - id: use-the-logger
    rule: Log with the logger, not console.log
    quote: Never use console.log
    check: {never_write: [console.log]}
    guard: true
"""


def demo(
    path: Annotated[str | None, typer.Argument(help="Default: a new temporary folder.")] = None,
) -> None:
    """Watch a project check its rules, and a new vault learn more. Nothing else is touched."""
    folder = os.path.abspath(path or tempfile.mkdtemp(prefix="vaultbrain-demo-"))
    if os.path.exists(folder) and (os.path.isfile(folder) or os.listdir(folder)):
        raise VaultError(f"{folder} is not empty; name a new folder")
    # Away from the user's own project, which the commands would otherwise ask about.
    with tempfile.TemporaryDirectory() as elsewhere, chdir(elsewhere):
        os.environ["XDG_STATE_HOME"] = os.environ["XDG_DATA_HOME"] = elsewhere
        os.environ.update(VAULTBRAIN_VAULT=folder, VAULTBRAIN_IDLE="off", VAULTBRAIN_CAPTURE="on")
        today = clock.current()
        _set_clock(today - timedelta(days=_DAYS))
        with Vault.init(folder) as vault:
            _check(Path("web").absolute())
            _rules(vault)
            _dispatches(vault, today)
            _short_circuit(vault, today)
        _say(f"Anyone can recompute every number in {folder}, and see where things stand.")
        _run("audit")
        _run("dashboard")


def _check(project: Path) -> None:
    (project / ".agents").mkdir(parents=True)
    with chdir(project):
        run_git(".", "init", "--quiet")
        _commit("AGENTS.md", "- Never use console.log\n")
        _commit("cart.ts", "console.log(cart)\n")
        _say("1. AGENTS.md bans console.log. Your agent turns that into a check, with no vault:")
        (project / ".agents" / "instincts.yaml").write_text(_CHECKS, "utf-8")
        print(_CHECKS, end="")
        _say("The project's own history shows how often the rule was broken.")
        _run("check", "--history", "300")
        _say("The commit hook refuses a new breach, and leaves the old one alone.")
        (project / "cart.ts").write_text("console.log(cart)\nconsole.log(total)\n", "utf-8")
        run_git(".", "add", "cart.ts")
        with suppress(SystemExit):
            _run("check", "--staged")


def _commit(path: str, text: str) -> None:
    Path(path).write_text(text, "utf-8")
    run_git(".", "add", "--force", path)
    author = ("-c", "user.name=demo", "-c", "user.email=demo@localhost")
    no_hooks = ("-c", f"core.hooksPath={os.devnull}")
    run_git(".", *author, *no_hooks, "commit", "--no-gpg-sign", "--message", f"Add {path}")


def _rules(vault: Vault) -> None:
    os.environ["VAULTBRAIN_PROJECT"] = "shop"
    _say("2. After `connect`, what you tell an agent becomes a rule. (This agent is scripted.)")
    prompt = "header's still off. also you shouldnt be writing in vendor/"
    print(f"you    > {prompt}")
    _hook("UserPromptSubmit", prompt=prompt)
    _note_rule(vault, "you shouldnt be writing in vendor/", "Do not write in vendor/")
    _say("Your words are the evidence. What you never typed is held back.")
    _note_rule(vault, "always push straight to main", "Push to main")
    _say("A rule can carry a check, and with --guard the agent is stopped.")
    _run("rules", "add", _PNPM, "--guard", "--project", "shop")
    print("agent  > npm install left-pad")
    _hook("PreToolUse", tool_name="Bash", tool_input={"command": "npm install left-pad"})
    _say("From then on, agents in that project are told.")
    _run("context", "--project", "shop")
    _say("3. Other projects are told only after an approval. In a team, that is a pull request.")
    _run("context", "--project", "blog")
    rule = next(rule for rule in vault.context("shop")["rules"] if rule["rule"] == _PNPM)
    _run("review", "propose", rule["id"], "--scope", "universal")
    _run("review", "approve", rule["id"])
    _run("context", "--project", "blog")


def _note_rule(vault: Vault, quote: str, rule: str) -> None:
    print(f'agent  > note_rule(quote="{quote}", rule="{rule}")')
    with Reader(vault.path) as reader:
        Noting(reader, identify("."), Note(quote, rule, stated=True)).reply()
    _hook("Stop")


def _hook(name: str, **facts: Any) -> None:
    payload = {"hook_event_name": name, "session_id": "demo", "cwd": os.getcwd(), **facts}
    answer = respond(CLAUDE_CODE, json.dumps(payload).encode())
    for line in answer.get("systemMessage", "").splitlines():
        print(f"notice > {line}")


def _dispatches(vault: Vault, today: datetime) -> None:
    _say(f"Hooks also record who did each task, and how it went. {_DAYS} simulated days:")
    chance = random.Random(1)
    for day in range(_DAYS):
        skipped = 0
        for slot in range(_DISPATCHES_A_DAY):
            _set_clock(today - timedelta(days=_DAYS - 1 - day, minutes=5 * (40 - slot)))
            target = chance.choice(sorted(_WORK))
            task = chance.choice(_WORK[target]).format(chance.choice(_AREAS))
            event = _dispatch(vault, task, target, worked=chance.random() < 0.985)
            skipped += event["short_circuited"]
        vault.heartbeat()
        bar = "#" * skipped
        print(f"  day {day + 1:2}: {skipped:2} of {_DISPATCHES_A_DAY} short-circuited {bar}")
    _say("Each night's heartbeat made a commit per stage.")
    print("$ git log --oneline -5")
    print(run_git(str(vault.path), "log", "--oneline", "--no-show-signature", "-5"), end="")
    _run("list")


def _short_circuit(vault: Vault, now: datetime) -> None:
    _set_clock(now)
    while vault.query(_NEW_TASK, "planner", "shop").decision == "verify":
        _set_clock(now := now - timedelta(minutes=1))  # Keep the one-in-ten check out of the story.
    _say("A task that nobody has seen before now skips deliberation.")
    asking = ("query", _NEW_TASK, "--agent", "planner", "--project", "shop")
    _run(*asking)
    _say("One failure stops that at once, with no heartbeat in between.")
    _dispatch(vault, _NEW_TASK, "rust-fixer", worked=False)
    _run(*asking)
    _run("heartbeat")


def _dispatch(vault: Vault, task: str, right_target: str, *, worked: bool) -> dict[str, Any]:
    answer = vault.query(task, "planner", "shop")
    skipped = answer.decision == "short_circuit"
    target = answer.target if skipped else right_target
    event = {
        "god": "planner",
        "project": "shop",
        "task_signature": task,
        "ecc_agent": target,
        "instinct_id": answer.instinct_id,
        "short_circuited": skipped,
        "verification": answer.decision == "verify",
        "outcome": "success" if worked and target == right_target else "failure",
        "witness": "check",
    }
    vault.capture(event)
    return event


def _set_clock(now: datetime) -> None:
    os.environ["VAULTBRAIN_NOW"] = clock.stamp(now.replace(microsecond=0))


def _say(text: str) -> None:
    typer.secho(f"\n# {text}", bold=True)


def _run(name: str, *arguments: str) -> None:
    print(f"$ vaultbrain {shlex.join([name, *arguments])}", flush=True)
    if load(name).main(list(arguments), f"vaultbrain {name}", standalone_mode=False):
        raise VaultError(f"the demo stopped at `{name}`")
