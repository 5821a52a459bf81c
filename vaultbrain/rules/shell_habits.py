"""Watching shell commands for repairs and habits. Hooks call this for every command."""

from __future__ import annotations

import os

from vaultbrain.learning.detection import shell as commands

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from vaultbrain.learning.detection.signal import Signal

_SESSIONS_FOR_A_HABIT = 3
_FAILURES_KEPT = 6


def watch_command(
    state_dir: str, project: str, session: str, command: str, ok: bool
) -> Signal | None:
    """Note a finished command; return the repair or habit that it completes, if any."""
    if (parsed := commands.parse(command)) is None:
        return None
    import json

    from vaultbrain.store import files

    path = os.path.join(state_dir, f"{_mark(project)}.json")
    before = files.read_if_present(path) or b"{}"
    try:
        state = {"failed": {}, "habits": {}} | json.loads(before)
    except (ValueError, TypeError):
        state = {"failed": {}, "habits": {}}
    twins = [_mark(f"{session} {mark}") for mark in commands.twin_marks(parsed).values()]
    signal = None
    if ok:
        failed = [state["failed"].pop(twin) for twin in twins if twin in state["failed"]]
        habit = _habit(state["habits"], parsed, _mark(session))
        signal = (commands.repair(failed[0], parsed) if failed else None) or habit
    else:
        recent = [*state["failed"].items(), *((twin, parsed.tool) for twin in twins)]
        state["failed"] = dict(recent[-_FAILURES_KEPT:])
    if (after := json.dumps(state).encode()) != before:
        files.write_atomically(path, after)
    return signal


def _habit(habits: dict[str, Any], command: commands.Command, session: str) -> Signal | None:
    """A rival that works too starts the count again."""
    tool = command.tool.split()[0]
    if (family := commands.FAMILY.get(tool)) is None:
        return None
    chosen, sessions = habits.get(family, (tool, []))
    sessions = sessions if chosen == tool else []
    if session in sessions or len(sessions) >= _SESSIONS_FOR_A_HABIT:
        return None
    habits[family] = (tool, [*sessions, session])
    return commands.habit(tool) if len(sessions) + 1 == _SESSIONS_FOR_A_HABIT else None


def _mark(text: str) -> str:
    """A checksum tells commands apart without keeping them, and costs less to load than a hash."""
    import zlib

    return f"{zlib.crc32(text.encode('utf-8', 'replace')):08x}"
