"""Large vaults, grown through the real spool and heartbeat."""

import itertools
import json
import random
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from vaultbrain import Vault

START = datetime(2026, 1, 1, tzinfo=UTC)
AGENTS, TARGETS = 10, 50
_SECONDS_APART = 10
_SYLLABLES = [c + v for c in "bdfgklmnprtvz" for v in "aiou"]
_WORDS = ["".join(parts) + "x" for parts in itertools.product(_SYLLABLES, repeat=3)][::7]
_VERBS = ["fix", "add", "review", "test", "refactor", "document", "deploy", "debug"]


def git(folder: Path, *arguments: str) -> str:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.test"]
    command = ["git", *identity, "-c", "gc.autoDetach=false", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def instinct(number: int) -> tuple[str, str, str]:
    """Return an agent, a target and a trigger, whose first word 1 in 8 of all triggers share."""
    group = number // AGENTS
    trigger = f"{_VERBS[group % len(_VERBS)]} {_WORDS[number]}"
    return f"agent{number % AGENTS}", f"target{group % TARGETS}", trigger


def seeded(folder: Path, instincts: int) -> Vault:
    vault = Vault.init(folder)
    for number in range(instincts):
        agent, target, trigger = instinct(number)
        file = folder / f"05_Auto_Learning/instincts/{agent}/empirical/i{number}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"---\ntrigger: {trigger}\necc_agent: {target}\nprojects: [shop]\n---\n")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "--no-verify", "-m", "Write instincts")
    return vault


def moment(number: int) -> datetime:
    return START + timedelta(seconds=_SECONDS_APART * number)


def dispatches(first: int, count: int, instincts: int) -> Iterator[dict[str, object]]:
    """A few kinds of task are common and most are rare, as in real work."""
    chance = random.Random(first)
    for number in range(first, first + count):
        agent, target, trigger = instinct(int(instincts * chance.random() ** 3))
        yield {
            "ts": moment(number).isoformat(),
            "god": agent,
            "ecc_agent": target,
            "task_signature": f"{trigger} in the {' '.join(chance.sample(_WORDS[-300:], 3))}",
            "outcome": "success" if chance.random() < 0.98 else "failure",
            "project": "shop",
            "stack": "rust",
            "duration_ms": chance.randrange(1000, 90_000),
            "tokens_used": {"input": chance.randrange(9000), "output": chance.randrange(3000)},
        }


def spool(folder: Path, first: int, count: int, instincts: int) -> datetime:
    """Append events as another program would; return a time just after the last."""
    with (folder / "06_Activity_Feed/live.jsonl").open("a") as feed:
        feed.writelines(json.dumps(event) + "\n" for event in dispatches(first, count, instincts))
    return moment(first + count)
