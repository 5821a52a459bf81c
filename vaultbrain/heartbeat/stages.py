"""The order of a heartbeat. A stage changes the run's draft, and says what it did."""

from collections.abc import Callable

from vaultbrain.experience.filing import file_events
from vaultbrain.heartbeat import compaction
from vaultbrain.heartbeat.classify import classify
from vaultbrain.heartbeat.extract import extract
from vaultbrain.heartbeat.intake import intake
from vaultbrain.heartbeat.link import link
from vaultbrain.heartbeat.prune import prune
from vaultbrain.heartbeat.recalibrate import recalibrate
from vaultbrain.heartbeat.run import Run
from vaultbrain.heartbeat.scope import scope
from vaultbrain.records.wording import did
from vaultbrain.review import curation as reviews
from vaultbrain.review.subject import Desk

Stage = Callable[[Run], list[str | None]]


def plan(compact: bool) -> list[tuple[str, Stage]]:
    deep: list[tuple[str, Stage]] = [
        ("aliases", compaction.complete_aliases),
        ("merge", compaction.merge_duplicates),
    ]
    return [
        ("intake", intake),
        ("classify", _classify),
        ("extract", extract),
        ("scope", scope),
        ("link", link),
        ("recalibrate", recalibrate),
        ("prune", prune),
        *(deep if compact else []),
    ]


def _classify(run: Run) -> list[str | None]:
    before = len(run.draft.changed)
    run.warnings += file_events(run.draft, run.events)
    return [did("file", len(run.draft.changed) - before, "experience record"), *classify(run)]


def review(run: Run, trailers: Callable[[str], dict[str, str]]) -> None:
    """Settle approvals, then make proposals, each as a commit of its own."""
    desk = Desk(run.draft, run.policy, run.now, run.state)
    for name, steps in (("settle", reviews.settle), ("propose", reviews.propose)):
        for step in steps(desk, run.events):
            if step.warning:
                run.warnings.append(step.subject)
            else:
                run.draft.checkpoint(step.subject, step.body, trailers(name))
