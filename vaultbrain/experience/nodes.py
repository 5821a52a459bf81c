"""A test node, the exact files that it is about, and its results in JUnit XML reports."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from vaultbrain.errors import InvalidInput
from vaultbrain.experience.archive import SENTENCE_CHARACTERS
from vaultbrain.experience.certify import FileHashes
from vaultbrain.experience.programs import Workplace
from vaultbrain.records.digest import digest
from vaultbrain.records.redaction import redact

MOST_FILES = 100
Counts = dict[str, int]
IsOurs = Callable[[ElementTree.Element], bool]
# pytest reports a broken fixture of a unittest class as a failure of the test.
_IN_FIXTURE = re.compile(r"(?m)^\S.*:\d+: in (?:setUp|tearDown|asyncSetUp|asyncTearDown)$")
# What gotestsum and jest-junit call a package or a file that could not be loaded.
_NO_TEST = re.compile(r"TestMain$|.*Test suite failed to run")
_NOT_RUN = ("disabled", "notrun")  # CTest and GoogleTest give these as a status.
_BETWEEN_NAMES = r"(?:::| > |[./#$])"
SCRIPT_SUFFIXES = (".js", ".jsx", ".cjs", ".mjs", ".ts", ".tsx", ".cts", ".mts")
_FRAME = re.compile(r"(?m)^\s*(?:at|❯) (.*):(\d+):(\d+)\)?$")
# Code belongs to the last of these that comes before it.
_BLOCK_OPENING = re.compile(
    r"(?m)(?<![\w.])(?:(?P<test>(?:test|it|\w+Test)(?:\.(?!before|after|describe)\w+)*)"
    r"|(?:test\.)?(?:describe|(?:before|after)(?:Each|All)?)(?:\.\w+)*)[(`<]"
    r"|^(?:export|async|function|const|let|class) "
)


@dataclass(frozen=True)
class Node:
    """Paths run from the project's root, so any clone and any directory name a node alike."""

    root: Path
    path: str
    selector: str
    files: Sequence[str]

    @classmethod
    def given(cls, place: Workplace, node: str, subjects: Iterable[Path]) -> "Node":
        typed, colons, rest = node.strip().partition("::")
        if not typed or not node.isprintable() or len(node) > SENTENCE_CHARACTERS:
            raise InvalidInput(
                f"the node must be one line, up to {SENTENCE_CHARACTERS} characters, "
                "such as tests/test_cart.py::test_total"
            )
        path = _in_project(place, Path(typed))
        files = {_in_project(place, subject) for subject in subjects}
        if not 0 < len(files) <= MOST_FILES:
            raise InvalidInput(f"name from 1 to {MOST_FILES} subject files, each with --subject")
        if unread := [file for file in sorted(files) if _sha256(place.root / file) is None]:
            raise InvalidInput(f"{unread[0]} is not a file that can be read; name each subject")
        # A pass means something else once the test is rewritten, so its file is a subject too.
        if os.path.isfile(place.root / path):
            files.add(path)
        return cls(place.root, path, colons + rest, sorted(files))

    @property
    def id(self) -> str:
        return self.path + self.selector

    @property
    def digest(self) -> str:
        """Taken before redaction, which could make two parameter sets look alike."""
        return digest(self.id)[:24]

    @property
    def names(self) -> list[str]:
        """The test's name after those of its suites, which `::` or ` > ` set apart."""
        return [name for name in self.selector.replace(" > ", "::").split("::") if name]

    def require_file(self) -> None:
        if not os.path.isfile(self.root / self.path):
            raise InvalidInput(f"{self.path} is not a file; name a test as FILE::NAME")

    def hashes(self) -> FileHashes:
        return [{"path": redact(file), "sha256": _sha256(self.root / file)} for file in self.files]


def _in_project(place: Workplace, path: Path) -> str:
    whole = place.directory / path
    # The last part stays as typed, so that a link which is pointed elsewhere counts as changed.
    whole = Path(os.path.normpath(Path(os.path.realpath(whole.parent), whole.name)))
    if not whole.is_relative_to(place.root):
        raise InvalidInput(f"{path} is outside the project at {place.root}; run this in its own")
    if not (relative := whole.relative_to(place.root).as_posix()).isprintable():
        raise InvalidInput(f"the name {relative!r} is not plain text; rename the file")
    return relative


