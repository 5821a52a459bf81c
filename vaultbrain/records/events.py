"""Events: from what any program may append, to the form that the ledger keeps."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, TypedDict, cast

from vaultbrain.errors import InvalidInput
from vaultbrain.records import actions, clock, limits, spelling
from vaultbrain.records.digest import digest, forgotten, is_forgotten
from vaultbrain.records.redaction import is_secret_name, redact, scrubbed
from vaultbrain.records.spelling import normalise_project
from vaultbrain.records.text import one_line

SUCCESS, FAILURE, UNKNOWN = "success", "failure", "unknown"
FREE_TEXT = ("task_signature", "text")

_SPELLINGS = {"demigod": "ecc_agent", "verification_sample": "verification"}
_OUTCOMES = {name: name for name in (SUCCESS, FAILURE, UNKNOWN, "superseded")} | {"failed": FAILURE}
_REQUIRED = {
    actions.DISPATCH: ("god", "task_signature", "ecc_agent"),
    actions.AMENDMENT: ("dispatch_id", "outcome"),
}


class Event(TypedDict, total=False):
    action: str
    id: str
    ts: str
    contributor: str
    dropped: str
    session: str
    project: str
    stack: str
    stacks: list[str]
    # Of the product's own events. Any program may have written them, so they may hold anything.
    data: Any
    text: Any
    # Of a dispatch, or a later outcome for one.
    god: str
    ecc_agent: str
    task_signature: str | dict[str, str]
    dispatch_id: str
    parent: str
    outcome: str
    witness: str
    duration_ms: int
    tokens_used: dict[str, int]
    skill_equipped: str
    mcp_enabled: str
    instinct_id: str
    advice: str
    short_circuited: bool
    verification: bool


def as_event(fields: Mapping[str, object]) -> Event:
    """Only for the type checker, which cannot follow fields that are picked by name."""
    return cast(Event, fields)


def normalise(raw: object) -> Event:
    """Check and redact an event, and keep only the fields that the vault knows."""
    if not isinstance(raw, dict):
        raise InvalidInput("an event must be a JSON object")
    given = spelling.folded_keys({str(key): value for key, value in raw.items()})
    given = {_SPELLINGS[key]: given.pop(key) for key in _SPELLINGS if key in given} | given
    action = _name("action", given.get("action", actions.DISPATCH)).lower()
    if action == actions.AMENDMENT and "dispatch_id" not in given and "task_signature" in given:
        action = actions.DISPATCH  # It names no earlier dispatch, and describes a whole one.
    readers = _OWN if action.startswith(actions.OWN_PREFIX) else _READERS.get(action, _OTHER)
    event: dict[str, object] = {"action": action}
    for field, value in given.items():
        if field in readers and (read := readers[field](field, value)) not in ("", [], {}):
            event[field] = read
    # What is not kept still tells two events apart.
    dropped = {field: given[field] for field in given.keys() - readers.keys() - {"action"}}
    if dropped and "id" not in event:
        event["dropped"] = digest(dropped)[:16]
    if missing := [field for field in _REQUIRED.get(action, ()) if field not in event]:
        raise InvalidInput(f"a {action} event needs {', '.join(missing)}")
    return as_event(event)


def identified(event: Event, ts: str, contributor: str) -> Event:
    """Give a normalised event the time, identity and contributor that it lacks."""
    event = {"ts": ts, "contributor": contributor} | event
    return event if "id" in event else event | {"id": content_id(event)}


def content_id(event: Event) -> str:
    """Two people who import one feed have the same events, so the contributor is left out."""
    ignored = "" if event["action"].startswith(actions.OWN_PREFIX) else "contributor"
    return digest({k: v for k, v in blanked(event).items() if k != ignored})[:24]


def blanked(event: Event) -> Event:
    """Return the event as it is hashed, and as `forget` leaves it."""
    return as_event({k: forgotten(v) if k in FREE_TEXT else v for k, v in event.items()})


def scanned(event: Event) -> Event:
    """Take out the secrets that only the slower scanner finds. The event keeps its id."""
    return as_event({k: scrubbed(v) if k in FREE_TEXT else v for k, v in event.items()})


def key_of(event: Event) -> str:
    """Return the short, fixed-width form of an event's identity."""
    return digest(event["id"])[:16]


def handle_key(dispatch_id: str) -> str:
    """Return the key under which amendments and children find a dispatch."""
    return digest(["dispatch", dispatch_id])[:16]


def dispatch_keys(dispatch_id: str) -> tuple[str, str]:
    """Return both keys that an amendment may mean: a `dispatch_id`, or an event's own id."""
    return handle_key(dispatch_id), key_of({"id": dispatch_id})


def fold_order(event: Event) -> tuple[str, str]:
    return clock.order(event["ts"]), event["id"]


