"""Whether a JavaScript test failed in its own body.

vitest and jest report a broken `beforeEach` as a failure of the test. Only the trace tells.
"""

import re
from pathlib import Path

SUFFIXES = (".js", ".jsx", ".cjs", ".mjs", ".ts", ".tsx", ".cts", ".mts")

_FRAME = re.compile(r"(?m)^\s*(?:at|❯) (.*):(\d+):(\d+)\)?$")
# Code belongs to the last of these that comes before it.
_OPENING = re.compile(
    r"(?m)(?<![\w.])(?:(?P<test>(?:test|it|\w+Test)(?:\.(?!before|after|describe)\w+)*)"
    r"|(?:test\.)?(?:describe|(?:before|after)(?:Each|All)?)(?:\.\w+)*)[(`<]"
    r"|^(?:export|async|function|const|let|class) "
)


def is_outside_any_test(trace: str, test_file: Path) -> bool:
    """The outermost call in the test's file decides. A report with no trace says nothing."""
    frames = _FRAME.findall(trace.replace("\\", "/"))
    name = re.compile(rf"(?:^|[/ (]){re.escape(test_file.name)}$")
    own = [frame for frame in frames if name.search(frame[0])]
    if not own or not test_file.is_file():
        return bool(frames)
    line, column = map(int, own[-1][1:])
    source = test_file.read_text("utf-8-sig", "replace")
    place = sum(len(each) + 1 for each in source.split("\n")[: line - 1]) + column
    before = [found for found in _OPENING.finditer(source) if found.start() < place]
    return not (before and before[-1]["test"])
