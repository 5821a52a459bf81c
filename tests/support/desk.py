"""A developer's machine: a home folder, a project, and hooks that run as real processes."""

import itertools
import json
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support import vaults
from vaultbrain import Vault
from vaultbrain.clients.settings import shell_line
from vaultbrain.store.location import config_dir, default_vault_path, state_dir
from vaultbrain.store.projects import connected_vault

PROJECT = "github.com/acme/shop"
PROVEN_TASK = "cargo build fails"


class Desk:
    def __init__(self, folder):
        self.home, self.project = folder / "hôme dir", folder / "my shop"
        self.home.mkdir()
        self.project.mkdir()
        (self.home / ".gitconfig").write_text(vaults.GIT_CONFIG)
        self.git("init")
        self.git("remote", "add", "origin", "git@github.com:acme/shop.git")
        (self.project / "Makefile").write_text("test:\n\ttrue\nlint:\n\tfalse\n")

    @property
    def vault(self):
        return Path(connected_vault(self.project))

    def git(self, *arguments):
        return vaults.git(self.project, *arguments)

    def run(self, *arguments, code=0):
        done = vaults.cli(*arguments, cwd=self.project)
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr if code != 0 else done.stdout

    def send(self, client, data):
        """Run a hook as its client would, and return its answer."""
        done = subprocess.run(
            shell_line(client).removesuffix(" ; exit 0"),
            shell=True,
            cwd=self.project,
            input=data if isinstance(data, bytes) else json.dumps(data).encode(),
            capture_output=True,
        )
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads((done.stdout or b"{}").splitlines()[-1])

    def spooled(self, action="dispatch"):
        spool = self.vault / "06_Activity_Feed" / "live.jsonl"
        lines = spool.read_text().splitlines() if spool.exists() else []
        events = (json.loads(line) for line in dict.fromkeys(lines))
        return [event for event in events if event.get("action", "dispatch") == action]

    def verdicts(self):
        """Each dispatch's task, outcome and witness. One that is recorded twice shows twice."""
        events = {event["id"]: event for event in self.spooled() if "id" in event}.values()
        return sorted((e["task_signature"], e["outcome"], e.get("witness")) for e in events)

    def set_policy(self, **settings):
        vaults.set_policy(Vault.open(self.vault), **settings)

    def prove_instinct(self, verify_one_in=10**6):
        """Give the vault enough successes for PROVEN_TASK to short-circuit to alpha."""
        self.set_policy(verify_one_in=verify_one_in)
        start = datetime.now(UTC) - timedelta(days=1)
        tasks = [(PROVEN_TASK, "alpha"), ("write release notes", "writer")] * 45
        with Vault.open(self.vault) as vault:
            for minute, (task, target) in enumerate(tasks):
                event = {"god": "main", "task_signature": task, "ecc_agent": target}
                when = (start + timedelta(minutes=minute)).isoformat()
                vault.capture(event | {"outcome": "success", "project": PROJECT, "ts": when})
            vault.heartbeat()

    def files(self):
        """Everything that the user has, apart from what vaultbrain keeps for itself."""
        own = [*map(Path, (config_dir(), state_dir(), default_vault_path()))]
        found = {}
        for path in (*self.home.rglob("*"), *self.project.rglob("*")):
            if not any(path.is_relative_to(top) or top.is_relative_to(path) for top in own):
                found[path] = (path.is_file() and path.read_bytes(), path.stat().st_mode)
        return found


class ClaudeSession:
    """Sends the payloads that Claude Code sends."""

    def __init__(self, desk, name="one"):
        self.desk, self.name, self.numbers = desk, name, itertools.count()

    def hook(self, name, **facts):
        basics = {"hook_event_name": name, "session_id": self.name, "cwd": str(self.desk.project)}
        return self.desk.send("claude-code", basics | facts)

    def prompt(self, text):
        return self.hook("UserPromptSubmit", prompt=text)

    def shell(self, command, code, output="", **who):
        """A command has ended."""
        facts = {"tool_name": "Bash", "tool_input": {"command": command}, **who}
        if code:
            return self.hook("PostToolUseFailure", error=f"Exit code {code}\n{output}", **facts)
        return self.hook("PostToolUse", tool_response={"stdout": output}, **facts)

    def before(self, tool, **given):
        return self.hook("PreToolUse", tool_name=tool, tool_input=given)

    def after(self, tool, **given):
        return self.hook("PostToolUse", tool_name=tool, tool_input=given, tool_response={})

    def stop(self, again=False):
        return self.hook("Stop", stop_hook_active=again)

    def begin(self, task, target="alpha"):
        number = next(self.numbers)
        given = {"description": task, "subagent_type": target, "prompt": "the whole prompt"}
        call = {"tool_name": "Agent", "tool_input": given, "tool_use_id": f"call{number}"}
        self.hook("PreToolUse", **call)
        return call, {"agent_id": f"child{number}", "agent_type": target}

    def finish(self, call, child):
        self.hook("SubagentStop", **child)
        response = {"status": "completed", "agentId": child["agent_id"]}
        self.hook("PostToolUse", tool_response=response, **call)

    def dispatch(self, task, target="alpha", commands=(("pytest", 0),)):
        call, child = self.begin(task, target)
        for command, code in commands:
            self.shell(command, code, **child)
        self.finish(call, child)


def denial(answer):
    return answer.get("hookSpecificOutput", {}).get("permissionDecisionReason", "")


def told_model(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")
