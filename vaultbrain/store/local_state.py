"""What this machine remembers outside any vault, in one SQLite file.

The file holds notes: JSON values, filed under a topic and a key. For example,
``Notes("session", client, name).add({"kind": "prompted"})``.

Hooks run side by side, so each operation is one short transaction. There is no write-ahead log,
which would keep erased words and does not work in a home folder on a network.
"""

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from vaultbrain.records import clock
from vaultbrain.store import files
from vaultbrain.store.location import Location, state_dir

DAY = 24 * 3600
MONTH = 30 * DAY
FOR_GOOD = None

# A note expires after a month, unless its topic is listed here.
_LIFETIMES = {
    # These only serve to check that a rule quotes what the person typed.
    "prompt": DAY,
    "prompt use": DAY,
    "transcript": DAY,
    # A user would miss these.
    "quote": FOR_GOOD,
    "usage": FOR_GOOD,
    "personal usage": FOR_GOOD,
    "learn marks": FOR_GOOD,
    "learn answer": FOR_GOOD,
    "learn plans": FOR_GOOD,
    "checkout": FOR_GOOD,
    "review checkout": FOR_GOOD,
    "imported file": FOR_GOOD,
    # These say when something last happened, however long ago.
    "idle": FOR_GOOD,
    "status": FOR_GOOD,
    "upkeep": FOR_GOOD,
}

_SCHEMA = (
    "CREATE TABLE notes (id INTEGER PRIMARY KEY, topic, key, value, written, lifetime)",
    "CREATE INDEX by_key ON notes (topic, key)",
    "CREATE INDEX by_age ON notes (lifetime, written)",
    "PRAGMA user_version = 1",
)
_INSERT = "INSERT INTO notes (topic, key, value, written, lifetime) VALUES (?, ?, ?, ?, ?)"
_SELECT = "SELECT id, topic, key, value FROM notes"
_UNEXPIRED = "(lifetime IS NULL OR abs(written - ?) <= lifetime)"
_WAIT_SECONDS = 5

Result = TypeVar("Result")
# The connections that are free, while `kept_open` holds. A thread takes one out to use it.
_kept: list[sqlite3.Connection] | None = None
is_untouched = False  # True during a dry run: see `untouched`.


class StateError(OSError):
    """The file cannot be used: its folder is not writable, say, or the disk is full."""


class Row(NamedTuple):
    id: int
    topic: str
    key: list[str]
    value: Any


class Notes:
    """The notes under one topic and key, oldest first. Writing may raise `StateError`."""

    def __init__(self, topic: str, *key: str) -> None:
        self.topic, self.key = topic, key

    def read(self) -> list[Any]:
        return _look(self._read)

    def last(self, default: Any = None) -> Any:
        notes = self.read()
        return notes[-1] if notes else default

    def add(self, *values: object) -> None:
        _change(lambda db: _insert(db, [(self.topic, self.key, value) for value in values]))

    def replace(self, *values: object) -> None:
        self.update(lambda _: values)

    def update(self, change: Callable[[list[Any]], Iterable[object]]) -> list[Any]:
        """Replace the notes by what `change` makes of them, and return the old ones.

        No other process writes in between. `change` must not use the local state itself.
        """

        def swap(db: sqlite3.Connection) -> list[Any]:
            before = self._read(db)
            db.execute("DELETE FROM notes WHERE topic = ? AND key = ?", self._address())
            _insert(db, [(self.topic, self.key, value) for value in change(before)])
            return before

        return _change(swap)

    def take(self) -> list[Any]:
        """Delete the notes and return them. Of two hooks that try at once, one gets them."""
        return self.update(lambda _: ()) if self.read() else []

    def _address(self) -> tuple[str, str]:
        return self.topic, json.dumps(self.key)

    def _read(self, db: sqlite3.Connection) -> list[Any]:
        return [row.value for row in _select(db, "topic = ? AND key = ?", *self._address())]


def path() -> str:
    return os.path.join(state_dir(), "state.sqlite")