def signature(event: Event) -> str:
    """Return a dispatch's text, which is empty once forgotten."""
    text = event.get("task_signature")
    return text if isinstance(text, str) else ""


def free_texts(event: Event) -> list[object]:
    """Return the values of free text that have not been forgotten."""
    held = (event.get(name) for name in FREE_TEXT if name in event)
    return [text for text in held if not is_forgotten(text)]


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from strings_in(child)


def stacks_of(event: Event) -> list[str]:
    return sorted({*event.get("stacks", ()), *spelling.texts(event.get("stack", ""))})


@lru_cache(maxsize=1024)  # Keys and short values come again in every event.
def _clean(text: str) -> str:
    return redact(text.encode("utf-8", "replace").decode())


def _name(field: str, value: Any) -> str:
    if isinstance(value, list) and field in ("skill_equipped", "mcp_enabled", "stack"):
        value = ", ".join(_name(field, item) for item in value)
    name = spelling.text(value)
    if not isinstance(name, str) or not name.isprintable():
        raise InvalidInput(f"{field} must be one line of text")
    if len(name) > limits.NAME_CHARACTERS:
        raise InvalidInput(f"{field} is over the limit of {limits.NAME_CHARACTERS} characters")
    return _unless_secret(name)


@lru_cache(maxsize=4096)
def _unless_secret(name: str) -> str:
    """Two ids that both look like secrets must stay two ids."""
    return f"redacted-{digest(name)[:16]}" if is_secret_name(name) else name


def _agent(field: str, value: Any) -> str:
    name = _name(field, value)
    if ".." in name.replace("\\", "/").split("/") or name.startswith(("/", "\\")):
        raise InvalidInput(f"{field} is {name!r}, which is a path; give the agent's name")
    return name


def _keyword(field: str, value: Any) -> str:
    return _name(field, value).lower()


def _keywords(field: str, value: Any) -> list[str]:
    items = spelling.texts(value)
    if not isinstance(items, list):
        raise InvalidInput(f"{field} must be a list of names")
    return [_keyword(field, item) for item in items]


def _project(field: str, value: Any) -> str:
    return _name(field, normalise_project(value) if isinstance(value, str) else value)


def _time(field: str, value: Any) -> str:
    return clock.stamp(clock.parse(value, field))


def _signature(field: str, value: Any) -> Any:
    if is_forgotten(value):
        return _nested(field, value)
    if not isinstance(text := spelling.text(value), str):
        raise InvalidInput(f"{field} must be text")
    return _clean(one_line(_clean(text)))[: limits.SIGNATURE_CHARACTERS].rstrip()


def _outcome(field: str, value: Any) -> str:
    if (outcome := _OUTCOMES.get(_keyword(field, value))) is None:
        raise InvalidInput(f"outcome is {_name(field, value)!r}; use success, failure or unknown")
    return outcome


def _flag(field: str, value: Any) -> bool:
    if not isinstance(read := spelling.flag(value), bool):
        raise InvalidInput(f"{field} must be true or false")
    return read


def _amount(field: str, value: Any) -> int:
    read = spelling.number(value)
    if isinstance(read, bool) or not isinstance(read, int | float) or not 0 <= read < 1e15:
        raise InvalidInput(f"{field} must be a number, zero or more")
    return round(read)


def _tokens(field: str, value: Any) -> dict[str, int]:
    parts = spelling.folded_keys(value if isinstance(value, dict) else {"total": value})
    return {k: _amount(field, parts[k]) for k in ("input", "output", "total") if k in parts}


def _nested(field: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {_clean(str(key)): _nested(field, child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [_nested(field, child) for child in value]
    return _clean(value) if isinstance(value, str) else value


_COMMON: dict[str, Callable[[str, Any], Any]] = {
    "id": _name,
    "dropped": _name,
    "ts": _time,
    "contributor": _name,
    "session": _name,
    "project": _project,
    "stack": _keyword,
    "stacks": _keywords,
}
_OWN = _COMMON | {"data": _nested, "text": _nested}
_OTHER = _COMMON | {"god": _agent}
_AMENDMENT = _COMMON | {
    "dispatch_id": _name,
    "outcome": _outcome,
    "witness": _keyword,
    "duration_ms": _amount,
    "tokens_used": _tokens,
}
_DISPATCH = _AMENDMENT | {
    "god": _agent,
    "ecc_agent": _agent,
    "task_signature": _signature,
    "skill_equipped": _name,
    "mcp_enabled": _name,
    "instinct_id": _name,
    "advice": _keyword,
    "short_circuited": _flag,
    "verification": _flag,
    "parent": _name,
}
_READERS = {actions.DISPATCH: _DISPATCH, actions.AMENDMENT: _AMENDMENT}
