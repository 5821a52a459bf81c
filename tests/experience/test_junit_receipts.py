"""Receipts from runners other than the built-in pytest."""

import shlex
import sys
from pathlib import Path

import pytest

from tests.support import runners
from tests.support.shop import FAILING, PASSING, python
from vaultbrain.errors import InvalidInput
from vaultbrain.experience.certify import read_test
from vaultbrain.experience.nodes import Node
from vaultbrain.experience.runners import run_test
from vaultbrain.records.text import dump_json

PYTEST = shlex.join([sys.executable, "-m", "pytest", "-p", "no:cacheprovider"])


def evidence(place, node, subject="cart.py", run=None, junit=None):
    named = Node.given(place, node, [Path(subject)])
    return read_test(run_test(place, named, run=run, junit=junit)[0])


def said(*arguments, **options):
    found = evidence(*arguments, **options)
    return f"{found.outcome}: {found.reason}"


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["vitest", "jest"])
def test_vitest_and_jest(place, shop, monkeypatch, runner):
    runners.use_runners(monkeypatch)
    runners.add_script_package(shop, runner)
    node, subject = "web/src/cart.test.js::cart > ", "web/src/cart.js"
    found = evidence(place, f"{node}adds (up)", subject)
    assert (found.outcome, found.receipt["counts"]["passed"]) == ("success", 1)
    assert found.receipt["framework"]["name"] == runner
    assert found.receipt["framework"]["version"][0].isdigit()
    assert [file["path"] for file in found.receipt["files_after"]] == [subject, node[:20]]
    assert b"/tmp" not in dump_json(found.receipt)
    assert said(place, f"{node}adds (up) tax", subject).startswith("failure: 0 passed, 1 failed")
    assert said(place, f"{node}later", subject) == "inconclusive: all tests were skipped"
    assert said(place, f"{node}absent", subject).startswith("inconclusive")
    assert "outside the test" in said(place, "web/src/broken.test.js", subject)
    stock = node.replace("cart > ", "stock > ")
    assert said(place, f"{stock}opens", subject).startswith("failure")
    assert "outside the test" in said(place, f"{stock}with no database > counts", subject)
    assert "subject changed" in said(place, f"{node}rewrites", subject)


@pytest.mark.slow
@pytest.mark.parametrize("through_junit", [False, True])
def test_go(place, shop, monkeypatch, through_junit):
    runners.use_runners(monkeypatch)
    runners.add_go_package(shop)

    def go(test, pattern=None):
        pattern = pattern or f"^{test.replace(' ', '_')}$"
        run = f"gotestsum --junitfile {{junit}} -- -count=1 -run {pattern} ./..."
        node = f"cart/cart_test.go::{test}"
        return said(place, node, "cart/cart.go", run if through_junit else None)

    assert go("TestTotal").startswith("success")
    assert go("TestTotalTax").startswith("failure")
    assert go("TestLater") == "inconclusive: all tests were skipped"
    assert go("TestTotal/absent").startswith("inconclusive")
    if through_junit:
        assert "outside the node" in go("TestTotal", "TestTotal")
    else:
        assert go("TestTotal/two items").startswith("success: 1 passed")
        with pytest.raises(InvalidInput, match="has no test called TestAbsent"):
            go("TestAbsent")
    (shop / "cart/cart.go").write_text("package cart\n")
    assert go("TestTotal").startswith("inconclusive")


def test_a_command_of_ones_own_is_held_to_the_node(place):
    run = f"{PYTEST} --junitxml={{junit}} {PASSING}"
    assert evidence(place, PASSING, run=run).subject == evidence(place, PASSING).subject
    assert "outside the node" in said(place, FAILING, run=run)


def reporting(cases, status=0, to="{junit}"):
    report = f"<testsuites><testsuite>{cases}</testsuite></testsuites>"
    return f"{python(f'open(sys.argv[1], chr(119)).write({report!r}); sys.exit({status})')} {to}"


PASSED = '<testcase classname="shop" name="tests::total"/>'
FAILED = '<testcase classname="shop.CartTest" name="total()"><failure/></testcase>'


@pytest.mark.parametrize(
    ("cases", "status", "outcome"),
    [
        (PASSED, 0, "success"),
        (FAILED, 100, "failure"),
        (FAILED, 0, "inconclusive: the results disagree"),
        (PASSED, 1, "inconclusive: the results disagree"),
        (FAILED, 137, "inconclusive: the results disagree"),
        ('<testcase name="total"><error/></testcase>', 1, "inconclusive: an error outside"),
        ('<testcase name="total" status="notrun"/>', 0, "inconclusive: all tests were skipped"),
        ('<testcase name="subtotal"/>', 0, "inconclusive: the report has results outside"),
        ('<testcase name="total_tax"/>', 0, "inconclusive: the report has results outside"),
        ('<testcase file="old.rs" name="total"/>', 0, "inconclusive: the report has results"),
        ("", 0, "inconclusive: no such node"),
        ("", 3, "inconclusive: no result: no test finished"),
        ("<testcase", 0, "inconclusive: no result"),
    ],
)
def test_any_runners_report_is_read_with_the_same_care(place, shop, cases, status, outcome):
    (shop / "lib.rs").touch()
    assert said(place, "lib.rs::total", run=reporting(cases, status)).startswith(outcome)


def test_a_report_from_an_earlier_run_is_no_result(place, shop):
    (shop / "lib.rs").touch()
    (shop / "reports").mkdir()
    writes = reporting(PASSED, to="reports/one.xml")
    assert said(place, "lib.rs::total", run=writes, junit=Path("reports")).startswith("success")
    assert "no report" in said(place, "lib.rs::total", run=python("pass"), junit=Path("reports"))


@pytest.mark.parametrize(
    ("node", "run", "message"),
    [
        ("lib.rs::total", None, "no runner is built in for .rs"),
        ("absent.test.ts::total", None, "is not a file"),
        (PASSING, "pytest", "say where the JUnit report goes"),
        (PASSING, "no-such-runner {junit}", "not a program"),
    ],
)
def test_bad_input_is_refused(place, node, run, message):
    with pytest.raises(InvalidInput, match=message):
        evidence(place, node, run=run)
