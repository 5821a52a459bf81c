"""Run a program with no shell and a time limit, keeping only a hash of what it prints."""

import hashlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vaultbrain.errors import InvalidInput

NOT_STARTED = 127  # as a shell reports it
_TAIL_BYTES = 2000
_VERSION_SECONDS = 120


class Step(NamedTuple):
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


def run(
    command: Sequence[str],
    directory: Path,
    seconds: float,
    env: Mapping[str, str] | None = None,
    output_file: Path | None = None,
) -> Step:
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
        status = _wait(process, seconds)
        output.seek(0)
        output_hash = hashlib.file_digest(output, "sha256").hexdigest()
        output.seek(max(0, output.tell() - _TAIL_BYTES))
        return Step(status, output_hash, output.read(_TAIL_BYTES).decode(errors="replace"))


def version_printed_by(command: Sequence[str], directory: Path) -> str:
    found = re.search(r"\d+\.\d+[\w.-]{0,30}", run(command, directory, _VERSION_SECONDS).tail)
    return found[0] if found else "unknown"


def _wait(process: subprocess.Popen[bytes], seconds: float) -> int | None:
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.poll() is None:
            _end_with_children(process)


def _end_with_children(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