@contextmanager
def kept_open() -> Iterator[None]:
    """Let the block's operations share a connection: opening one costs more than most of them."""
    global _kept
    kept = _kept = []
    try:
        yield
    finally:
        _kept = None
        while kept:
            kept.pop().close()


@contextmanager
def untouched() -> Iterator[None]:
    """For a dry run: in the block no note is written, and a cache is kept in memory."""
    global is_untouched
    is_untouched = True
    try:
        yield
    finally:
        is_untouched = False


def rows(topic: str) -> list[Row]:
    """The notes of a topic, under any key."""
    return _look(lambda db: _select(db, "topic = ?", topic))


def clone_key(location: Location) -> str:
    """The key of a clone's notes. The clone keeps it, so they stay its own when it is moved."""
    file = location.local("state-key")
    if not (os.path.exists(file) or is_untouched):
        with suppress(OSError):  # A read-only clone has no notes.
            _give_key(location, file)
    return (files.read_if_present(file) or b"").decode("latin-1") or location.root


def note_usage(
    location: Location, project: str, session: str | None, count: str, rules: Iterable[str]
) -> None:
    """Add one to a count of each of these rules, for `spool` to sum. It is never worth an error."""
    if names := list(rules):
        now = clock.stamp(clock.current())
        use = {"session": session, "ts": now, "project": project, "count": count, "rules": names}
        with suppress(OSError):
            Notes("usage", clone_key(location)).add(use)


def expire() -> None:
    """Delete what has expired. Notes far in the future go too: the clock was set back."""
    statement = "DELETE FROM notes WHERE lifetime > 0 AND abs(written - ?) > lifetime"
    with suppress(StateError):
        _change(lambda db: db.execute(statement, [_now()]))


def search(is_wanted: Callable[[Row], bool]) -> list[Row]:
    """Look through every note, expired or not. Unlike `read`, this raises if it cannot look."""
    if not os.path.isdir(state_dir()):
        return []
    return list(filter(is_wanted, _use(lambda db: _decoded(db.execute(_SELECT)))))


def erase(doomed: Iterable[Row]) -> None:
    """Delete the notes, and write the file anew so that no unused part of a page holds them."""
    if os.path.isdir(state_dir()):
        ids = [(row.id,) for row in doomed]
        _change(lambda db: db.executemany("DELETE FROM notes WHERE id = ?", ids))
        _use(lambda db: db.executescript("PRAGMA temp_store = MEMORY; VACUUM"))


def _now() -> float:
    return clock.current().timestamp()


def _select(db: sqlite3.Connection, condition: str, *arguments: str) -> list[Row]:
    query = f"{_SELECT} WHERE {condition} AND {_UNEXPIRED} ORDER BY id"
    return _decoded(db.execute(query, (*arguments, _now())))


def _decoded(stored: Iterable[tuple[int, str, str, str]]) -> list[Row]:
    try:
        return [Row(n, topic, json.loads(key), json.loads(text)) for n, topic, key, text in stored]
    except (ValueError, TypeError):
        raise _Garbled from None


class _Garbled(sqlite3.DatabaseError):
    """Damage inside a value, which SQLite does not notice."""

    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


def _look(read: Callable[[sqlite3.Connection], list[Result]]) -> list[Result]:
    """State that cannot be read counts as empty, so that rules and guards work without it."""
    try:
        is_there = os.path.exists(path() if is_untouched else state_dir())
        return _use(read) if is_there else []
    except StateError:
        return []


def _change(write: Callable[[sqlite3.Connection], Result]) -> Result:
    def in_transaction(db: sqlite3.Connection) -> Result:
        with db:
            db.execute("BEGIN IMMEDIATE")
            return write(db)

    if is_untouched:
        raise StateError("a dry run writes nothing")
    return _use(in_transaction)


