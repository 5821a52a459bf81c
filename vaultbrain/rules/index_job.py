"""The work that is too large for a hook, or needs a parser: run as `python -m`, by `jobs`."""

import gc
import os
import sys

from filelock import FileLock

from vaultbrain.rules import check_index, index_build, indexing, jobs
from vaultbrain.rules.instruction_lines import lines_in
from vaultbrain.store import files
from vaultbrain.store.reader import Reader

_LONGEST_WAIT = 120


def main(vault: str, project: str, stacks: str, root: str, *options: str) -> None:
    gc.disable()  # All that it makes is needed to the end.
    with Reader(vault) as reader:
        if "--lines" in options:
            lines_in(reader, root)
            return
        subject = indexing.Subject(reader.location, project, stacks.split(",") * bool(stacks), root)
        if "--checks" in options:
            check_index.load(reader.location, project, subject.stacks)
            return
        os.makedirs(os.path.dirname(subject.path), exist_ok=True)
        if subject.has_large_file():
            # A large project file must not hold up the vault's own rules.
            index_build.build(reader, subject, whole=False).close()
        with FileLock(f"{subject.path}.lock", timeout=_LONGEST_WAIT):  # One job does the work.
            indexing.current(reader, project, subject.stacks, root).close()
        check_index.load(reader.location, project, subject.stacks)  # For the first tool call.


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    finally:
        if sys.argv[-1].startswith(jobs.MARK):
            files.remove(sys.argv[-1].removeprefix(jobs.MARK))
