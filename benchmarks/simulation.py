"""Three clones and a curator do ordinary things in random order, and nothing may be lost.

    python -m benchmarks.simulation --steps 10000 --jobs 2

The steps are split into stories, each with a seed and a new vault. At the end of a story every
event and edit is looked for, and `audit` must pass. A story that fails keeps its folder.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

from tests.support.simulation.world import simulate
from tests.support.vaults import GIT_CONFIG


def story(seed: int, length: int) -> Counter[str]:
    folder = Path(tempfile.mkdtemp(prefix=f"simulation-{seed}-"))
    (folder / ".gitconfig").write_text(GIT_CONFIG)
    for name in [name for name in os.environ if name.startswith(("GIT_", "VAULTBRAIN_", "XDG_"))]:
        del os.environ[name]
    os.environ.update(HOME=str(folder), GIT_CONFIG_NOSYSTEM="1")
    os.chdir(folder)
    try:
        counts: Counter[str] = simulate(folder, seed, length)
    except Exception:
        traceback.print_exc(limit=-2)
        return Counter({"STORIES THAT FAILED": 1})
    os.chdir(folder.parent)
    shutil.rmtree(folder)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10000)
    parser.add_argument("--length", type=int, default=200, help="steps in each story")
    parser.add_argument("--seed", type=int, default=0, help="the first story's")
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    seeds = range(given.seed, given.seed + -(-given.steps // given.length))
    started = time.monotonic()
    with ProcessPoolExecutor(given.jobs) as pool:
        total = sum(pool.map(story, seeds, repeat(given.length)), Counter[str]())
    for name, number in sorted(total.items()):
        print(f"{number:>7,}  {name}")
    steps, seconds = len(seeds) * given.length, time.monotonic() - started
    print(f"{steps:,} steps in {len(seeds)} stories took {seconds:.0f} s.")
    sys.exit(1 if total["STORIES THAT FAILED"] else 0)


if __name__ == "__main__":
    main()
