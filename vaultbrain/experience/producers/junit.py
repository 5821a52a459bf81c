"""Count the results in pytest's JUnit report."""

import re
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from vaultbrain.experience.producers.node import Node

# pytest reports a broken fixture of a unittest class as a failure of the test.
_IN_FIXTURE = re.compile(r"(?m)^\S.*:\d+: in (?:setUp|tearDown|asyncSetUp|asyncTearDown)$")


def counts(report: Path, node: Node) -> dict[str, int] | None:
    """Return None if there is no report. `foreign` counts results of tests outside the node."""
    try:
        cases = list(ElementTree.parse(report).iter("testcase"))
    except (OSError, ElementTree.ParseError):
        return None
    found = dict.fromkeys(("passed", "failed", "errors", "skipped", "foreign"), 0)
    ours = _address_pattern(node)
    for case in cases:
        result = _result(case)
        address = f".{case.get('classname')}.{case.get('name')}"
        found[
            "foreign" if result in ("passed", "failed") and not ours.search(address) else result
        ] += 1
    return found


def _result(case: ElementTree.Element) -> str:
    # A test that was interrupted, even by `pytest.exit` with 0, leaves an element with no name.
    if not case.get("name") or case.find("error") is not None:
        return "errors"
    if (failure := case.find("failure")) is not None:
        if _IN_FIXTURE.search(failure.text or ""):
            return "errors"
        # Under strict xfail, a test that passes is reported as a failure.
        return "errors" if failure.get("message", "").startswith("[XPASS") else "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def _address_pattern(node: Node) -> re.Pattern[str]:
    """JUnit names run from pytest's own root directory, so only their end can be compared."""
    if not (node.root / node.path).is_file():
        return re.compile("")
    names, bracket, parameters = node.selector.partition("[")
    module = PurePosixPath(node.path).name.removesuffix(".py")
    address = f".{module}{names.replace('::', '.')}{bracket}{parameters}"
    return re.compile(re.escape(address) + r"(?:$|[.\[@])")
