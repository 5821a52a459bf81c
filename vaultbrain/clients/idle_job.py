"""The idle job: ``python -m vaultbrain.clients.idle_job VAULT CLIENT``, started by a hook."""

import sys
import time

import filelock

from vaultbrain.clients.history.learner import run_daily
from vaultbrain.curation.curator import NOT_PUSHED, curate_here
from vaultbrain.curation.news import News, rule_news
from vaultbrain.curation.sync import sync
from vaultbrain.dashboard.stats import stats
from vaultbrain.errors import VaultError
from vaultbrain.records import clock
from vaultbrain.records.text import for_agents
from vaultbrain.session import advice, dispatches, hear, idle
from vaultbrain.session.state import CURATE, attempt
from vaultbrain.store import local_state
from vaultbrain.store.local_state import Notes
from vaultbrain.store.location import Location, open_location
from vaultbrain.store.reader import Reader

_SILENT_SECONDS = 12 * 3600
_SECONDS_TO_UNDO = 3600
_MOST_QUOTED = 3


def curate(location: Location, client: str) -> None:
    """Returns at once if another job is at work."""
    try:
        lock = filelock.FileLock(location.local("idle.lock")).acquire(blocking=False)
    except filelock.Timeout:
        return
    with lock, attempt(client, CURATE):
        _close_silent_sessions()
        local_state.expire()
        with Reader(location) as reader:
            idle.update_state(location, pause=reader.policy.idle_minutes * 60)
            try:
                _keep_up(location)
            finally:
                reader.refresh()  # Fills the cache, so that the next hook need not.
                advice.by_scope(location)
                idle.update_state(location, strategy=_strategy(reader))


def _keep_up(location: Location) -> None:
    if _awaits_undo():
        idle.update_state(location, started=0)  # The next turn's end tries again.
        return
    report = curate_here(location, clock.current())
    if report is None:
        news = News()
        try:
            with rule_news(location) as news:
                sync(location, clock.current())
        finally:  # It may have caught up, and then failed to send.
            _leave_news(location, news)
    elif unpushed := [text for text in report.warnings if text.startswith(NOT_PUSHED)]:
        raise VaultError(unpushed[0])


def _awaits_undo() -> bool:
    """Whether a session's latest turn made a rule, which its user may yet take back."""
    prompts = (row.value for row in local_state.rows("prompt"))
    latest = {(each["client"], each["session"]): each for each in prompts if not each["line"]}
    for session, prompt in latest.items():
        since = max(Notes("ended", *session).last(0), time.time() - _SECONDS_TO_UNDO)
        uses = hear.uses_of(prompt).read() if prompt["at"] > since else []
        if any(use.get("kind", "held") != "held" for use in uses):
            return True
    return False


def _leave_news(location: Location, rules: News) -> None:
    """Some clients show the model what they show the user, so unreviewed words are not quoted."""
    kinds = {"came": rules.came, "changed": rules.changed, "went": rules.went}
    parts = [f"{what}: {_quoted(entries)}" for what, entries in kinds.items() if entries]
    if names := [entry["id"] for entry in rules.replaced]:
        parts.append(f"no longer have your words in the team's copy: {_some(names)}")
    if parts:
        line = f"vaultbrain: team rules that {'; '.join(parts)}. See: vaultbrain rules list"
        idle.news(location).add(for_agents(line))
    if said := [f'{entry["verdict"]} your "{entry["rule"]}"' for entry in rules.judged]:
        choice = "Drop your words, or keep them as personal: vaultbrain rules review"
        idle.news(location).add(for_agents(f"vaultbrain: review {_some(said)}. {choice}"))


def _quoted(entries: list[dict[str, str]]) -> str:
    return _some([f'"{entry["rule"]}"' for entry in entries])


def _some(items: list[str]) -> str:
    more = len(items) - _MOST_QUOTED
    return ", ".join(items[:_MOST_QUOTED]) + (f" and {more} more" if more > 0 else "")


def _strategy(reader: Reader) -> tuple[str, str] | None:
    """An empty vault has the figures of a failing one, so it gives no advice."""
    found = stats(reader)
    if not found["aggregate"]["totalDispatches"]:
        return None
    return found["recommendedStrategy"], found["strategyReasoning"]


def _close_silent_sessions() -> None:
    """A client that was killed sent no last hook; a vault that was away missed its events."""
    last_heard = {tuple(row.key): row.value["at"] for row in local_state.rows("session")}
    for key, heard_at in last_heard.items():
        log, is_over = Notes("session", *key), time.time() - heard_at > _SILENT_SECONDS
        dispatches.record_finished(log, dispatches.SESSION_OVER if is_over else dispatches.NOW)
        if is_over and all(call.recorded for call in dispatches.Dispatches(log).calls.values()):
            log.take()


if __name__ == "__main__":
    vault = open_location(sys.argv[1])
    curate(vault, sys.argv[2])
    run_daily(vault, sys.argv[2])  # Outside the lock, since a model may take minutes.
