"""What a long history costs: 10,000 instincts, with 100,000 and with 1,000,000 events.

    python benchmarks/scale.py FOLDER [heartbeat] [hook] [commands] [audit] [growth]

The vaults are kept in FOLDER, since growing them takes half an hour. POSIX only.
"""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

import generate
from generate import git

import vaultbrain
from vaultbrain import Vault

INSTINCTS, SMALL, LARGE, NEW = 10_000, 100_000, 1_000_000, 1_000
CLI = [str(Path(sys.executable).with_name("vaultbrain"))]


def measure(command: list[str], folder: Path, events: int = LARGE) -> tuple[float, float]:
    """Return a command's seconds, and the peak megabytes of its largest process."""
    env = os.environ | {"VAULTBRAIN_NOW": generate.moment(events).isoformat()}
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed in {folder}")
    return time.perf_counter() - started, usage.ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def medians(commands: dict[str, tuple[list[str], Path]], rounds: int) -> dict[str, float]:
    """Take turns, so that a slow spell of the machine falls on all alike."""
    times = [{name: measure(*how)[0] for name, how in commands.items()} for _ in range(rounds)]
    return {name: statistics.median(turn[name] for turn in times) for name in commands}


def ratio(large: float, small: float) -> str:
    return f"{large:.2f} s / {small:.2f} s = {large / small:.2f}"


def grow(folder: Path) -> None:
    if (folder / str(LARGE)).exists():
        return
    shutil.rmtree(growing := folder / "growing", ignore_errors=True)
    generate.seeded(growing, INSTINCTS).close()
    for first in range(0, LARGE, SMALL):
        generate.spool(growing, first, SMALL, INSTINCTS)
        measure([*CLI, "heartbeat"], growing, first + SMALL)
        if first + SMALL in (SMALL, LARGE):
            git(growing, "gc", "-q")
            shutil.copytree(growing, folder / str(first + SMALL), dirs_exist_ok=True)
    shutil.rmtree(growing)


def clone(folder: Path, size: int) -> Path:
    shutil.rmtree(copy := folder / f"clone-{size}", ignore_errors=True)
    git(folder, "clone", "-q", str(size), copy.name)
    return copy


def heartbeat(folder: Path) -> None:
    clones = {size: clone(folder, size) for size in (SMALL, LARGE)}
    for turn, state in enumerate(["fresh clone", "warm"]):
        results = {}
        for size, copy in clones.items():
            generate.spool(copy, size + turn * NEW, NEW, INSTINCTS)
            results[size] = measure([*CLI, "heartbeat"], copy, size + (turn + 1) * NEW)
        (small, _), (large, peak) = results[SMALL], results[LARGE]
        print(f"heartbeat, {state}: {ratio(large, small)}, {peak:.0f} MB")


def hook(folder: Path) -> None:
    shutil.rmtree(empty := folder / "empty", ignore_errors=True)
    generate.seeded(empty, 1).close()
    vaults = {"large": clone(folder, LARGE), "empty": empty}
    for vault in vaults.values():
        with (vault / "05_Auto_Learning/instincts/agent0/empirical/i0.md").open("a") as file:
            file.write("An edit.\n")
        git(vault, "add", "-A")
    times = medians({name: ([*CLI, "validate", "--staged"], v) for name, v in vaults.items()}, 9)
    print(f"pre-commit: {ratio(times['large'], times['empty'])}")


def commands(folder: Path) -> None:
    agent, _, trigger = generate.instinct(0)
    lines = {
        "unit": [sys.executable, "-I", "-S", "-c", "pass"],
        "--help": [*CLI, "--help"],
        "query": [*CLI, "query", trigger, "--agent", agent, "--project", "shop"],
        "list": [*CLI, "list"],
        "list --json": [*CLI, "list", "--json"],
    }
    times = medians({name: (line, folder / str(LARGE)) for name, line in lines.items()}, 15)
    unit = times.pop("unit")
    print(
        f"in units of {unit * 1000:.1f} ms:",
        ", ".join(f"{n} {t / unit:.1f}" for n, t in times.items()),
    )


def audit(folder: Path) -> None:
    checks = {}
    for size in (SMALL, LARGE):
        copy = clone(folder, size)
        with (copy / "05_Auto_Learning/instincts/agent0/empirical/i0.md").open("a") as file:
            file.write("An edit.\n")
        git(copy, "commit", "-qam", "Edit")
        checks[str(size)] = ([*CLI, "audit", "--since", "HEAD~1"], copy)
    small, large = medians(checks, 5).values()
    print(f"audit --since: {ratio(large, small)}")
    (small, _), (large, peak) = (measure([*CLI, "audit"], folder / str(s)) for s in (SMALL, LARGE))
    print(f"audit, ten times the events: {ratio(large, small)}, {peak:.0f} MB")


def growth(folder: Path) -> None:
    """Daily heartbeats of 200 events each, measured once the windows have filled."""
    shutil.rmtree(daily := folder / "daily", ignore_errors=True)
    days, events, kinds, sizes = 30, 200, 200, []
    with Vault.init(daily) as vault:
        now = generate.spool(daily, 0, filled := 100_000, kinds)
        for day in range(days + 1):
            vault.heartbeat(now + timedelta(days=day))
            if day in (0, days):
                git(daily, "gc", "-q", "--prune=now")
                sizes.append(sum(f.stat().st_size for f in daily.glob(".git/objects/pack/*.pack")))
            generate.spool(daily, filled + day * 8640, events, kinds)
            now = max(now, generate.moment(filled + events))
    per_day = (sizes[1] - sizes[0]) / days
    print(f"packed: {per_day / events:.0f} kB per 1,000 events, {per_day * 365e-6:.1f} MB a year")


def main() -> None:
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    (folder := Path(sys.argv[1]).resolve()).mkdir(exist_ok=True)
    compileall.compile_dir(Path(vaultbrain.__file__).parent, quiet=1)  # As pip does on install.
    parts = {part.__name__: part for part in (heartbeat, hook, commands, audit, growth)}
    for name in sys.argv[2:] or parts:
        if name != "growth":
            grow(folder)
        parts[name](folder)


if __name__ == "__main__":
    main()
