"""The one cache: an SQLite file that can be lost or damaged at any time.

It holds a commit's records (filled by `cache_update`), each project's index of rules (filled by
`rules.index_build`), and answers that are slow to work out. Every query goes through `Cache`, which
replaces a damaged file, fills it again and repeats the query, so no caller ever sees the damage.
Reading takes the standard library alone.
"""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self, TypeVar

from vaultbrain.errors import VaultBusy
from vaultbrain.store import files, local_state
from vaultbrain.store.location import Location, state_dir
from vaultbrain.version import __version__

Result = TypeVar("Result")

_FILE = f"records-2-{__version__}.sqlite"
_IN_MEMORY = ":memory:"
_WAIT_SECONDS = 60
_KEPT_SECONDS = 30 * 86400
# What other builds left in the cache's folder starts with one of these.
_LEFTOVERS = ("records-", "rules", "checks", "experience.json", "spool.events")

# SQLite notices most damage, but not damage to the last page of a long value. So each long value
# is JSON, stands last in its row, and is parsed as it is fetched: its type is PARSED.
_TABLES = """
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value PARSED TEXT);
CREATE TABLE IF NOT EXISTS records (
    path TEXT PRIMARY KEY, kind TEXT, agent TEXT, id TEXT, shelf TEXT,
    fields PARSED TEXT, problem PARSED TEXT);
CREATE INDEX IF NOT EXISTS by_id ON records (kind, id, agent);
CREATE INDEX IF NOT EXISTS by_shelf ON records (kind, shelf);
CREATE INDEX IF NOT EXISTS faulty ON records (kind) WHERE problem IS NOT NULL;
CREATE TABLE IF NOT EXISTS phrases (
    agent TEXT, term TEXT, other TEXT, path TEXT, text TEXT, kind TEXT, project TEXT, strength INT);
CREATE INDEX IF NOT EXISTS by_term ON phrases (agent, term, other);
CREATE INDEX IF NOT EXISTS by_path ON phrases (path);
CREATE TABLE IF NOT EXISTS seen (key TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS indexes (subject TEXT PRIMARY KEY, made REAL, header PARSED TEXT);
CREATE TABLE IF NOT EXISTS given (
    subject TEXT, rank INT, entry PARSED TEXT, PRIMARY KEY (subject, rank));
CREATE TABLE IF NOT EXISTS terms (
    subject TEXT, term BLOB, holders PARSED TEXT, PRIMARY KEY (subject, term));
CREATE TABLE IF NOT EXISTS cues (
    subject TEXT, place TEXT, cue BLOB, rank INT, id TEXT, rule PARSED TEXT);
CREATE INDEX IF NOT EXISTS by_place ON cues (subject, place, cue);

CREATE TABLE IF NOT EXISTS answers (name TEXT PRIMARY KEY, made REAL, answer PARSED TEXT);
PRAGMA user_version = 1;
COMMIT;
"""


def _parse(data: bytes) -> Any:
    try:
        return json.loads(data.decode())
    except ValueError:
        raise sqlite3.DatabaseError("a value is damaged") from None


sqlite3.register_converter("PARSED", _parse)


