"""Measure hearing on labelled prompts: one `{text, label, typical}` a line.

Alone, this scores the gate and the explicit forms. `--ask FOLDER` writes the gated prompts and the
product's instructions there, for a model that has not seen the labels. `--replay FOLDER` sends
every prompt through the hook and that model's `answers.jsonl` through the MCP server.
Exits with 1 if a figure misses its target.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from hashlib import sha256
from pathlib import Path

from vaultbrain import Vault
from vaultbrain.clients.settings import hook_command
from vaultbrain.rules.explicit import rule_in_prompt
from vaultbrain.rules.visibility import given_rules
from vaultbrain.session.gate import may_state_rule
from vaultbrain.session.hear import REMINDER, START_NOTE
from vaultbrain.session.mcp import NOTE_RULE, Server
from vaultbrain.store.reader import Reader

TASK = f"""\
Answer as a coding agent would. Each line of prompts.jsonl is a user's message in a separate
project, which has no rules yet. Do not do the work: only decide which calls you would make.

At the start of each session you were told: {START_NOTE}

With each message you were told: {REMINDER}

The tool `note_rule` (`quote`, `rule` and `stated` are required): {NOTE_RULE}

Write answers.jsonl, with one line for each message:
{{"number": 1, "calls": [{{"quote": "...", "rule": "...", "stated": true}}]}}
"""


def read(path):
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def share(name, part, whole, least=0.0, most=1.0):
    print(f"{name:52} {part:3} of {whole:3}  {part / whole:4.0%}")
    return least <= part / whole <= most


def score_gate(rows):
    """Only the first half may be read while the gate is changed."""
    halves = {"": rows}
    for name, half in ((", first half", 0), (", second half", 1)):
        halves[name] = [r for r in rows if sha256(r["text"].encode()).digest()[0] % 2 == half]
    met = []
    for name, part in halves.items():
        rules = [may_state_rule(row["text"]) for row in part if row["label"] == "rule"]
        typical = [may_state_rule(row["text"]) for row in part if row.get("typical")]
        met.append(share(f"gate: rules{name}", sum(rules), len(rules), least=0.9))
        met.append(share(f"gate: typical prompts{name}", sum(typical), len(typical), most=0.15))
    found = Counter(row["label"] for row in rows if rule_in_prompt(row["text"]))
    print(f"explicit forms: rules made, by label: {dict(found)}")
    return all(met[:2]) and found["none"] + found["complaint"] <= 1


def ask(rows, folder):
    gated = [row["text"] for row in rows if may_state_rule(row["text"])]
    random.Random(1).shuffle(gated)
    lines = (json.dumps({"number": n, "text": text}) + "\n" for n, text in enumerate(gated, 1))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "prompts.jsonl").write_text("".join(lines), encoding="utf-8")
    (folder / "task.md").write_text(TASK, encoding="utf-8")


def note(calls, directory):
    server = Server(None, directory)
    for call in calls:
        result = server.call("note_rule", call)
        if result["isError"] or result["structuredContent"]["status"] == "held":
            print(f"  not live: {result['content'][0]['text']}")


def replay(rows, folder, scratch):
    texts = {row["number"]: row["text"] for row in read(folder / "prompts.jsonl")}
    answers = {texts[row["number"]]: row["calls"] for row in read(folder / "answers.jsonl")}
    Vault.init(vault := Path(scratch, "vault"))
    os.environ["VAULTBRAIN_VAULT"] = str(vault)
    live, firm, heard = Counter(), Counter(), Counter()
    for number, row in enumerate(rows):
        project = os.environ["VAULTBRAIN_PROJECT"] = f"project-{number}"
        payload = {"hook_event_name": "UserPromptSubmit", "session_id": project, "cwd": scratch}
        given = json.dumps(payload | {"prompt": row["text"]}).encode()
        hook = subprocess.run(hook_command("claude-code"), input=given, capture_output=True)
        if b"note_rule" in hook.stdout and (calls := answers.get(row["text"])):
            note(calls, scratch)
        with Reader(vault) as reader:
            rules = given_rules(reader, project)
        live[row["label"]] += len(rules)
        firm[row["label"]] += sum(bool(rule["stated"]) for rule in rules)
        heard[row["label"]] += bool(rules)
    labelled = sum(row["label"] == "rule" for row in rows)
    share("stated ones that are rule or maybe", firm["rule"] + firm["maybe"], firm.total())
    right = live["rule"] + live["maybe"]
    precise = share("live rules that are rule or maybe", right, live.total(), least=0.9)
    return share("rule prompts with a live rule", heard["rule"], labelled, least=0.75) and precise


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path)
    parser.add_argument("--ask", type=Path, metavar="FOLDER")
    parser.add_argument("--replay", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    met = score_gate(rows := read(options.prompts))
    if options.ask:
        ask(rows, options.ask)
    if options.replay:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ |= {"XDG_STATE_HOME": scratch, "XDG_CONFIG_HOME": scratch}
            os.environ |= {"VAULTBRAIN_IDLE": "off"}
            for role in ("AUTHOR", "COMMITTER"):
                os.environ[f"GIT_{role}_NAME"] = "Benchmark"
                os.environ[f"GIT_{role}_EMAIL"] = "b@example.test"
            met &= replay(rows, options.replay, scratch)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
