"""Each client's state, for `doctor`: is it connected, does it work, and if not, why."""

import json
import os
import shutil
import time
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vaultbrain.clients import CLIENTS, module_of
from vaultbrain.clients.connection import Connection, SharedHooks
from vaultbrain.clients.stored import MISSHAPEN, stamp_of
from vaultbrain.records import json_text
from vaultbrain.session import state
from vaultbrain.store import local_state
from vaultbrain.store.checkouts import holds_home
from vaultbrain.store.location import OFF
from vaultbrain.store.projects import Project, identify

_LINGER_SECONDS = 3600
_NEVER_RAN = (
    "no hook has run yet. Start a session here, and trust the folder if you are asked. "
    "If this stays, your organisation's settings may allow only its own hooks"
)
_FAILED_TO = {
    state.RUN: "a hook failed",
    state.CAPTURE: "could not write to the vault",
    state.READ: "could not read the vault",
    state.CURATE: "idle curation failed",
    "learn": "the daily `vaultbrain learn` failed",
}


@dataclass
class ClientCheck:
    client: str
    connected: bool
    summary: str
    last_captured: str | None
    last_injected: str | None
    problems: list[str] = field(default_factory=list)
    is_shared: bool = False  # Served by the project's shared hooks alone.
    warnings: list[str] = field(default_factory=list)


def client_checks(directory: str | os.PathLike[str]) -> list[ClientCheck]:
    project = identify(directory)
    return [_check(client, project) for client in CLIENTS]


def _check(client: str, project: Project) -> ClientCheck:
    scopes = {"this project": Connection(client, project), "the user": Connection(client, None)}
    connected = {scope: connection for scope, connection in scopes.items() if connection.exists}
    steps, cure = (state.CAPTURE, state.INJECT), f"run `vaultbrain connect {client}`"
    captured, injected = (_stamp(_last(client, s, "ok", project.name)["at"]) for s in steps)
    check = ClientCheck(client, True, "", captured, injected)
    if connected:
        check.summary = (
            f"connected for {' and '.join(connected)};"
            f" last captured {captured or 'never'}, last injected {injected or 'never'}"
            f"{'' if project.captures else '; this project has opted out of capture'}"
        )
        _check_hooks(check, project, list(connected.values()))
    elif not holds_home(project.root) and SharedHooks(client, project).is_in_place:
        check.is_shared, check.problems = True, _troubles(client, project.name)
        check.summary = "the project's shared hooks give and check its rules;"
        check.summary += f" to keep what you teach the agent too, {cure}"
        if not shutil.which("vaultbrain"):
            check.problems.append("the shared hooks cannot find `vaultbrain`; put it on the PATH")
    else:
        check.connected, check.summary = False, f"not connected here; {cure}"
    return check


def _check_hooks(check: ClientCheck, project: Project, connections: list[Connection]) -> None:
    client, problems = check.client, check.problems
    problems += [text for each in connections for text in each.drift()]
    problems += _troubles(client, project.name)
    if switch := switched_off(client, Path(project.root)):
        problems.append(f"no hook runs, because of {switch}; take that setting out")
    if os.environ.get("VAULTBRAIN_HOOKS", "").lower() in OFF:
        problems.append("no hook acts while VAULTBRAIN_HOOKS is off; unset it")
    # Trust is given to a hook's exact text, so hooks that have changed need it again.
    step, ran = module_of(client).LAST_STEP, _last(client, state.RUN, "ok", "")["at"]
    hooks = [each.edits[0].path for each in connections]
    if step and not switch and any(ran < path.stat().st_mtime for path in hooks if path.exists()):
        problems.append(f"no hook has run yet. {step}")
    check.warnings = [] if ran or problems else [_NEVER_RAN]


def switched_off(client: str, root: Path) -> str | None:
    """The setting and file that keep our hooks from running in a project, if any do."""
    for name, off, paths in module_of(client).switches(root):
        held = [(value, path) for path in paths if (value := _setting(path, name)) is not None]
        for value, path in held if isinstance(off, str) else held[:1]:  # Lists add up.
            if isinstance(value, list) and off in value:
                return f'"{off}" under {name} in {path}'
            if bool(value) == off:
                return f"{name} in {path}"
    return None


def _setting(path: Path, name: str) -> Any:
    """The value under a dotted name, or None if it is not there or cannot be read."""
    try:
        text = path.read_text("utf-8-sig")
        is_toml = path.suffix == ".toml"
        value = tomllib.loads(text) if is_toml else json.loads(json_text.without_comments(text))
        for key in name.split("."):
            value = value[key]
    except (OSError, *MISSHAPEN):
        return None
    return value


def _troubles(client: str, project: str) -> list[str]:
    """What went wrong in each step, here or in no project, unless the step has worked since."""
    found = []
    for step, failure in _FAILED_TO.items():
        trouble = _last(client, step, "trouble", project, "")
        when = trouble["at"]
        # One kind of hook may fail every time while the others, in between, run well.
        lingers = step == state.RUN and time.time() - when < _LINGER_SECONDS
        if when and (lingers or when >= _last(client, step, "ok", project, "")["at"]):
            found.append(f"{failure} at {_stamp(when)}: {trouble['cause']}")
    try:
        local_state.Notes("doctor").replace(time.time())
    except local_state.StateError as error:
        found.append(f"hooks cannot keep their notes: {error}. Make it a file that you can write")
    return found


def _last(client: str, step: str, result: str, *projects: str) -> dict[str, Any]:
    notes = (state.results(client, step, result, each).last({"at": 0}) for each in projects)
    return dict(max(notes, key=lambda note: note["at"]))


def _stamp(seconds: float) -> str | None:
    return stamp_of(int(seconds) * 1000) if seconds else None
