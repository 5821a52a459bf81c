"""Appending to the spool. Hooks import this, so it imports nothing that is not already loaded."""

import os

_FLAGS = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)


def append_line(path: str, line: bytes) -> None:
    """Append in one write, so that lines from many processes never interleave."""
    try:
        descriptor = os.open(path, _FLAGS, 0o666)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        descriptor = os.open(path, _FLAGS, 0o666)
    try:
        data = line.rstrip(b"\n") + b"\n"
        if size := os.fstat(descriptor).st_size:
            os.lseek(descriptor, size - 1, os.SEEK_SET)
            if os.read(descriptor, 1) != b"\n":
                data = b"\n" + data  # Keep clear of a line that another writer left torn.
        if os.write(descriptor, data) < len(data):
            raise OSError(28, "No space left on device", path)
    finally:
        os.close(descriptor)
