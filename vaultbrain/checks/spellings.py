"""What else a command comes to: the branches of a `git push`, and a package script's commands."""

import json
import os
import shlex
from fnmatch import fnmatchcase

from vaultbrain.checks.shell import PUSH_VALUES, Command, commands, git_words
from vaultbrain.checks.wrappers import Arguments
from vaultbrain.store.location import run_git

_THIS_BRANCH = ("HEAD", "@", "$(git branch --show-current)", "$(git rev-parse --abbrev-ref HEAD)")
_SECONDS = 2
_FOLDER_OPTIONS = "--prefix -C --dir --cwd"
# With these the script is another package's, and which is not worked out.
_ELSEWHERE = "-w --workspace --workspaces --filter -F -r --recursive"
_RUN_SEVERAL = ("run-s", "run-p", "npm-run-all")


def spell_out(line: list[tuple[Command, str | None]], may_ask: bool) -> None:
    """Give each push a spelling for each branch that it writes. `line` has each command's folder.

    Git is not asked about a line that switches branches, since the line may have run already.
    """
    branch = ""
    may_ask = may_ask and all(_switched_to(command) is None for command, _ in line)
    for command, folder in line:
        verb, *rest = git_words(command) or [""]
        if verb == "push":
            command.spellings += _pushes(rest, branch, folder if may_ask and folder else "")
        elif (switched := _switched_to(command)) is not None:
            branch = switched


def _switched_to(command: Command) -> str | None:
    """The branch that a command leaves checked out: "" if unclear, None if it is the same."""
    if command.words[:3] in (["gh", "pr", "checkout"], ["gh", "pr", "merge"]):
        return ""
    verb, *rest = git_words(command) or [""]
    if verb == "branch" and not {"-m", "-M"}.isdisjoint(rest):
        return ""
    if verb not in ("checkout", "switch") or "--" in rest:
        return None
    given = Arguments(rest, "-b -B -c -C")
    names = given.values("-b -B -c -C") or given.operands
    return names[0] if len(names) == 1 and names != ["-"] and not given.has("-d --detach") else ""


def _pushes(arguments: list[str], branch: str, folder: str) -> list[list[str]]:
    def ask(*words: str) -> str:
        return run_git(folder, *words, timeout=_SECONDS).strip() if os.path.isdir(folder) else ""

    given = Arguments(arguments, PUSH_VALUES)
    flags = [name for name, _ in given.options if name not in PUSH_VALUES.split()]
    remote, *refspecs = given.operands or given.values("--repo")[-1:] or [""]
    if given.has("--all --branches --mirror"):
        refspecs = ask("for-each-ref", "--format=%(refname)", "refs/heads").split()
    elif not refspecs and "--tags" not in flags:
        refspecs = ["HEAD"]
    spellings = []
    for refspec in refspecs:
        source, _, target = refspec.removeprefix("+").partition(":")
        name = (target or source).removeprefix("refs/").removeprefix("heads/")
        if name in _THIS_BRANCH:
            name = branch or ask("branch", "--show-current")
        remote = remote or ask("config", f"branch.{name}.remote") or "origin"
        implied = ["--force"] if refspec.startswith("+") else [] if source else ["--delete"]
        spellings.append(["git", "push", *flags, *implied, remote, name])
    return spellings


def started_by(command: Command, folder: str) -> tuple[list[Command], str]:
    """What a package manager's command runs, and the folder of the package."""
    given = Arguments(command.words, _FOLDER_OPTIONS)
    name, arguments = _script_named(command.words)
    if not name or name in command.scripts or given.has(f"{_ELSEWHERE} --help --dry-run"):
        return [], folder
    moved = os.path.join(folder, *given.values(_FOLDER_OPTIONS))
    scripts, folder = _scripts_for(os.path.normpath(moved))
    if name not in scripts:
        return [], folder
    main = f"{scripts[name]} {shlex.join(arguments)}"
    lines = (scripts.get(f"pre{name}", ""), main, scripts.get(f"post{name}", ""))
    found = [
        each
        for line in lines
        for inner in commands(line) or ()
        for each in (inner, *_listed_by(inner, scripts, command.words[0]))
    ]
    for each in found:
        each.scripts = (*command.scripts, name)
    return found, folder


def _script_named(words: list[str]) -> tuple[str, list[str]]:
    """The script that a package manager's command would name, and the words after it."""
    manager, *rest = words
    rest = Arguments(rest, _FOLDER_OPTIONS, in_order=True).operands
    if rest[:1] in (["run"], ["run-script"]):
        return _script_named(["yarn", *rest[1:]])  # Yarn takes any script by its bare name.
    name = "".join(rest[:1])
    if manager == "npm":
        name = {"t": "test", "test": "test", "start": "start", "stop": "stop"}.get(name, "")
    elif manager == "bun" and name in ("test", "build"):  # Its own commands come first.
        name = ""
    return name, [word for word in rest[1:] if word != "--"]


def _listed_by(command: Command, scripts: dict[str, str], manager: str) -> list[Command]:
    """`run-s lint test:*` runs each script that those words name."""
    program, *patterns = command.words or [""]
    if program not in _RUN_SEVERAL:
        return []
    names = [name for pattern in patterns for name in scripts if fnmatchcase(name, pattern)]
    return commands("; ".join(shlex.join([manager, "run", name]) for name in names)) or []


def _scripts_for(folder: str) -> tuple[dict[str, str], str]:
    """Those of the nearest package. One that its manager could not read has none."""
    while not os.path.isfile(path := os.path.join(folder, "package.json")):
        if folder == os.path.dirname(folder) or os.path.exists(os.path.join(folder, ".git")):
            return {}, folder
        folder = os.path.dirname(folder)
    try:
        with open(path, "rb") as file:
            scripts = json.load(file)["scripts"].items()
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}, folder
    return {name: line for name, line in scripts if isinstance(line, str)}, folder
