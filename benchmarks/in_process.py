"""Latency of `capture` and `query` in process, with 10,000 instincts.

python benchmarks/in_process.py
"""

import json
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import generate

INSTINCTS, HISTORY, CALLS = 10_000, 5_000, 2_000


def milliseconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return (time.perf_counter() - started) * 1000


def append(path: Path, event: object) -> None:
    with path.open("a") as file:
        file.write(json.dumps(event) + "\n")


def main() -> None:
    timings: dict[str, list[float]] = {"plain append": [], "capture": [], "query": []}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "vault")
        with generate.seeded(folder, INSTINCTS) as vault:
            vault.heartbeat(generate.spool(folder, 0, HISTORY, INSTINCTS))
            now = generate.moment(HISTORY + CALLS)
            # Each query follows a capture, so it must also take in a growing spool.
            for event in generate.dispatches(HISTORY, CALLS, INSTINCTS):
                task, agent = str(event["task_signature"]), str(event["god"])
                calls = {
                    "plain append": partial(append, Path(scratch, "plain.jsonl"), event),
                    "capture": partial(vault.capture, event),
                    "query": partial(vault.query, task, agent, "shop", now=now),
                }
                for name, call in calls.items():
                    timings[name].append(milliseconds(call))
    unit = statistics.median(timings["plain append"])
    for name, taken in timings.items():
        cuts = statistics.quantiles(taken, n=100)
        figures = "  ".join(f"p{p} {cuts[p - 1]:.2f} ms" for p in (50, 95, 99))
        print(f"{name:12}  {figures}  (median: {cuts[49] / unit:.1f} x a plain append)")


if __name__ == "__main__":
    main()
