"""Time each client hook as a whole process, in units of `python -I -S -c pass`.

The vault holds 10,000 instincts, 30 rules and 20 uncurated events. Each figure is the median
of its ratios to a baseline that ran just before it. Exits with 1 if a hook is over its target.
"""

import argparse
import compileall
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import vaultbrain
from vaultbrain.clients.connect.settings import hook_command
from vaultbrain.records import clock, layout

PROJECT = "shop"
CAPTURE, READ = 3, 6
_ANSWERS = (b"Follow these", b"Proven for", b"Spot check", b"learned")


def build_vault(folder, instincts):
    vault = vaultbrain.Vault.init(folder)
    empirical = folder / layout.INSTINCTS / "main" / layout.EMPIRICAL
    empirical.mkdir(parents=True)
    draw = random.Random(1)
    words = ["".join(draw.choices("bcdfgklmnprtvz", k=7)) for _ in range(3000)]
    counts = {"successes": 60, "failures": 0}
    numbers = {"samples": 60, "last_used": clock.stamp(clock.current()), **counts}
    for index in range(instincts):
        phrase = " ".join(draw.sample(words, 2)) if index else "cargo build"
        fields = {"god": "main", "trigger": phrase, "ecc_agent": f"target-{index}"}
        fields |= {"source": "empirical", "scope": "project", "projects": [PROJECT], **numbers}
        fields |= {"learned": {PROJECT: {phrase: 9}}, "evidence": {PROJECT: counts}}
        header = "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
        (empirical / f"instinct-{index}.md").write_text(f"---\n{header}---\n")
    for word in words[:30]:
        command("rules", "add", f"Always run {word} first", "--project", PROJECT)
    command("heartbeat")
    for arguments in (["add", "-A"], ["commit", "--no-verify", "-qm", "Add instincts"]):
        subprocess.run(["git", *arguments], cwd=folder, check=True)
    assert vault.query("cargo build", "main", PROJECT).target == "target-0"
    return vault


def command(*arguments):
    subprocess.run(
        [sys.executable, "-m", "vaultbrain", *arguments], check=True, capture_output=True
    )


def one_turn():
    """Each hook of a turn with one dispatch: its name here, its target, and its payload."""
    given = {
        "description": "fix the token crate's build",
        "subagent_type": "target-0",
        "prompt": "x",
    }
    call = {"tool_name": "Agent", "tool_input": given, "tool_use_id": "call"}
    child = {"agent_id": "child", "agent_type": "target-0"}
    shell = {"tool_name": "Bash", "tool_response": {"stdout": "ok\n" * 2000}, **child}
    done = {"tool_response": {"status": "completed", "agentId": "child"}, **call}
    return [
        ("session start", READ, "SessionStart", {}),
        ("prompt", READ, "UserPromptSubmit", {"prompt": "Why does the cargo build fail here?"}),
        ("capture: dispatch begins", CAPTURE, "PreToolUse", call),
        ("sub-agent start", READ, "SubagentStart", child),
        ("capture: command", CAPTURE, "PostToolUse", {"tool_input": {"command": "ls"}, **shell}),
        (
            "capture: check",
            CAPTURE,
            "PostToolUse",
            {"tool_input": {"command": "cargo test"}, **shell},
        ),
        ("capture: sub-agent ends", CAPTURE, "SubagentStop", child),
        ("capture: dispatch ends", CAPTURE, "PostToolUse", done),
        ("turn ends", CAPTURE, "Stop", {}),
        (
            "prompt, with cue words",
            READ,
            "UserPromptSubmit",
            {"prompt": "Now use it in our cargo build"},
        ),
        ("prompt, teaching a rule", READ, "UserPromptSubmit", {"prompt": "Use pnpm, not npm."}),
    ]


def timed(arguments, given=b""):
    start = time.perf_counter()
    done = subprocess.run(arguments, input=given, capture_output=True, check=True)
    return time.perf_counter() - start, done.stdout


def measure(vault, rounds):
    ratios = defaultdict(list)
    spool = vault.path / layout.SPOOL
    for session in range(rounds + 1):
        spool.write_bytes(b"")
        for number in range(20):
            task = {"task_signature": f"cargo build of crate {number}", "outcome": "success"}
            vault.capture({"god": "main", "ecc_agent": "target-0", "project": PROJECT, **task})
        for name, target, hook, facts in one_turn():
            payload = {"hook_event_name": hook, "session_id": str(session), **facts}
            unit, _ = timed([sys.executable, "-I", "-S", "-c", "pass"])
            took, answer = timed(hook_command("claude-code"), json.dumps(payload).encode())
            assert target == CAPTURE or any(cue in answer for cue in _ANSWERS), (
                f"{name} said nothing"
            )
            if session:  # The first round fills the caches.
                ratios[name, target].append(took / unit)
        assert '"witness": "check"' in spool.read_text(), "the dispatch was not recorded"
    return {hook: statistics.median(values) for hook, values in ratios.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--instincts", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=30)
    options = parser.parse_args()
    compileall.compile_dir(Path(vaultbrain.__file__).parent, quiet=1)  # As an install does.
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "vault")
        os.environ |= {"XDG_STATE_HOME": scratch, "XDG_CONFIG_HOME": scratch}
        os.environ |= {"VAULTBRAIN_VAULT": str(folder), "VAULTBRAIN_PROJECT": PROJECT}
        os.environ |= {"VAULTBRAIN_IDLE": "off"}
        for role in ("AUTHOR", "COMMITTER"):
            os.environ |= {f"GIT_{role}_NAME": "Benchmark", f"GIT_{role}_EMAIL": "b@example.test"}
        with build_vault(folder, options.instincts) as vault:
            figures = measure(vault, options.rounds)
    for (name, target), ratio in figures.items():
        print(f"{name:28} {ratio:5.2f}  (target {target})")
    return int(any(ratio > target for (_, target), ratio in figures.items()))


if __name__ == "__main__":
    sys.exit(main())
