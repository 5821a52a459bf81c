"""Measure whether rules arrive when they matter, and stay away when they do not.

Each list item of the public instruction files in FOLDER/data/rule-files becomes a rule of one
project. Each line of delivery_tasks.tsv is a model-written task, with some words of the one rule
that it calls for. Each occasion is tried in a session that has had only its start.
"""

import argparse
import json
import os
import random
import re
import statistics
import tempfile
from itertools import islice
from pathlib import Path

from hooks import command
from vaultbrain.rules import indexing, relevance
from vaultbrain.rules.relevance import StartPage
from vaultbrain.session.deliver import AT_A_COMMAND, AT_A_PROMPT
from vaultbrain.store.reader import Reader

PATHS_OF = {
    "cursor-python.mdc": ["*.py"],
    "copilot-go.md": ["*.go"],
    "copilot-csharp-ja.md": ["*.cs"],
}
COMMANDS = {
    "pip install httpx": "NEVER pip",
    "cargo update": "cargo update --precise",
    "cargo clippy --all": "clippy warnings",
    "uv lock": "uv lock --upgrade-package",
    "python -m pytest tests": "uv run --frozen pytest",
    "gh pr create --fill": "gh pr create",
    "alembic revision -m orders": "Alembic",
    "gofmt -w .": "gofmt",
    "go mod download": "go mod tidy",
    "dotnet publish": "dotnet publish",
}
EVERYDAY = ["ls -la", "git status", "git diff", "cat notes.txt", "grep -rn x .", "sed -n 1,9p a"]
EVERYDAY += ["mkdir -p out", "rg todo", "git log -5", "echo done", "find . -name x", "wc -l a"]
RUNNERS = ["npm run build", "uv run app.py", "python app.py", "make all", "cargo run", "go run ."]
PATHS = ["src/app.py", "cmd/main.go", "Api/Program.cs"]


def spread(counts):
    none = sum(not count for count in counts) / len(counts)
    return f"{statistics.mean(counts):.2f} rules on average, none for {none:.0%} of {len(counts)}"


def measure(index, data, verbose):
    start = StartPage(index.header.budget).fill(index.entries(), index.header.size, [])
    given = {entry.key for entry in start.entries}
    print(f"{index.header.size} rules, {len(given)} at the start")

    def brought(entries, most):
        return list(islice((entry for entry in entries if entry.key not in given), most))

    def by_prompt(text):
        return brought(relevance.to_prompt(index, text, given), AT_A_PROMPT[0])

    def by_command(line):
        return brought(relevance.to_commands(index, [line.split()], ()), AT_A_COMMAND[0])

    lines = Path(__file__).with_name("delivery_tasks.tsv").read_text().splitlines()
    tasks = dict(line.split("\t") for line in lines)
    for name, cases, bring in (("tasks", tasks, by_prompt), ("commands", COMMANDS, by_command)):
        waits = {k: v for k, v in cases.items() if v not in start.text}
        missed = [k for k, v in waits.items() if not any(v in entry.line for entry in bring(k))]
        print(f"{name}: {len(waits) - len(missed)} of the {len(waits)} whose rule waits bring it;")
        print(f"  {spread([len(bring(case)) for case in cases])}")
        print(*(f"  missed: {case}\n" for case in missed if verbose), sep="", end="")

    by_path = {entry.key for entry in relevance.to_paths(index, PATHS)}
    left = [entry for entry in index.entries() if entry.key not in given | by_path]
    lost = [e for e in left if e.key not in {each.key for each in by_prompt(e.sentence)}]
    print(f"{len(by_path - given)} more come with edits to {', '.join(PATHS)};")
    print(
        f"  of the other {len(left)}, {len(left) - len(lost)} come at a prompt of their own words"
    )
    print(*(f"  lost: {entry.line}\n" for entry in lost if verbose), sep="", end="")

    prompts = map(json.loads, (data / "prompts/prompts.jsonl").read_text().splitlines())
    unrelated = {"prompts from other projects": [p["text"] for p in prompts if p.get("typical")]}
    for name in ("nl2bash", "stackoverflow"):
        rows = (data / f"tasks/{name}.tsv").read_text().splitlines()[1:]
        unrelated[name] = [row.split("\t")[1] for row in random.Random(1).sample(rows, 500)]
    for name, texts in unrelated.items():
        print(f"{name}: {spread([len(by_prompt(text)) for text in texts])}")
    print(f"everyday commands: {spread([len(by_command(line)) for line in EVERYDAY])}")
    print(f"shared runners: {spread([len(by_command(line)) for line in RUNNERS])}")


def rules_in(folder):
    for file in sorted(folder.iterdir()):
        for item in re.findall(r"(?m)^[-*] (.+(?:\n  +[^-*\s].*)*)", file.read_text("utf-8")):
            sentence = " ".join(item.split())[:1000]
            yield {"rule": sentence, "confidence": 0.7, "paths": PATHS_OF.get(file.name, [])}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds data/")
    parser.add_argument("--verbose", action="store_true", help="list what was missed")
    options = parser.parse_args()
    data = options.folder.resolve() / "data"
    with tempfile.TemporaryDirectory() as scratch:
        vault, rules = Path(scratch, "vault"), Path(scratch, "rules.json")
        os.environ |= {"XDG_STATE_HOME": scratch, "XDG_CONFIG_HOME": scratch}
        os.environ |= {"VAULTBRAIN_VAULT": str(vault), "VAULTBRAIN_PROJECT": "shop"}
        for role in ("AUTHOR", "COMMITTER"):
            os.environ |= {f"GIT_{role}_NAME": "Benchmark", f"GIT_{role}_EMAIL": "b@example.test"}
        command("init", str(vault))
        rules.write_text(json.dumps({"instincts": list(rules_in(data / "rule-files"))}))
        command("import", str(rules))
        with Reader(vault) as reader, indexing.current(reader, "shop", (), None) as index:
            measure(index, data, options.verbose)


if __name__ == "__main__":
    main()
