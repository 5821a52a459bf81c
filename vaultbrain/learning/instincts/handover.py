"""Notice when a kind of task has moved for good from one target to another."""

from vaultbrain.learning.instincts.phrase_candidates import Candidate, suggest
from vaultbrain.learning.instincts.window import Window

# Too long to be luck, and over well before the new target has the samples to short-circuit.
TAKEOVER = 15
# The old target must have solved this many of the last few tasks of its time.
HELD, OUT_OF = 5, 8


def outdated(window: Window) -> set[int]:
    """Tasks from before a handover, whose outcomes would only hold the new target back."""
    tasks: set[int] = set()
    for target in window.solved:
        for found in suggest(window, target, least_wins=TAKEOVER, least_share=0):
            if (end := _handover(window, found)) is not None:
                record = (*found.wins, *found.losses, *found.failures)
                tasks.update(task for task in record if task <= end)
    return tasks


def _handover(window: Window, found: Candidate) -> int | None:
    """The last success of a target that used to own this phrase and has since lost it."""
    last_success = {window.solver[task]: task for task in found.losses}
    ends = [task for task in last_success.values() if task < found.wins[-TAKEOVER]]
    solved = sorted(found.wins + found.losses)
    for end in sorted(ends, reverse=True):
        stop = solved.index(end) + 1
        before = [window.solver[task] for task in solved[max(0, stop - OUT_OF) : stop]]
        if before.count(window.solver[end]) >= HELD:
            return end
    return None
