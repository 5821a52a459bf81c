"""Start `go test` on one node. Go writes no JUnit, but its own JSON events say the same."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from vaultbrain.errors import InvalidInput
from vaultbrain.experience.producers import junit, process
from vaultbrain.experience.producers.launch import OUTPUT_NAME, Launch
from vaultbrain.experience.producers.node import Node

_RESULTS = {"pass": "passed", "fail": "failed", "skip": "skipped"}


def launch(node: Node) -> Launch:
    if not (program := shutil.which("go")):
        raise InvalidInput("go is not on PATH; install it, or give another runner with --run")
    file = node.root / node.path
    # Go runs a package, so only this ties the test to the file that the receipt hashes.
    own = re.findall(r"(?m)^func ((?:Test|Example)\w*)\(", file.read_text("utf-8", "replace"))
    test, *subtests = "/".join(node.names).replace(" ", "_").split("/")
    if test and test not in own:
        raise InvalidInput(f"{node.path} has no test called {test}")
    levels = [test or f"({'|'.join(own)})", *map(re.escape, subtests)]
    wanted = "/".join(f"^{level}$" for level in levels)
    return Launch(
        framework="go",
        version=process.version_printed_by([program, "version"], file.parent),
        found_in="path",
        program=program,
        arguments=["test", "-json", "-count=1", f"-run={wanted}", "."],
        directory=file.parent,
        counts=lambda scratch: junit.tally(_results(scratch / OUTPUT_NAME, len(subtests))),
    )


def _results(output: Path, depth: int) -> Iterator[str]:
    """A test passes even if none of its subtests matched, so only the level asked for counts."""
    running, failed = set(), False
    for line in output.read_bytes().splitlines():
        with suppress(ValueError, KeyError, TypeError):  # A compiler's message is not an event.
            event = json.loads(line)
            action, test = event["Action"], event.get("Test")
            if test is None and action == "fail" and not failed:
                yield "errors"  # The build failed, or the package's own set-up did.
            elif test is None or test.count("/") != depth:
                continue
            elif action == "run":
                running.add(test)
            elif action in _RESULTS:
                running.discard(test)
                failed |= action == "fail"
                yield _RESULTS[action]
    yield from ("errors" for _ in running)
