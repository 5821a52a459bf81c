"""How soon a vault learns to route real task texts, with a simulated team around it.

    python benchmarks/learning.py TASKS.tsv [--days 30] [--seeds 1 2 3]

TASKS.tsv has a header, then a specialist, a tab and a task on each line.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from statistics import fmean

from vaultbrain import Vault

PER_DAY = 200
PERIODS = {"week 1": range(7, 9), "month 1": range(26, 31), "month 3": range(81, 91)}
ASKER = {"agent": "planner", "project": "replay"}
FIRST_MORNING = datetime(2026, 1, 1, 8, tzinfo=UTC)


class Team:
    """Deliberation is right 95% of the time. Only the right specialist can succeed, at 98%."""

    def __init__(self, vault: Vault, specialists: list[str], dice: Random) -> None:
        self.vault, self.specialists, self.dice = vault, specialists, dice

    def handle(self, task: str, specialist: str, now: datetime) -> str:
        """Return "right" or "wrong" for a short-circuit, else "deliberated"."""
        answer = self.vault.query(task, now=now, **ASKER)
        skipped = answer.decision == "short_circuit"
        chosen = answer.target if skipped else self._deliberate(specialist)
        worked = chosen == specialist and self.dice.random() < 0.98
        event = {"god": ASKER["agent"], "project": ASKER["project"], "ts": now.isoformat()}
        event |= {"task_signature": task, "ecc_agent": chosen, "instinct_id": answer.instinct_id}
        event |= {"short_circuited": skipped, "verification": answer.decision == "verify"}
        self.vault.capture(event | {"outcome": "success" if worked else "failure"})
        return ("right" if chosen == specialist else "wrong") if skipped else "deliberated"

    def _deliberate(self, specialist: str) -> str:
        return specialist if self.dice.random() < 0.95 else self.dice.choice(self.specialists)


def daily_counts(rows: list[list[str]], days: int, seed: int) -> Iterator[Counter[str]]:
    Random(seed).shuffle(rows := list(rows))
    with tempfile.TemporaryDirectory() as folder, Vault.init(Path(folder, "vault")) as vault:
        team = Team(vault, sorted({row[0] for row in rows}), Random(seed + 1))
        for day in range(days):
            morning = FIRST_MORNING + timedelta(day)
            yield Counter(
                team.handle(task, specialist, morning + turn * timedelta(minutes=2))
                for turn, (specialist, task) in enumerate(rows[day * PER_DAY :][:PER_DAY])
            )
            vault.heartbeat(morning.replace(hour=23))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    given = parser.parse_args()
    rows = [line.split("\t", 1) for line in given.file.read_text("utf-8").split("\n")[1:] if line]
    days = min(given.days, len(rows) // PER_DAY)
    runs = [list(daily_counts(rows, days, seed)) for seed in given.seeds]
    for name, period in PERIODS.items():
        if period[-1] <= days:
            totals = [sum((run[day - 1] for day in period), Counter()) for run in runs]
            hits = [(t["right"], t["right"] + t["wrong"], t.total()) for t in totals]
            rate = fmean(skipped / tasks for _, skipped, tasks in hits)
            precision = fmean(right / max(1, skipped) for right, skipped, _ in hits)
            print(f"{name}: hit rate {rate:.1%}, precision {precision:.1%}")


if __name__ == "__main__":
    main()