def _use(work: Callable[[sqlite3.Connection], Result]) -> Result:
    """Do the work, and if the file turns out to be damaged, heal it and try once more."""
    try:
        try:
            return _attempt(work)
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0)
            if code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                _heal()
            elif code != sqlite3.SQLITE_READONLY_DBMOVED:  # Another process has just healed it.
                raise
        return _attempt(work)
    except (sqlite3.Error, OSError) as error:
        raise StateError(f"cannot use {path()}: {error}") from error


def _attempt(work: Callable[[sqlite3.Connection], Result]) -> Result:
    """After an error the connection is always closed, since the file may have been replaced."""
    try:
        db = (_kept or []).pop()
    except IndexError:  # Asking first would race with another thread.
        db = _connect(path())
    try:
        if not _version(db):
            _create(db)
        result = work(db)
    except BaseException:
        db.close()
        raise
    if (kept := _kept) is None:
        db.close()
    else:
        kept.append(db)
    return result


def _connect(file: str) -> sqlite3.Connection:
    if not os.path.exists(file):
        os.makedirs(os.path.dirname(file), exist_ok=True)
        os.close(os.open(file, os.O_CREAT, 0o600))  # It holds the user's words.
    db = sqlite3.connect(file, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
    db.text_factory = lambda data: data.decode("utf-8", "replace")
    # Waiting for the disk would cost a hook more than all its work. `_heal` is for a power cut.
    db.executescript("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON")
    return db


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _create(db: sqlite3.Connection) -> None:
    """Make the table, with what earlier releases kept in files of their own."""
    from vaultbrain.store import old_state

    with db:
        db.execute("BEGIN IMMEDIATE")
        if _version(db):
            return
        for statement in _SCHEMA:
            db.execute(statement)
        _insert(db, old_state.of_machine())
    old_state.remove_from_machine()


def _give_key(location: Location, file: str) -> None:
    """A kill before the key is written leaves the old files, which the next try reads again."""
    from filelock import FileLock

    from vaultbrain.store import old_state

    os.makedirs(location.local(), exist_ok=True)
    with FileLock(f"{file}.lock"):
        if os.path.exists(file):
            return
        key = os.urandom(8).hex()
        if old := list(old_state.of_clone(location, key)):
            _change(lambda db: _insert(db, old))
        files.write_atomically(file, key.encode())
        old_state.remove_from_clone(location)


def _insert(db: sqlite3.Connection, notes: Iterable[tuple[str, Sequence[str], object]]) -> None:
    now = _now()
    for topic, key, value in notes:
        lifetime = _LIFETIMES.get(topic, MONTH)
        db.execute(_INSERT, (topic, json.dumps(key), json.dumps(value), now, lifetime))


def _heal() -> None:
    """Replace the file by one with every note that can still be read."""
    from filelock import FileLock

    with FileLock(f"{path()}.lock", timeout=_WAIT_SECONDS):
        if _is_sound():
            return  # Another process was first.
        files.remove(fresh := f"{path()}.new")
        with closing(_connect(fresh)) as db, db:
            db.execute("BEGIN")
            for statement in _SCHEMA:
                db.execute(statement)
            db.executemany(_INSERT, _salvaged())
        files.replace(fresh, path())


def _is_sound() -> bool:
    try:
        with closing(_connect(path())) as db:
            _decoded(db.execute(_SELECT))
            return bool(db.execute("PRAGMA integrity_check").fetchall() == [("ok",)])
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise
        return False


def _salvaged() -> Iterator[list[object]]:
    """Read the notes one by one, and cross a damaged page in steps that double."""
    query = "SELECT * FROM notes WHERE id > ? ORDER BY id LIMIT 1"
    with closing(sqlite3.connect(path(), timeout=_WAIT_SECONDS)) as db:
        db.execute("PRAGMA writable_schema = ON")  # Else a file that was cut short is refused.
        after, step = 0, 1
        while step < 1 << 40:
            try:
                found = db.execute(query, (after,)).fetchone()
            except sqlite3.DatabaseError:
                after, step = after + step, step * 2
                continue
            if found is None:
                return
            after, step = max(found[0], after + 1), 1
            with suppress(_Garbled):
                _decoded([found[:4]])
                yield found[1:]
