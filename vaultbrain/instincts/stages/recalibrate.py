"""Stage 6: post the run to the books, and write the numbers out."""

from vaultbrain.records.counting import did
from vaultbrain.records.instinct import Instinct
from vaultbrain.records.text import dump_json
from vaultbrain.store import state
from vaultbrain.store.run import Run


def recalibrate(run: Run) -> list[str | None]:
    run.books.post(run.decisions.get("instincts", {}), run.policy)
    changed = sum(write_numbers(run, instinct) for instinct in run.instincts.empirical())
    for agent in sorted({*run.books.metrics, *run.relearn}):
        metrics = run.books.metrics[agent]
        if metrics.days or run.draft.read(state.metrics_path(agent)):
            run.draft.write(state.metrics_path(agent), dump_json(metrics.stored(agent)))
    return [did("recalibrate", changed, "instinct")]


def write_numbers(run: Run, instinct: Instinct) -> bool:
    """Make the file say what the books say, whatever it said before."""
    tally = run.books.tallies[instinct.agent, instinct.id]
    numbers = tally.numbers(run.now, run.policy)
    if tally.last_used:
        numbers["counted_for"] = instinct.target
    if changed := run.instincts.update(instinct, numbers):
        run.decided(instinct)["confidence"] = numbers["confidence"]
    return changed
