"""Local files that appear whole or not at all."""

import json
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_WAIT_SECONDS = 2
_LOCKED_BYTE = 2**31 - 2  # Far past the end, since Windows keeps readers off a locked byte.


def append_line(path: str, line: bytes) -> None:
    """Append in one write, so that lines from many processes never interleave."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "a+b", buffering=0) as file, _only_appender(file.fileno()):
        data = line.rstrip(b"\n") + b"\n"
        if file.seek(0, os.SEEK_END):
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                data = b"\n" + data  # Keep clear of a line that another writer left torn.
        if file.write(data) < len(data):
            raise OSError(28, "No space left on device", path)


@contextmanager
def _only_appender(descriptor: int) -> Iterator[None]:
    """On Windows an append is a seek and then a write, so two at once overwrite each other."""
    if sys.platform == "win32":
        import msvcrt

        os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
        _when_free(lambda: msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1))
        try:
            yield
        finally:
            os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
    else:
        yield


def _when_free(action: Callable[[], _Result]) -> _Result:
    """Windows refuses much while another process has the file open, which is seldom for long."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while sys.platform == "win32" and time.monotonic() < deadline:
        with suppress(PermissionError):
            return action()
        time.sleep(0.005)
    return action()


def replace(source: str, target: str) -> None:
    _when_free(lambda: os.replace(source, target))


def write_atomically(
    path: str, data: bytes, *, durable: bool = False, users_own: bool = False
) -> None:
    """With `durable`, the bytes are on disk before the name appears.

    A file that is the `users_own` keeps its permissions, and is written through a symbolic link.
    """
    path = os.path.realpath(path) if users_own else path
    os.makedirs(os.path.dirname(path), exist_ok=True)
    scratch = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(scratch, "wb") as file:
            if users_own and os.path.exists(path):
                os.chmod(scratch, os.stat(path).st_mode)
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        replace(scratch, path)
    except BaseException:
        remove(scratch)
        raise


def read_if_present(path: str, offset: int = 0, *, most: int = -1) -> bytes | None:
    try:
        with _when_free(lambda: open(path, "rb")) as file:
            file.seek(offset)
            return file.read(most)
    except (FileNotFoundError, NotADirectoryError):
        return None


def json_lines(path: str | None, *cues: bytes, last_bytes: int | None = None) -> list[Any]:
    """The values in a JSON Lines file that may be missing. With `cues`, of lines that hold one."""
    if not path or not os.path.isfile(path):
        return []
    offset = max(0, os.path.getsize(path) - last_bytes) if last_bytes else 0
    found = []
    for line in (read_if_present(path, offset) or b"").split(b"\n"):
        if not cues or any(cue in line for cue in cues):
            with suppress(ValueError):  # It is blank, torn, or not yet whole.
                found.append(json.loads(line))
    return found


def stamp(path: str) -> list[int]:
    """Numbers that change whenever a file or folder does; none if it is not there."""
    try:
        found = os.stat(path)
    except OSError:
        return []
    return [found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns]


def size_of(*paths: str) -> int:
    return sum(os.path.getsize(path) for path in paths if os.path.isfile(path))


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        if sys.platform == "win32" and not os.access(path, os.W_OK):
            os.chmod(path, stat.S_IWRITE)  # Git's objects are read-only, and so would stay.
        _when_free(lambda: os.remove(path))


def discard(path: str) -> None:
    """Delete a file or a folder, if it can be deleted."""
    import shutil

    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        os.remove(path)


def listing(folder: str, suffix: str) -> list[str]:
    """Return the paths in a folder that may not exist, in name order."""
    try:
        names = sorted(os.listdir(folder))
    except FileNotFoundError:
        return []
    return [os.path.join(folder, name) for name in names if name.endswith(suffix)]
