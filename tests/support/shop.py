"""A small real project with real tests, and commands that act on it."""

import shlex
import subprocess
import sys

from vaultbrain.experience.programs import Command, perform

CART = "def total(prices):\n    return round(sum(prices), 2)\n"
TESTS = """\
import pathlib
import time

import pytest

from cart import total


def test_total():
    assert total([0.1, 0.2]) == 0.3


def test_empty():
    assert total([]) == 0


def test_tax():
    print("OUTPUT-OF-THE-TEST")
    assert total([10]) == 12


@pytest.mark.skip
def test_skipped():
    raise AssertionError


@pytest.mark.xfail
def test_known_bug():
    assert total([1]) == 2


@pytest.mark.xfail(strict=True)
def test_mended_bug():
    assert total([1]) == 1


def test_slow():
    time.sleep(60)


def test_rewrites():
    pathlib.Path("cart.py").write_text("")


def test_quits():
    pytest.exit("enough", returncode=0)


def test_unprepared(no_such_fixture):
    assert no_such_fixture


class TestCoupons:
    @pytest.mark.parametrize("code", ["a::b.c", "token=Zq81hTx0", "token=Lm42kPw7"])
    def test_code(self, code):
        assert code
"""
PASSING, FAILING = "tests/test_cart.py::test_total", "tests/test_cart.py::test_tax"


def make_shop(root):
    (root / "tests").mkdir(parents=True)
    (root / "pytest.ini").write_text("[pytest]\n")
    (root / "cart.py").write_text(CART)
    (root / "tests/test_cart.py").write_text(TESTS)
    (root / "tests/test_broken.py").write_text("import no_such_module\n")
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.test"]
    for arguments in (
        ["init", "-q"],
        ["config", "vaultbrain.project", "shop"],
        ["add", "."],
        [*author, "commit", "-qm", "Start"],
    ):
        subprocess.run(["git", *arguments], cwd=root, check=True)
    return root


def python(code):
    return shlex.join([sys.executable, "-I", "-S", "-c", f"import os, sys, time; {code}"])


DEPLOY = python("open('live', 'w').close()")
BOTCH = python("open('live', 'w').close(); sys.exit(3)")
IS_LIVE = python("sys.exit(not os.path.exists('live'))")
UNDO = python("os.remove('live')")


def action(place, run, check=IS_LIVE, rollback=UNDO, **names):
    commands = (line and Command.given(place, "--run", line) for line in (run, check, rollback))
    return perform("governed_proposal:release-7", *commands, **names)
