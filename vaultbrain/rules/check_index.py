"""A project's checked rules, filed so that a hook finds the few that a call could break.

The file is a cache. While it is fresh, reading it needs no `Reader`, and no SQLite.
"""

from __future__ import annotations

import marshal
import os
import sys
import time

from vaultbrain import __version__
from vaultbrain.records import actions
from vaultbrain.store import files
from vaultbrain.store.usage_notes import PERSONAL_RULES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Iterator

    from vaultbrain.learning.checks.deeds import Deeds
    from vaultbrain.learning.shell_line import Command
    from vaultbrain.records.rule import Rule
    from vaultbrain.store.location import Location

_LONGEST_LIFE = 86400
_RULE_NEWS = (actions.RULE.encode(), actions.FORGET.encode())
# Each cue is some text that a call must hold for its rule to matter, in one of these.
_COMMAND, _PATH, _ADDED = range(3)


class CheckIndex:
    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self.guarded = False
        self._rules: list[bytes] = []
        self._cues: list[list[tuple[str, int]]] = [[], [], []]
        for rule in rules:
            self._file(rule)

    def __bool__(self) -> bool:
        return bool(self._rules)

    def near(self, deeds: Deeds) -> list[Rule]:
        """The rules that these deeds might touch, strongest first."""
        words = (word for command, _ in deeds.runs for word in _spellings(command))
        ran = " ".join([*words, deeds.unclear]).strip()
        texts = (ran, "\n".join(deeds.writes), "\n".join(deeds.writes.values()))
        found = {
            number
            for text, cues in zip(texts, self._cues, strict=True)
            if text
            for cue, number in cues
            if cue in text
        }
        return [marshal.loads(self._rules[number]) for number in sorted(found)]

    def rule(self, name: str) -> Rule | None:
        near = (marshal.loads(data) for data in self._rules if name.encode() in data)
        return next((rule for rule in near if rule["id"] == name), None)

    def _file(self, rule: Rule) -> None:
        from vaultbrain.records.markdown import for_agents

        said = rule["rule"] + (f" ({rule['trigger']})" if rule.get("trigger") else "")
        kept = {name: rule.get(name) for name in ("id", "check", "guard", "paths")}
        for place, cue in set(_cues(rule)):
            self._cues[place].append((cue, len(self._rules)))
        self._rules.append(marshal.dumps(kept | {"rule": for_agents(said)}))
        self.guarded |= bool(rule.get("guard"))


def load(location: Location, project: str, stacks: Collection[str]) -> CheckIndex:
    asked = f"{project} {sorted(stacks)}"
    path = location.cache("checks", f"{int.from_bytes(os.fsencode(asked)) % 65521}.bin")
    version = ascii([asked, _version(location)])
    try:
        kept, spool, (since, until), fields = marshal.loads(files.read_if_present(path) or b"")
        if kept == version and since <= time.time() < until and not _has_news(location, *spool):
            index = CheckIndex()
            vars(index).update(fields)
            return index
    except (EOFError, ValueError, TypeError):
        pass  # There is none yet, or it is damaged.
    spool = _spool_end(location)  # Before reading, so that what arrives meanwhile is news.
    index, life = _build(location, project, stacks)
    span = (time.time(), time.time() + life)
    try:  # noqa: SIM105 - contextlib is too slow an import for hooks.
        files.write_atomically(path, marshal.dumps((version, spool, span, vars(index))))
    except OSError:
        pass  # A read-only vault is only slower.
    return index


def _build(location: Location, project: str, stacks: Collection[str]) -> tuple[CheckIndex, float]:
    """Also return for how many seconds none of the rules can fade."""
    from vaultbrain.learning.rules.confidence import next_decay
    from vaultbrain.records.rule import checked
    from vaultbrain.rules.reading import given_rules
    from vaultbrain.store.reader import Reader

    with Reader(location) as reader:
        given = (rule for rule in given_rules(reader, project, stacks) if rule.get("check"))
        rules = [rule | {"check": checked(rule["check"])} for rule in given]
        lives = (next_decay(rule, reader.now, reader.policy) - reader.now for rule in rules)
        return CheckIndex(rules), min([_LONGEST_LIFE, *(life.total_seconds() for life in lives)])


def _version(location: Location) -> list[object]:
    """What `rules.version` covers, but for the spool, told from the files alone."""
    local = [files.listing(location.local(name), "") for name in ("outbox", "sealing")]
    own = _identity(location.local(PERSONAL_RULES))
    clock = os.environ.get("VAULTBRAIN_NOW")
    return [__version__, sys.hexversion, clock, location.head(), local, own]


def _identity(path: str) -> tuple[int, int, int] | None:
    try:
        stat = os.stat(path)
    except FileNotFoundError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns


def _spool_end(location: Location) -> tuple[int, int]:
    return (_identity(location.spool) or (0, 0))[:2]


def _has_news(location: Location, inode: int, size: int) -> bool:
    """Most of what is appended to the spool is dispatches, which change no rule."""
    now = _spool_end(location)
    if now == (inode, size):
        return False
    if size and (now[0] != inode or now[1] < size):
        return True
    added = (files.read_if_present(location.spool, size) or b"").lower()
    return any(action in added for action in _RULE_NEWS)


def _spellings(command: Command) -> list[str]:
    return [*command.typed, *command.words[:1], *(words[0] for words in command.wrappers)]


def _cues(rule: Rule) -> Iterator[tuple[int, str]]:
    from vaultbrain.learning.checks.command_match import launched, named
    from vaultbrain.learning.rules import globs

    check = rule["check"]
    for kind in ("never_run", "must_run"):
        for wanted in filter(None, map(named, check.get(kind, ()))):
            program, *rest = launched(wanted.words) if kind == "must_run" else wanted.words
            plain = (word for word in rest if word[:1] != "-" and word.replace("-", "").isalnum())
            yield _COMMAND, max([program, *plain], key=len)
    watched = (rule.get("paths") or ["*"]) if "must_run" in check else []
    for pattern in (*check.get("never_edit", ()), *watched):
        for glob in globs.expanded(pattern) if pattern[:1] != "!" else ():
            pieces = glob.replace("\\", "/").replace("*", "/").replace("?", "/").partition("[")[0]
            yield (
                _PATH,
                max((p for p in pieces.strip().split("/") if p != "."), key=len, default=""),
            )
    for text in check.get("never_write", ()):
        yield _ADDED, text
