import hashlib
import os
import py_compile
import subprocess
import venv
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.shop import CART, FAILING, PASSING
from vaultbrain.errors import InvalidInput
from vaultbrain.experience.certify import read_test
from vaultbrain.experience.nodes import Node
from vaultbrain.experience.programs import Workplace
from vaultbrain.experience.runners import run_test
from vaultbrain.records.text import dump_json


def evidence(place, node, subject="cart.py"):
    return read_test(run_test(place, Node.given(place, node, [Path(subject)]))[0])


def test_a_pass_is_success_on_exact_files(place, shop):
    found = evidence(place, PASSING)
    receipt = found.receipt
    assert found.outcome == "success"
    assert receipt["framework"]["version"] == pytest.__version__
    assert receipt["revision"] == subprocess.getoutput("git rev-parse HEAD")
    assert receipt["files_after"] == [
        {"path": path, "sha256": hashlib.sha256((shop / path).read_bytes()).hexdigest()}
        for path in ("cart.py", "tests/test_cart.py")
    ]
    assert subprocess.getoutput("git status --porcelain --ignored") == ""


def test_a_failed_assertion_is_failure_and_no_output_or_local_path_is_kept(place, shop):
    receipt, output = run_test(place, Node.given(place, FAILING, [shop / "cart.py"]))
    assert read_test(receipt).outcome == "failure"
    assert "OUTPUT-OF-THE-TEST" in output
    assert b"OUTPUT" not in dump_json(receipt)
    assert shop.name.encode() not in dump_json(receipt)


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ("tests/test_cart.py::test_skipped", "all tests were skipped"),
        ("tests/test_cart.py::test_known_bug", "all tests were skipped"),
        ("tests/test_cart.py::test_mended_bug", "outside the test's assertions"),
        ("tests/test_cart.py::test_unprepared", "assertions, such as in a fixture"),
        ("tests/test_broken.py::test_any", "collection error"),
        ("tests/test_cart.py::test_absent", "no such node"),
        ("--version", "no such node"),
        ("tests/test_cart.py::test_quits", "no result: the run was ended early"),
        ("tests/test_cart.py::test_rewrites", "subject changed during the run: cart.py"),
    ],
)
def test_inconclusive_runs_say_why(place, node, reason):
    found = evidence(place, node)
    assert found.outcome == "inconclusive"
    assert reason in found.reason


@pytest.mark.parametrize(
    ("broken", "outcome"),
    [("setUp", "inconclusive"), ("tearDown", "inconclusive"), ("test_it", "failure")],
)
def test_a_unittest_fixture_that_breaks_is_no_failure(place, shop, broken, outcome):
    (shop / "pytest.ini").write_text("[pytest]\naddopts = --tb=no\n")
    methods = "".join(
        f"    def {name}(self): assert {name != broken}\n"
        for name in ("setUp", "test_it", "tearDown")
    )
    (shop / "test_unit.py").write_text(f"import unittest\nclass T(unittest.TestCase):\n{methods}")
    assert evidence(place, "test_unit.py::T::test_it").outcome == outcome


def test_a_run_that_ends_early_is_no_success(place, shop):
    (shop / "test_early.py").write_text(
        "import pytest\nclass TestIt:\n    def test_a(self): pass\n"
        "    def test_b(self): pytest.exit('enough', 0)\n    def test_c(self): assert False\n"
    )
    assert evidence(place, "test_early.py::TestIt").outcome == "inconclusive"


def test_a_time_out_is_inconclusive(place):
    found = evidence(replace(place, seconds=0.5), "tests/test_cart.py::test_slow")
    assert (found.outcome, found.reason) == ("inconclusive", "the test timed out")


def test_the_failure_of_another_test_is_not_blamed_on_the_node(place, shop):
    (shop / "pytest.ini").write_text(f"[pytest]\naddopts = {FAILING}\n")
    assert "outside the node" in evidence(place, PASSING).reason


def test_options_in_the_environment_do_not_steer_the_run(place, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "--collect-only")
    assert evidence(place, FAILING).outcome == "failure"


@pytest.mark.slow
def test_parameters_select_one_case_and_secrets_in_them_are_not_kept(place):
    odd, one, other = (
        evidence(place, f"tests/test_cart.py::TestCoupons::test_code[{code}]")
        for code in ("a::b.c", "token=Zq81hTx0", "token=Lm42kPw7")
    )
    assert (odd.outcome, odd.receipt["counts"]["passed"]) == ("success", 1)
    assert b"Zq81hTx0" not in dump_json(one.receipt)
    assert one.subject != other.subject


def test_old_bytecode_cannot_stand_in_for_the_subject(place, shop):
    source = shop / "cart.py"
    before = source.stat()
    py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    source.write_text(CART.replace("2)", "0)"))
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert evidence(place, PASSING).outcome == "failure"


def test_a_node_has_one_name_from_any_directory(place, shop):
    below = Workplace.at(shop / "tests", "c-1", 60, "shop")
    assert Node.given(below, "./test_cart.py::test_total", [Path("../cart.py")]) == Node.given(
        place, PASSING, [shop / "cart.py", Path("cart.py")]
    )


def test_the_projects_own_environment_is_used_or_none(place, shop):
    venv.create(shop / ".venv", symlinks=os.name != "nt")
    with pytest.raises(InvalidInput, match="cannot import pytest"):
        evidence(place, PASSING)
    packages = next((shop / ".venv").rglob("site-packages"))
    (packages / "borrowed.pth").write_text(str(Path(pytest.__file__).parents[1]))
    (packages / "only_here.py").write_text("RATE = 2\n")
    (shop / "test_env.py").write_text("from only_here import RATE\ndef test_it(): assert RATE\n")
    found = evidence(place, "test_env.py::test_it")
    assert (found.outcome, found.receipt["framework"]["environment"]) == ("success", "project")


@pytest.mark.parametrize(
    ("node", "subjects", "message"),
    [
        (PASSING, ["absent.py"], "not a file"),
        (PASSING, ["tests"], "not a file"),
        (PASSING, ["../elsewhere.py"], "outside the project"),
        (PASSING, [], "from 1 to 100"),
        ("", ["cart.py"], "the node must be"),
    ],
)
def test_bad_input_is_refused(place, node, subjects, message):
    with pytest.raises(InvalidInput, match=message):
        Node.given(place, node, map(Path, subjects))
