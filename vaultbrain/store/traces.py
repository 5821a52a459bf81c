"""Erasing a text from the files that this machine keeps outside a vault's commits.

Whatever hooks keep under `machine.state_dir()` is reached, with nothing to register. Its readers
must skip blank lines in a `.jsonl` file, and take any missing file for an empty one.
"""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from vaultbrain.learning.withdrawal import comparable
from vaultbrain.records.events import leaves
from vaultbrain.store import machine, recent_prompts, set_aside
from vaultbrain.store.location import Location

_MOST_QUOTING = 3


def find(location: Location, texts: Collection[str]) -> list[Path]:
    wanted = [comparable(text) for text in texts]
    found = [Path(path) for path in recent_prompts.holding(texts)]  # Kept as hashes of words.
    for folder in (machine.state_dir(), set_aside.folder(location)) if wanted else ():
        for file in sorted(Path(folder).rglob("*")):
            with suppress(FileNotFoundError):  # A hook is tidying up.
                if file.is_file() and any(_holds(part, wanted) for part in _parts(file)):
                    found.append(file)
    return list(dict.fromkeys(found))


def erase(location: Location, texts: Collection[str]) -> None:
    """Blank each line that holds a text in a `.jsonl` file, and delete any other file that does."""
    wanted = [comparable(text) for text in texts]
    for file in find(location, texts):
        if file.suffix != ".jsonl":
            file.unlink(missing_ok=True)
            continue
        # In place, since a hook may be appending to it.
        with suppress(FileNotFoundError), file.open("r+b") as stream:
            offset = 0
            for line in stream.readlines():
                if _holds(line, wanted):
                    stream.seek(offset)
                    stream.write(b"\n" * len(line))
                offset += len(line)


def _parts(file: Path) -> list[bytes]:
    data = file.read_bytes()
    return data.split(b"\n") if file.suffix == ".jsonl" else [data, *data.split(b"\n")]


def _holds(data: bytes, wanted: list[str]) -> bool:
    readings = map(comparable, _readings(data.decode("utf-8", "replace"), _MOST_QUOTING))
    return any(text in reading for reading in readings for text in wanted)


def _readings(text: str, depth: int) -> Iterator[str]:
    """Yield the text, and the strings in it if it is JSON, whose escapes could hide a match."""
    yield text
    if depth and "\\" in text:
        with suppress(ValueError, RecursionError):
            for leaf in leaves(json.loads(text)):
                yield from _readings(leaf, depth - 1)
