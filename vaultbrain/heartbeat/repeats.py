"""One `dispatch_id` counts once, however often its dispatch is captured."""

from vaultbrain.records import actions, events
from vaultbrain.records.events import Event
from vaultbrain.records.instinct import NO_PROJECT
from vaultbrain.store import ledger
from vaultbrain.store.run import Run

_COMMON = ("id", "ts", "contributor", "session", "project", "dispatch_id")
_OUTCOME = ("outcome", "witness", "duration_ms", "tokens_used")
_DECIDED = (events.SUCCESS, events.FAILURE)


def counted_once(run: Run, batch: list[Event]) -> list[Event]:
    """Turn each repeated dispatch into a mere record that it came, or into its first outcome.

    It keeps its id, so whoever sent it sees that it was taken. Two agents or two projects may use
    one `dispatch_id` for different dispatches.
    """
    names = {
        e["dispatch_id"] for e in batch if e["action"] == actions.DISPATCH and "dispatch_id" in e
    }
    known = ledger.known(run.draft, map(events.handle_key, names))
    decided: dict[tuple[str, str, str], bool] = {}
    for dispatch in run.books.dispatches.values() if known else ():
        if dispatch.handle in known:
            decided[dispatch.handle, dispatch.agent, dispatch.project] = (
                dispatch.outcome in _DECIDED
            )
    too_old = known - {handle for handle, _, _ in decided}  # For the books to say whose it was.
    taken = []
    for event in batch:
        if event["action"] != actions.DISPATCH or "dispatch_id" not in event:
            taken.append(event)
            continue
        handle, settles = events.handle_key(event["dispatch_id"]), event.get("outcome") in _DECIDED
        key = handle, event["god"], event.get("project", NO_PROJECT)
        if handle in too_old or (key in decided and (decided[key] or not settles)):
            taken.append(_as(actions.REPEAT, event, _COMMON))
        else:
            taken.append(
                _as(actions.AMENDMENT, event, _COMMON + _OUTCOME) if key in decided else event
            )
            decided[key] = settles
    return taken


def _as(action: str, event: Event, fields: tuple[str, ...]) -> Event:
    return events.as_event({k: v for k, v in event.items() if k in fields} | {"action": action})
