"""Private copies of the agent clients, each run with a home of its own and a scripted model."""

import functools
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import scripted_model

TOOLS = Path(__file__).parents[2] / ".tools" / "clients"
TARGETS = ["alpha", "beta"]
LOOPBACK_ONLY = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@functools.cache
def isolation():
    """The prefix that leaves a command only loopback, where this machine allows that."""
    if not shutil.which("unshare"):
        return []
    allowed = subprocess.run([*LOOPBACK_ONLY, "true"], capture_output=True).returncode == 0
    return LOOPBACK_ONLY if allowed else []


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def step(tool, **given):
    return [{"tool": tool, "input": given}]


class Run:
    """What a client printed, and what its model was sent."""

    def __init__(self, output, requests):
        self.output, self.requests = output, requests

    def sent_to(self, script):
        mine = [item for item in self.requests if scripted_model.script_name(item) == script]
        assert mine, f"the model was never asked to run {script}:\n{self.output}"
        return json.dumps(mine, ensure_ascii=False)


class Client:
    curates = False
    allows_mcp = True  # Whether the run allows our MCP tools itself, whatever the settings say.

    def __init__(self, home, project):
        self.home, self.project, self.variables = home, project, {}
        found = sorted((TOOLS / self.folder / "node_modules").glob(self.binary), key=str)
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("run .ci/install-clients")
        self.program = str(min(found, key=lambda path: len(str(path))))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.configure()

    def run(self, prompt, **scripts):
        return self._run(self.arguments(prompt), scripts)

    def resume(self, prompt, **scripts):
        """Go on with the last session. A newly named script starts at its first step."""
        return self._run(self.resuming(prompt), scripts)

    def resuming(self, prompt):
        return [*self.arguments(prompt), "--continue"]

    def run_command(self, name, text):
        return self.run(f"/{name} {text}")

    def absolute(self, path):
        return str(self.project / path)

    def _run(self, arguments, scripts):
        path = os.pathsep.join(
            [str(self.home / "bin"), str(Path(shutil.which("git")).parent), os.defpath]
        )
        basics = {"HOME": str(self.home), "PATH": path, "PWD": str(self.project), "LANG": "C.UTF-8"}
        basics["VAULTBRAIN_IDLE"] = "on" if self.curates else "off"
        basics |= self.variables
        plan = {"port": self.port, "scripts": scripts, "environment": basics | self.environment()}
        plan_file = self.home.parent / "plan.json"
        write(plan_file, json.dumps(plan | {"command": [self.program, *arguments]}))
        command = [*isolation(), sys.executable, scripted_model.__file__, str(plan_file)]
        done = subprocess.run(command, cwd=self.project, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        requests = json.loads(plan_file.with_name("requests.json").read_text())
        return Run(done.stdout + done.stderr, requests)


class ClaudeCode(Client):
    name = folder = "claude-code"
    binary = "@anthropic-ai/claude-code-*/claude"

    def configure(self):
        for target in TARGETS:
            header = f"---\nname: {target}\ndescription: A helper\n---\nHelp.\n"
            write(self.home / ".claude" / "agents" / f"{target}.md", header)

    def environment(self):
        off = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY"]
        off += ["DISABLE_AUTOUPDATER", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"]
        model = {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": "dummy"}
        own = {"CLAUDE_CODE_MAX_RETRIES": "0", "TMPDIR": str(self.home.parent)}
        return dict.fromkeys(off, "1") | model | own

    def arguments(self, prompt):
        output = ["--output-format", "stream-json", "--verbose"]
        allowed = "Bash,Agent,Write,Edit" + (",mcp__vaultbrain" if self.allows_mcp else "")
        return ["-p", prompt, *output, "--permission-mode", "default", "--allowedTools", allowed]

    def read(self, path):
        return step("Read", file_path=self.absolute(path))

    def write(self, path, text):
        return step("Write", file_path=self.absolute(path), content=text)

    def edit(self, path, old, new):
        """Replace whole lines. Claude Code wants the file to have been read first."""
        return step("Edit", file_path=self.absolute(path), old_string=old, new_string=new)

    def shell(self, command):
        return [{"tool": "Bash", "input": {"command": command, "description": "run"}}]

    def mcp(self, tool, **given):
        return [{"tool": f"mcp__vaultbrain__{tool}", "input": given}]

    def dispatch(self, target, task, script, background=False):
        call = {"subagent_type": target, "description": task, "prompt": f"do @@{script}"}
        return [{"tool": "Agent", "input": call | {"run_in_background": background}}]


class OpenCode1(Client):
    name, folder = "opencode", "opencode-1"
    binary = "opencode-*/bin/opencode"
    path_key = "filePath"

    def settings(self):
        options = {"baseURL": f"{self.url}/v1", "apiKey": "dummy"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
        helper = {"mode": "subagent", "description": "A helper", "permission": {"task": "allow"}}
        return {
            "provider": {"mock": provider},
            "enabled_providers": ["mock"],
            "model": "mock/m",
            "autoupdate": False,
            "share": "disabled",
            "subagent_depth": 2,
            "agent": dict.fromkeys(TARGETS, helper),
        }

    def configure(self):
        write(self.home / ".config" / "opencode" / "opencode.json", json.dumps(self.settings()))

    def environment(self):
        off = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "FREE_MODELS"]
        own = {"npm_config_offline": "true", "OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS": "1"}
        return {f"OPENCODE_DISABLE_{what}": "1" for what in off} | own

    def arguments(self, prompt):
        return ["run", "--format", "json", prompt]

    def refuse_with(self, message):
        plugin = Path(__file__).with_name("opencode_person.js").read_text()
        plugin = plugin.replace("MESSAGE", json.dumps(message))
        write(self.project / ".opencode/plugins/person.js", plugin)

    def run_command(self, name, text):
        return self._run([*self.arguments(text), "--command", name], {})

    def read(self, path):
        return step("read", **{self.path_key: str(path)})

    def write(self, path, text):
        return step("write", **{self.path_key: str(path)}, content=text)

    def edit(self, path, old, new):
        return step("edit", **{self.path_key: str(path)}, oldString=old, newString=new)

    def mcp(self, tool, **given):
        return [{"tool": f"vaultbrain_{tool}", "input": given}]

    def shell(self, command):
        return [{"tool": "bash", "input": {"command": command, "description": "run"}}]

    def dispatch(self, target, task, script, background=False):
        call = {"subagent_type": target, "description": task, "prompt": f"do @@{script}"}
        return [{"tool": "task", "input": call | {"background": background}}]


class OpenCode2(OpenCode1):
    folder = "opencode-2"
    binary = "@opencode/cli-*/bin/opencode"
    path_key = "path"

    def settings(self):
        return super().settings() | {"plugins": ["-opencode.provider.*"]}

    def arguments(self, prompt):
        return ["run", "--standalone", "--format", "json", prompt]

    def run_command(self, name, text):
        """`run` takes no command in this version, so one is queued through the server's API."""
        session = re.search(r"ses_\w+", self.run("hello").output)[0]
        body = json.dumps({"name": name, "text": text})
        call = ["session.command", "--param", f"sessionID={session}", "--data", body]
        self._run(["api", "--standalone", *call], {})
        return self._run([*self.arguments("go on"), "--session", session], {})

    def mcp(self, tool, **given):
        code = f"return await tools.vaultbrain.{tool}({json.dumps(given)})"
        return [{"tool": "execute", "input": {"code": code}}]

    def shell(self, command):
        return [{"tool": "shell", "input": {"command": command}}]

    def dispatch(self, target, task, script, background=False):
        call = {"agent": target, "description": task, "prompt": f"do @@{script}"}
        return [{"tool": "subagent", "input": call | {"background": background}}]


class Codex(Client):
    """With the dispatch protocol that real models get."""

    name = folder = "codex"
    binary = "@openai/codex-*/vendor/*/bin/codex"
    features = "multi_agent_v2 = true\n"
    limits = ""

    def configure(self):
        off = ["plugins", "apps", "remote_plugin", "api_key_model_discovery"]
        off += ["model_catalog_lookup", "daemon_auto_start", "daemon_updates"]
        write(
            self.home / ".codex" / "config.toml",
            'model = "mock"\nmodel_provider = "mock"\ncheck_for_update_on_startup = false\n'
            f'[model_providers.mock]\nname = "mock"\nbase_url = "{self.url}/v1"\n'
            'wire_api = "responses"\nrequest_max_retries = 0\nstream_max_retries = 0\n'
            "[analytics]\nenabled = false\n[feedback]\nenabled = false\n"
            '[otel]\nmetrics_exporter = "none"\n'
            f"{self.limits}[features]\n{self.features}"
            + "".join(f"{name} = false\n" for name in off),
        )
        for target in TARGETS:
            role = f'name = "{target}"\ndescription = "A helper"\ndeveloper_instructions = "Help."'
            write(self.home / ".codex" / "agents" / f"{target}.toml", role)

    def environment(self):
        return {}

    def arguments(self, prompt):
        return [
            "exec",
            "--json",
            "-s",
            "workspace-write",
            "--dangerously-bypass-hook-trust",
            prompt,
        ]

    def resuming(self, prompt):
        return [*self.arguments(prompt)[:-1], "resume", "--last", prompt]

    def run_command(self, name, text):
        return self.run(f"${name} {text}")

    def read(self, path):
        """Codex has no tool for this."""
        return self.shell(f"cat {path}")

    def write(self, path, text):
        return self.patch(f"*** Add File: {path}", *(f"+{line}" for line in text.splitlines()))

    def edit(self, path, old, new):
        gone, added = [f"-{x}" for x in old.splitlines()], [f"+{x}" for x in new.splitlines()]
        return self.patch(f"*** Update File: {path}", "@@", *gone, *added)

    def patch(self, *lines):
        patch = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
        return self.shell(f"apply_patch <<'EOF'\n{patch}\nEOF")

    def mcp(self, tool, **given):
        return [{"tool": tool, "namespace": "mcp__vaultbrain", "input": given}]

    def shell(self, command):
        return [
            {
                "tool": "exec_command",
                "input": {"cmd": command, "login": False, "yield_time_ms": 30_000},
            }
        ]

    def dispatch(self, target, task, script, background=False):
        call = {"agent_type": target, "task_name": task.replace(" ", "_"), "fork_turns": "none"}
        steps = [{"tool": "spawn_agent", "input": call | {"message": f"do @@{script}"}}]
        if not background and target in TARGETS:
            steps.append({"tool": "wait_agent", "input": {"timeout_ms": 60_000}})
        return [each | {"namespace": "collaboration"} for each in steps]


class CodexOldProtocol(Codex):
    """With the dispatch protocol that a model unknown to Codex gets."""

    features = ""
    limits = "[agents]\nmax_depth = 2\n"

    def dispatch(self, target, task, script, background=False):
        call = {"agent_type": target, "message": f"{task}\ndo @@{script}"}
        steps = [{"tool": "spawn_agent", "input": call}]
        if not background and target in TARGETS:
            steps.append({"tool": "wait_agent", "input": {"targets": ["LAST_AGENT"]}})
        return [each | {"namespace": "multi_agent_v1"} for each in steps]


class Copilot(Client):
    name = folder = "copilot"
    binary = "@github/copilot-*/copilot"

    def configure(self):
        trust = {"trustedFolders": [str(self.project)]}
        write(self.home / ".copilot" / "config.json", json.dumps(trust))
        for target in TARGETS:
            header = f"---\nname: {target}\ndescription: A helper\n---\nHelp.\n"
            write(self.home / ".copilot" / "agents" / f"{target}.agent.md", header)

    def environment(self):
        model = {"PROVIDER_BASE_URL": f"{self.url}/v1", "PROVIDER_API_KEY": "dummy", "MODEL": "m"}
        own = {"OFFLINE": "true", "AUTO_UPDATE": "false"}
        # It unpacks itself on its first run, which need not be repeated for each home.
        own["CACHE_HOME"] = str(TOOLS / self.folder / "unpacked")
        return {f"COPILOT_{name}": value for name, value in (model | own).items()}

    def arguments(self, prompt):
        some = ["--allow-tool", "shell", "--allow-tool", "write"]
        allowed = ["--allow-all-tools"] if self.allows_mcp else some
        return ["-p", prompt, "--output-format", "json", *allowed]

    def shell(self, command):
        return step("bash", command=command, description="run", initial_wait=60)

    def read(self, path):
        return step("view", path=self.absolute(path))

    def write(self, path, text):
        return step("create", path=self.absolute(path), file_text=text)

    def edit(self, path, old, new):
        return step("edit", path=self.absolute(path), old_str=old, new_str=new)

    def mcp(self, tool, **given):
        return [{"tool": f"vaultbrain-{tool}", "input": given}]

    def dispatch(self, target, task, script, background=False):
        call = {"agent_type": target, "description": task, "prompt": f"do @@{script}"}
        return step("task", **call, name=script, mode="background" if background else "sync")


class Gemini(Client):
    name = folder = "gemini"
    binary = "@google/gemini-cli/bundle/gemini.js"

    def configure(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
        }
        path = self.home / ".gemini" / "settings.json"
        if not path.exists():
            write(path, json.dumps(settings))
        for target in TARGETS:
            header = f"---\nname: {target}\ndescription: A helper\n---\nHelp.\n"
            write(self.home / ".gemini" / "agents" / f"{target}.md", header)
        node = self.home / "bin" / "node"
        node.parent.mkdir(exist_ok=True)
        if not node.exists():
            node.symlink_to(shutil.which("node"))

    def environment(self):
        model = {"GOOGLE_GEMINI_BASE_URL": self.url, "GEMINI_API_KEY": "dummy"}
        return model | {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}

    def arguments(self, prompt):
        some = ["--allowed-tools", "run_shell_command,write_file,replace"]
        allowed = ["--approval-mode", "yolo"] if self.allows_mcp else some
        return ["-p", prompt, "-m", "mock", *allowed]

    def resuming(self, prompt):
        return [*self.arguments(prompt), "--resume", "latest"]

    def shell(self, command):
        return step("run_shell_command", command=command)

    def read(self, path):
        return step("read_file", file_path=str(path))

    def write(self, path, text):
        return step("write_file", file_path=str(path), content=text)

    def edit(self, path, old, new):
        change = {"old_string": old, "new_string": new}
        return step("replace", file_path=str(path), instruction="edit", **change)

    def mcp(self, tool, **given):
        return [{"tool": f"mcp_vaultbrain_{tool}", "input": given}]

    def dispatch(self, target, task, script, background=False):
        return step("invoke_agent", agent_name=target, prompt=f"{task}\ndo @@{script}")


KINDS = [ClaudeCode, OpenCode1, OpenCode2, Codex, Copilot, Gemini]
