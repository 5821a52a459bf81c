"""The version of a build. Each commit has its own, or `pip install -U` would keep old code."""

import hashlib
import subprocess
from pathlib import Path

SERIES = "0.2"


def version(root=Path(__file__).parent):
    def git(*arguments):
        command = ["git", "--git-dir", root / ".git", "--work-tree", root, *arguments]
        return subprocess.run(command, capture_output=True, check=True).stdout

    try:
        count = int(git("rev-list", "--count", "HEAD"))
        commit = git("rev-parse", "HEAD").decode()[:9]
        edits = git("diff", "HEAD")
    except (OSError, subprocess.CalledProcessError):
        return f"{SERIES}.0"  # An archive of the source, with no history.
    edited = f".d{hashlib.sha256(edits).hexdigest()[:7]}" if edits else ""
    return f"{SERIES}.{count}+g{commit}{edited}"
