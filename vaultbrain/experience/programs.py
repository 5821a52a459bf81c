"""Run programs in the user's project, with no shell and a time limit.

An action is a command, a check and a rollback. Its receipt says what was done, and its observation
what the check saw.
"""

import hashlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import git

from vaultbrain.errors import InvalidInput
from vaultbrain.experience.archive import Kind, Record, checked_name
from vaultbrain.experience.certify import SELF_OBSERVED, observes_itself
from vaultbrain.records import clock
from vaultbrain.records.digest import as_digests, digest
from vaultbrain.records.redaction import redact
from vaultbrain.store.projects import identify
from vaultbrain.version import __version__

_LONGEST_RUN = 7 * 24 * 3600
_NOT_STARTED = 127  # as a shell reports it
_TAIL_BYTES = 2000
_LONGEST = 8000  # Characters in a command.
_OPERATORS = frozenset({"&&", "||", "|", "&", ">", ">>", "<", "2>", "2>&1"})


@dataclass(frozen=True)
class Workplace:
    """Where commands run, for whom, and for how many `seconds` each at most."""

    project: str
    contributor: str
    root: Path
    directory: Path
    seconds: float

    @classmethod
    def at(cls, directory: Path, contributor: str, seconds: float, project: str) -> "Workplace":
        if not 0 < seconds <= _LONGEST_RUN:
            raise InvalidInput(f"the time limit must be over 0 and at most {_LONGEST_RUN} seconds")
        found = identify(directory)
        named = checked_name("the project", project)
        return cls(named, contributor, Path(found.root), Path(found.directory), seconds)

    def provenance(self) -> dict[str, str]:
        return {"project": self.project, "contributor": self.contributor}

    def begin(self, producer: str) -> dict[str, object]:
        """Return the fields that open a receipt."""
        revision = None  # Outside Git, or before the first commit.
        with suppress(git.GitError, ValueError), git.Repo(self.root) as repo:
            revision = repo.head.commit.hexsha
        return {
            **self.provenance(),
            "producer": {"name": producer, "version": __version__},
            "run_id": uuid.uuid4().hex,
            "revision": revision,
            "started_at": clock.stamp(clock.current()),
        }


class Finished(NamedTuple):
    """`exit_status` is None after a time-out. `tail` is for the terminal and is never stored."""

    exit_status: int | None
    output_hash: str
    tail: str

    def facts(self) -> dict[str, object]:
        return {
            "exit_status": self.exit_status,
            "timed_out": self.exit_status is None,
            "output_hash": self.output_hash,
        }


def run_program(
    command: Sequence[str],
    directory: Path,
    seconds: float,
    env: Mapping[str, str] | None = None,
    output_file: Path | None = None,
) -> Finished:
    # A file, not a pipe: a child that outlives the program cannot keep us waiting.
    with output_file.open("w+b") if output_file else tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                command,
                cwd=directory,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise InvalidInput(f"cannot start {command[0]}: {error.strerror}") from None
        status = None
        try:
            with suppress(subprocess.TimeoutExpired):
                status = process.wait(seconds)
        finally:
            if status is None:
                _end_with_children(process)
        output.seek(0)
        output_hash = hashlib.file_digest(output, "sha256").hexdigest()
        output.seek(max(0, output.tell() - _TAIL_BYTES))
        return Finished(status, output_hash, output.read(_TAIL_BYTES).decode(errors="replace"))


