"""`check --install`: a project's commit hook and workflow. What is there already stays."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import indent
from typing import Any

from vaultbrain.curation.init import WORKFLOWS, install_source, why_unreachable
from vaultbrain.errors import InvalidInput, Problem, VaultError
from vaultbrain.records import yaml_text
from vaultbrain.records.layout import resource_dir
from vaultbrain.records.text import decode, encoded, one_line
from vaultbrain.store.files import read_if_present, write_atomically
from vaultbrain.store.location import run_git

CONFIG = ".pre-commit-config.yaml"
COMMAND = "vaultbrain check --staged"
# As in .pre-commit-hooks.yaml, but run from PATH: the program may have no address to fetch it from.
HOOKS: list[dict[str, Any]] = [
    {
        "id": "vaultbrain-check",
        "name": "vaultbrain: the change keeps the rules",
        "entry": COMMAND,
        "language": "system",
        "pass_filenames": False,
        "always_run": True,
        "verbose": True,  # Or the framework would hide the warnings of a hook that passes.
        "stages": ["pre-commit"],
    },
    {
        "id": "vaultbrain-instincts",
        "name": "vaultbrain: project rules",
        "entry": "vaultbrain check-instincts",
        "language": "system",
        "files": r"(^|/)\.agents/instincts\.ya?ml$|\.mdc?$|(^|/)\.\w+rules$",
        "require_serial": True,
        "stages": ["pre-commit"],
    },
]
_IN_A_SCRIPT = f"{COMMAND} || exit 1"
_LEFTHOOK = f"pre-commit:\n  commands:\n    vaultbrain-check:\n      run: {COMMAND}"
# Forgejo and Gitea read only the first of these folders that exists.
_WORKFLOW_FOLDERS = (".forgejo/workflows", ".gitea/workflows", WORKFLOWS)


def install_in(folder: str) -> None:
    if not (top := run_git(folder, "rev-parse", "--show-toplevel").removesuffix("\n")):
        raise VaultError(f"{folder} is not in a Git repository; run this in a project's checkout")
    if not Path(top).samefile(folder):
        raise VaultError(f"hooks and workflows belong to the whole repository; run this in {top}")
    root = Path(folder)
    written = [*_add_commit_hook(root), *_add_workflow(root)]
    if not shutil.which("vaultbrain"):
        print("The hook runs `vaultbrain`, which is not on PATH; put it there before you commit.")
    if written:
        print(f"Next: git add {' '.join(written)}, and commit.")
    if CONFIG in written:
        print("Each teammate then runs `vaultbrain check --install` once.")


def _add_commit_hook(root: Path) -> list[str]:
    """Return the files that were written."""
    if other := _other_manager(root):
        file, lines = other
        if b"vaultbrain check" in (read_if_present(str(root / file)) or b""):
            print(f"{file} runs the check already.")
        else:
            _show(f"Another tool runs this project's hooks. Add to {file}:", lines)
        return []
    written = _add_to_config(root)
    _start_the_framework(root)
    return written


def _other_manager(root: Path) -> tuple[str, str] | None:
    """The file from which another tool runs the commit hook, and what to add to it."""
    for pattern in ("lefthook.*", ".lefthook.*", ".config/lefthook.*"):
        for file in sorted(root.glob(pattern)):
            is_yaml = file.suffix in (".yml", ".yaml")
            lines = _LEFTHOOK if is_yaml else f"a pre-commit command that runs `{COMMAND}`"
            return file.relative_to(root).as_posix(), lines
    if (root / ".husky").is_dir():
        return ".husky/pre-commit", COMMAND
    if folder := run_git(str(root), "config", "--type=path", "core.hooksPath").strip():
        return f"{folder.rstrip('/')}/pre-commit", _IN_A_SCRIPT
    return None


def _add_to_config(root: Path) -> list[str]:
    old = read_if_present(str(root / CONFIG))
    try:
        text = decode(old or b"")
        config = yaml_text.load_yaml(text) or {}
        repos = config.get("repos") or []
        present = {hook["id"] for repo in repos for hook in repo["hooks"]}
    except InvalidInput as error:
        raise VaultError(str(Problem(CONFIG, error.line, str(error)))) from None
    except (AttributeError, KeyError, TypeError):
        fault = "not a list of `repos`; see `pre-commit validate-config`"
        raise VaultError(str(Problem(CONFIG, None, fault))) from None
    if not (missing := [hook for hook in HOOKS if hook["id"] not in present]):
        print(f"{CONFIG} has the hooks already.")
        return []
    added = [{"repo": "local", "hooks": missing}]
    edited = yaml_text.with_items(text, "repos", repos, added)
    _write(root, CONFIG, encoded(edited, old))
    _show(f"Added to {CONFIG}:", yaml_text.dump_yaml(added))
    return [CONFIG]


def _start_the_framework(root: Path) -> None:
    """It moves a hook that it finds to `pre-commit.legacy`, and goes on running that."""
    hook = root / run_git(str(root), "rev-parse", "--git-path", "hooks/pre-commit").strip()
    if b"File generated by pre-commit" in (read_if_present(str(hook)) or b""):
        print("The pre-commit framework runs at each commit already.")
        return
    had_hook = hook.exists()
    if had_hook and hook.with_suffix(".legacy").exists():
        _show(f"The framework would overwrite {hook}.legacy. Add to {hook}:", _IN_A_SCRIPT)
        return
    # A branch that is older than the configuration must still take commits.
    options = ["--hook-type=pre-commit", "--allow-missing-config"]
    command = [sys.executable, "-P", "-m", "pre_commit", "install", *options]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise VaultError(f"`pre-commit install` failed: {one_line(done.stdout + done.stderr)}")
    kept = " The hook that was there still runs, as pre-commit.legacy." if had_hook else ""
    print(f"The pre-commit framework now runs at each commit in this clone.{kept}")


def _add_workflow(root: Path) -> list[str]:
    folder = next((name for name in _WORKFLOW_FOLDERS if (root / name).is_dir()), WORKFLOWS)
    for file in sorted((root / folder).glob("*.y*ml")):
        if file.is_file() and b"vaultbrain check --base" in file.read_bytes():
            print(f"{folder}/{file.name} checks pull requests already.")
            return []
    name = "vaultbrain-check"
    while (root / folder / f"{name}.yml").exists():
        name += "-rules"
    path, source = f"{folder}/{name}.yml", install_source()
    template = Path(resource_dir("hooks"), "project-workflow.yml").read_text(encoding="utf-8")
    text = template.replace('"{{install_source}}"', json.dumps(source))
    _write(root, path, text.encode())
    _show(f"Added {path}:", text)
    print(
        f"It installs {source or 'nothing'}, {why_unreachable(source)}. You can set its SOURCE to "
        "a public Git URL, or to a wheel that you commit (`pip wheel --no-deps` makes one)."
    )
    return [path]


def _write(root: Path, name: str, content: bytes) -> None:
    if not (root / name).resolve().is_relative_to(root.resolve()):
        raise VaultError(f"{name} links to outside the project; make it a file of the project")
    write_atomically(str(root / name), content, users_own=True)


def _show(heading: str, lines: str) -> None:
    print(f"{heading}\n\n{indent(lines.rstrip(), '    ')}\n")