def _sha256(path: Path) -> str | None:
    if os.path.isfile(path):  # Opening a named pipe would wait for ever.
        with suppress(OSError), path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def counts(reports: Sequence[Path], node: Node, *, by_pytest: bool = False) -> Counts | None:
    """Return None if there is no report. `foreign` counts results of tests outside the node."""
    try:
        cases = [case for report in reports for case in ElementTree.parse(report).iter("testcase")]
    except (OSError, ValueError, LookupError, ElementTree.ParseError):
        return None
    is_ours = _pytest_cases(node) if by_pytest or node.path.endswith(".py") else _named_cases(node)
    return tally(_result(case, node, is_ours) for case in cases) if reports else None


def tally(results: Iterable[str]) -> Counts:
    found = dict.fromkeys(("passed", "failed", "errors", "skipped", "foreign"), 0)
    for result in results:
        found[result] += 1
    return found


def _pytest_cases(node: Node) -> IsOurs:
    """JUnit names run from pytest's own root directory, so only their end can be compared."""
    if not (node.root / node.path).is_file():
        return lambda _: True
    names, bracket, parameters = node.selector.partition("[")
    module = PurePosixPath(node.path).name.removesuffix(".py")
    address = f".{module}{names.replace('::', '.')}{bracket}{parameters}"
    pattern = re.compile(re.escape(address) + r"(?:$|[.\[@])")
    return lambda case: bool(pattern.search(f".{case.get('classname')}.{case.get('name')}"))


def _named_cases(node: Node) -> IsOurs:
    """A case of any runner: by its name, and by its file or package where the report gives one."""
    names = f"(?:{_BETWEEN_NAMES}| )".join(map(re.escape, node.names))
    # After the name may come its parameters, or the name of a test within it.
    pattern = re.compile(rf"(?:^|{_BETWEEN_NAMES}){names}(?:$|[(\[]|{_BETWEEN_NAMES})")
    path = PurePosixPath(node.path)
    is_inner_package = path.suffix == ".go" and not (node.root / path.parent / "go.mod").exists()

    def is_ours(case: ElementTree.Element) -> bool:
        place = (case.get("file") or case.get("classname") or "").replace("\\", "/")
        file, own = f"/{place.removeprefix('./')}", f"/{path}"
        if file.endswith(path.suffix) and not (file.endswith(own) or own.endswith(file)):
            return False
        if is_inner_package and not file.endswith((f"/{path.parent.name}", own)):
            return False
        return not names or bool(pattern.search(f"{case.get('classname')}.{_name(case)}"))

    return is_ours


def _name(case: ElementTree.Element) -> str:
    return case.get("name", "").strip()


def _result(case: ElementTree.Element, node: Node, is_ours: IsOurs) -> str:
    # A test that was interrupted, even by `pytest.exit` with 0, leaves an element with no name.
    if not _name(case) or case.find("error") is not None:
        return "errors"
    failure = case.find("failure")
    if failure is not None and _is_outside_the_test(case, failure, node):
        return "errors"
    if failure is None and (case.find("skipped") is not None or case.get("status") in _NOT_RUN):
        return "skipped"
    if not is_ours(case):
        return "foreign"
    return "passed" if failure is None else "failed"


def _is_outside_the_test(
    case: ElementTree.Element, failure: ElementTree.Element, node: Node
) -> bool:
    is_script = node.path.endswith(SCRIPT_SUFFIXES)
    if is_script and _script_failed_outside_any_test(failure.text or "", node.root / node.path):
        return True
    # vitest reports a file that could not be loaded as a test with the file's name.
    is_a_file = _name(case) == case.get("classname") and bool(PurePosixPath(_name(case)).suffix)
    return (
        is_a_file
        or bool(_NO_TEST.match(_name(case)) or _IN_FIXTURE.search(failure.text or ""))
        # Under strict xfail, a test that passes is reported as a failure.
        or failure.get("message", "").startswith("[XPASS")
    )


def _script_failed_outside_any_test(trace: str, test_file: Path) -> bool:
    """The outermost call in the test's file decides. A report with no trace says nothing."""
    frames = _FRAME.findall(trace.replace("\\", "/"))
    name = re.compile(rf"(?:^|[/ (]){re.escape(test_file.name)}$")
    own = [frame for frame in frames if name.search(frame[0])]
    if not own or not test_file.is_file():
        return bool(frames)
    line, column = map(int, own[-1][1:])
    source = test_file.read_text("utf-8-sig", "replace")
    place = sum(len(each) + 1 for each in source.split("\n")[: line - 1]) + column
    before = [found for found in _BLOCK_OPENING.finditer(source) if found.start() < place]
    return not (before and before[-1]["test"])
