"""The work that is too large for a hook, or needs a parser: run as `python -m`, by `indexing`."""

import gc
import os
import sys

from vaultbrain.rules import index_build, indexing, project_file
from vaultbrain.store.reader import Reader

_LONGEST_WAIT = 120


def main(vault: str, project: str, stacks: str, root: str, *options: str) -> None:
    gc.disable()  # All that it makes is needed to the end.
    with Reader(vault) as reader:
        if "--lines" in options:
            from vaultbrain.rules.instruction_lines import lines_in

            lines_in(reader, root)
            return
        subject = indexing.Subject(reader.location, project, stacks.split(",") * bool(stacks), root)
        if indexing.size_of(project_file.path_in(root)) > indexing.SMALL_PROJECT_FILE:
            _after_the_vaults_own(reader, subject)
        else:
            indexing.current(reader, project, subject.stacks, root).close()


def _after_the_vaults_own(reader: Reader, subject: indexing.Subject) -> None:
    """A large project file must not hold up the vault's rules, or be read by many jobs at once."""
    from filelock import FileLock

    index_build.build(reader, subject, whole=False).close()
    with FileLock(f"{subject.path}.lock", timeout=_LONGEST_WAIT):
        indexing.current(reader, subject.project, subject.stacks, subject.root).close()


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # A hook may be waiting, and freeing thousands of rules takes time.
