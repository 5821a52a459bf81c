"""Stage 7: archive what is weak or abandoned, and bring back what has new evidence."""

from vaultbrain.instincts.stages import candidates
from vaultbrain.records import clock, layout
from vaultbrain.records.counting import did
from vaultbrain.records.instinct import Instinct
from vaultbrain.store.run import Run


def prune(run: Run) -> list[str | None]:
    instincts = run.instincts.empirical()
    active = [instinct for instinct in instincts if not instinct.archived]
    spent = [instinct for instinct in active if _is_spent(run, instinct)]
    if not run.retracted:
        committed = sum(instinct.path in run.draft.base.blobs for instinct in spent)
        run.guard_archiving(committed, len(active), "instincts")
    revived = [
        instinct
        for instinct in instincts
        if instinct.archived
        and (instinct.agent, instinct.id) in run.credits
        and not _is_spent(run, instinct)
    ]
    return [
        did("archive", _move(run, spent, layout.ARCHIVE), "instinct"),
        did("bring back", _move(run, revived, layout.EMPIRICAL), "instinct"),
    ]


def _is_spent(run: Run, instinct: Instinct) -> bool:
    tally, policy = run.books.tallies[instinct.agent, instinct.id], run.policy
    restored = instinct.fields.get("restored")
    last_wanted = max(tally.last_used, restored, key=clock.order)
    if not last_wanted:
        return candidates.is_mined(run, instinct)  # All that it was made from is retracted.
    if not tally.samples:
        return False  # With no outcomes it is advice, and nothing speaks against it.
    if clock.days_between(last_wanted, run.now) > policy.abandoned_days:
        return True
    return last_wanted != restored and tally.confidence(run.now, policy) < policy.archive_below


def _move(run: Run, instincts: list[Instinct], folder: str) -> int:
    return sum(run.instincts.move(i, folder) for i in instincts if i.path not in run.edited)
