"""Run one test node in the user's project, and write down what happened."""

import shlex
import tempfile
from pathlib import Path, PurePosixPath

from vaultbrain.errors import InvalidInput
from vaultbrain.experience import kinds
from vaultbrain.experience.producers import go, javascript, process, pytest, script_trace
from vaultbrain.experience.producers.launch import OUTPUT_NAME, SCRATCH, Launch
from vaultbrain.experience.producers.node import Node
from vaultbrain.experience.producers.own_command import OwnCommand
from vaultbrain.experience.producers.workplace import Workplace, stamp_now
from vaultbrain.experience.record import Record, build
from vaultbrain.records.redaction import redact

_BY_SUFFIX = {".go": go.launch} | dict.fromkeys(script_trace.SUFFIXES, javascript.launch)
_NOT_FOR_PYTEST = (".rs", ".java", ".kt", ".cs", ".rb", ".php", ".swift", ".c", ".cpp", ".exs")


def run_test(
    place: Workplace, node: Node, python: str | None = None, own: OwnCommand | None = None
) -> tuple[Record, str]:
    """Return the receipt, and the end of the runner's output, which is not stored."""
    launch = own.launch(place, node) if own else _known_runner(place, node, python)
    pytest.clear_bytecode(node)
    opening, before = place.begin(f"vaultbrain.{launch.framework}"), node.hashes()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        words = [launch.program, *(word.replace(SCRATCH, scratch) for word in launch.arguments)]
        variables = {k: v.replace(SCRATCH, scratch) for k, v in launch.variables.items()}
        output = Path(scratch, OUTPUT_NAME)
        step = process.run(words, launch.directory, place.seconds, variables, output)
        counts = launch.counts(Path(scratch))
    shown = shlex.join([launch.shown_as or launch.framework, *launch.arguments])
    fields = {
        "finished_at": stamp_now(),
        "framework": {
            "name": redact(launch.framework),
            "version": redact(launch.version),
            "environment": launch.found_in,
        },
        **step.facts(),
        "counts": counts,
        "node_digest": node.digest,
        "files_before": before,
        "files_after": node.hashes(),
        "text": {"node": redact(node.id), "command": redact(shown.replace(SCRATCH, "TMP"))},
    }
    return build(kinds.TEST_RECEIPT, opening | fields), step.tail


def _known_runner(place: Workplace, node: Node, python: str | None) -> Launch:
    suffix = PurePosixPath(node.path).suffix.lower()
    if suffix in _NOT_FOR_PYTEST:
        raise InvalidInput(
            f"no runner is built in for {suffix} files; give one that writes JUnit XML with --run"
        )
    if suffix not in _BY_SUFFIX:
        return pytest.launch(place, node, python)
    node.require_file()
    return _BY_SUFFIX[suffix](node)