def _end_with_children(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    place: Workplace

    @classmethod
    def given(cls, place: Workplace, option: str, line: str) -> "Command":
        """Check a command before any is run, so that an action is never left half done."""
        if len(line) > _LONGEST:
            raise InvalidInput(f"{option} is over the limit of {_LONGEST} characters; use a script")
        if not (words := _split(option, line)):
            raise InvalidInput(f"{option} is empty; give a command")
        program = str(place.directory / words[0]) if os.path.dirname(words[0]) else words[0]
        if not shutil.which(program):
            raise InvalidInput(f"{option}: {redact(words[0])} is not a program that can be run")
        return cls(tuple(words), place)

    @property
    def text(self) -> str:
        return redact(shlex.join(self.words).encode(errors="replace").decode())

    @property
    def identity(self) -> str:
        """Who acts or observes, when the user names nobody."""
        return f"command-{digest(self.text)[:12]}"

    def run(self) -> Finished:
        try:
            return run_program(self.words, self.place.directory, self.place.seconds)
        except InvalidInput as error:
            # An earlier step may have had its effect, so this must end in a receipt too.
            return Finished(_NOT_STARTED, digest(str(error)), str(error))


def _split(option: str, line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if os.name == "nt":
        lexer.escape = ""  # A backslash separates the parts of a path.
    try:
        words = list(lexer)
    except ValueError as error:
        raise InvalidInput(f"{option}: {str(error).lower()}; check its quotes") from None
    for operator in sorted(_OPERATORS.intersection(words)):
        if f"'{operator}'" not in line and f'"{operator}"' not in line:
            raise InvalidInput(
                f"{option} holds {operator}, but runs with no shell; use a script, or sh -c '...'"
            )
    return words


class Performed(NamedTuple):
    """`output` is the end of what the commands printed, which is not stored."""

    receipt: Record
    observation: Record
    output: str


def perform(
    subject: str,
    command: Command,
    check: Command,
    rollback: Command | None,
    executor: str | None = None,
    observer: str | None = None,
) -> Performed:
    """Check, act and check again. If either failed, roll back and check once more."""
    acts = {"command": command} | ({"rollback": rollback} if rollback else {})
    done, observed = _begin(subject, acts, check, executor or command.identity, observer)
    observed["baseline"] = check.run().facts()
    execution, seen = command.run(), check.run()
    if rollback and (execution.exit_status, seen.exit_status) != (0, 0):
        return _finish(done, observed, execution, rollback.run(), check.run())
    return _finish(done, observed, execution, None, seen)


def reverse(
    receipt: Record,
    observation: Record,
    rollback: Command,
    check: Command,
    executor: str | None = None,
    observer: str | None = None,
) -> Performed:
    """Roll back an earlier action. If given that action's check, it must end as it did before."""
    executor = executor or rollback.identity
    done, observed = _begin(receipt["subject"], {"rollback": rollback}, check, executor, observer)
    done |= {"reverses": receipt["id"], "project": receipt["project"]}
    same_check = as_digests(check.text) == as_digests(observation["text"]["command"])
    observed["baseline"] = observation["baseline"] if same_check else None
    return _finish(done, observed, None, rollback.run(), check.run())


def _begin(
    subject: str, acts: Mapping[str, Command], check: Command, executor: str, observer: str | None
) -> tuple[Record, Record]:
    """Return what is known beforehand of the receipt, and of the observation."""
    executor = checked_name("the executor", executor)
    observer = checked_name("the observer", observer or check.identity)
    texts = {role: each.text for role, each in acts.items()}
    if observes_itself(executor, observer, texts, check.text):
        raise InvalidInput(f"Nothing was run: {SELF_OBSERVED}")
    done = {"subject": subject, "reverses": None, "executor": executor, "text": texts}
    observed = {"observer": observer, "text": {"command": check.text}}
    return check.place.begin("vaultbrain.action") | done, observed


def _finish(
    done: Record,
    observed: Record,
    execution: Finished | None,
    rollback: Finished | None,
    check: Finished,
) -> Performed:
    now = clock.stamp(clock.current())
    observed |= {key: done[key] for key in ("project", "contributor", "subject", "run_id")}
    observation = Kind.OBSERVATION.build(observed | {"observed_at": now, "check": check.facts()})
    done["execution"] = execution.facts() if execution else None
    done["rollback"] = rollback.facts() if rollback else None
    done |= {"finished_at": now, "after_state": observation["id"]}
    output = "".join(step.tail for step in (execution, rollback, check) if step)
    return Performed(Kind.ACTION_RECEIPT.build(done), observation, output)