class Cache:
    def __init__(self, location: Location | None) -> None:
        """With no vault it is the machine's, and holds the rules that projects keep themselves."""
        self._location = location
        self._path = location.cache(_FILE) if location else os.path.join(state_dir(), _FILE)
        if local_state.is_untouched:
            self._path = _IN_MEMORY
        self._db: sqlite3.Connection | None = None
        self._refills: dict[str, Callable[[], None]] = {}
        self._failures = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """The next query opens the file again."""
        if self._db:
            self._db.close()
            self._db = None

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        return self._healing(lambda db: db.execute(query, values).fetchall())

    def write(self, change: Callable[[sqlite3.Connection], object]) -> None:
        """Make a change in one transaction. This ends a `snapshot`."""

        def transaction(db: sqlite3.Connection) -> None:
            db.commit()
            db.execute("BEGIN IMMEDIATE")
            with db:
                change(db)

        self._healing(transaction)

    def snapshot(self) -> None:
        """Let the queries that follow see the file as it is now, whatever others write."""
        self._healing(lambda db: db.executescript("BEGIN"))

    def require(self, part: str, fill: Callable[[], None]) -> None:
        """Call `fill` now, and again whenever the file has had to be replaced."""
        self._refills.pop(part, None)
        fill()
        self._refills[part] = fill

    def follow(self, commit: str) -> None:
        """Make the records those of this commit."""

        def fill() -> None:
            if (location := self._location) and not self.is_at(commit):
                from vaultbrain.store.cache_update import update

                self.write(lambda db: update(db, location, commit))

        self.require("records", fill)

    def is_at(self, commit: str) -> bool:
        return bool(self.meta("commit") == commit)

    def meta(self, key: str) -> Any:
        found = self.rows("SELECT value FROM meta WHERE key = ?", [key])
        return found[0][0] if found else None

    def recall(self, name: str, version: object) -> Any:
        """Return the answer that was remembered for this version of its inputs, or None."""
        for (kept,) in self.rows("SELECT answer FROM answers WHERE name = ?", [ascii(name)]):
            if kept["version"] == ascii(version):
                return kept["value"]
        return None

    def remember(self, name: str, version: object, value: object) -> None:
        kept = json.dumps({"version": ascii(version), "value": value})

        def change(db: sqlite3.Connection) -> None:
            db.execute("DELETE FROM answers WHERE made < ?", [oldest_kept()])
            db.execute("REPLACE INTO answers VALUES (?, ?, ?)", [ascii(name), time.time(), kept])

        self.rows("PRAGMA busy_timeout = 100")
        with suppress(VaultBusy):  # Working it out again is quicker than waiting for a rebuild.
            self.write(change)
        self.rows(f"PRAGMA busy_timeout = {_WAIT_SECONDS * 1000}")

    def _healing(self, action: Callable[[sqlite3.Connection], Result]) -> Result:
        while True:
            try:
                self._db = self._db or _connect(self._path)
                return action(self._db)
            # SQLite's message may quote junk, and a junk length may look like a lack of memory.
            except (sqlite3.DatabaseError, OSError, UnicodeDecodeError, MemoryError) as error:
                if _is_busy(error):
                    raise VaultBusy("the cache is being rebuilt; try again") from None
                if self._path == _IN_MEMORY:
                    raise
            self._replace()

    def _replace(self) -> None:
        """Start on a new file. If that keeps failing, as in a read-only vault, use memory."""
        self.close()
        self._failures += 1
        try:
            for suffix in ("-wal", "-shm", ""):
                files.remove(self._path + suffix)
        except OSError:
            self._path = _IN_MEMORY
        if self._failures > 2:
            self._path = _IN_MEMORY
        for part, fill in list(self._refills.items()):
            self.require(part, fill)


def oldest_kept() -> float:
    """Checkouts come and go, so what was made before this time is dropped."""
    return time.time() - _KEPT_SECONDS


def _connect(path: str) -> sqlite3.Connection:
    if path != _IN_MEMORY and not os.path.exists(path):
        os.makedirs(folder := os.path.dirname(path), exist_ok=True)
        for name in os.listdir(folder):
            if name.startswith(_LEFTOVERS) and not name.startswith(_FILE):
                files.discard(os.path.join(folder, name))
    db = sqlite3.connect(
        path,
        timeout=_WAIT_SECONDS,
        detect_types=sqlite3.PARSE_DECLTYPES,
        isolation_level=None,
        check_same_thread=False,
    )
    try:
        db.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA cell_size_check = ON"
        )
        _create_tables(db)
    except BaseException:
        db.close()
        raise
    return db


def _create_tables(db: sqlite3.Connection) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while db.execute("PRAGMA user_version").fetchone() == (0,):
        try:
            db.executescript(_TABLES)
        except sqlite3.OperationalError as error:
            # Of two processes that switch to WAL together, one is refused without a wait.
            if not _is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _is_busy(error: Exception) -> bool:
    return str(getattr(error, "sqlite_errorname", "")).startswith("SQLITE_BUSY")
