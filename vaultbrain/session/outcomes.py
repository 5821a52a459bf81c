"""What a finished tool call shows: the files that it edited, and how its checks went.

These witness a dispatch's outcome. Also, while any test is red the session keeps the tests' names
and the paths edited since. One that then passes is a lead: a fix that a person may certify.
"""

import os
import re
from collections.abc import Iterator
from functools import partial

from vaultbrain.checks.effects import UNNAMED
from vaultbrain.checks.runs import GO, Check, checks_in, failed_tests, takes_in
from vaultbrain.checks.shell import commands
from vaultbrain.records import actions
from vaultbrain.session import dispatches
from vaultbrain.session.state import Note, Session
from vaultbrain.session.tool_call import ToolCall
from vaultbrain.store import files

Test = tuple[str, ...]  # A test's family, place and name, then the directory that it ran in.

_WATCHED = "red tests"  # The topic of those notes.
_MOST_WATCHED, _MOST_LEADS_A_RUN, _MOST_SUBJECTS = 50, 3, 20
_PROSE = (".md", ".mdx", ".rst")
_TEST_WORDS = frozenset(("test", "tests", "spec", "specs", "conftest", "testdata", "e2e"))


def after_tool(session: Session, call: ToolCall) -> None:
    if call.command:
        _ran(session, call)
    elif call.changes and not call.failed:
        _edited(session, call, list(call.writes))
    elif call.plan and not call.failed:
        from vaultbrain.session.advice import names_file, on_files

        on_files(session, call.child, partial(names_file, call.plan, session.project.root))


def check_ended_late(
    session: Session, child: str, command: str, exit_code: int | None, output: str
) -> bool:
    """Note the end of a command that outlasted its tool call, and say whether it was a check."""
    from vaultbrain.checks.verdicts import passed

    line = commands(command) or []
    if checks := checks_in(line):
        verdict = passed(line, checks, exit_code, output)
        session.note("checked", child=child, passed=verdict, tests=_runs_tests(checks), late=True)
    return bool(checks)


def _ran(session: Session, call: ToolCall) -> None:
    line = [run.command for run in call.runs]
    checks = checks_in(line)
    for at, run in enumerate(call.runs):
        if run.command.words[:1] == ["touch"]:
            continue  # It changes no code, so a check that passed before it still stands.
        changed = [path for each in run.changes if not each.is_leftover for path in each.paths]
        if at in checks or (at - 1 in checks and line[at - 1].operator == "|"):
            changed = [path for path in changed if path == UNNAMED]  # The others are its log.
        _edited(session, call, changed)
        if checks and at == max(checks) and session.project.captures:
            _checked(session, call, checks, run.folder or call.directory)


def _checked(session: Session, call: ToolCall, checks: dict[int, Check], directory: str) -> None:
    bears_on_a_dispatch = call.child or session.logged("asked")
    may_be_red = "FAIL" in call.output or "failed" in call.output
    bears_on_a_lead = _runs_tests(checks) and (may_be_red or session.notes(_WATCHED).read())
    if not (bears_on_a_dispatch or bears_on_a_lead):
        return
    from vaultbrain.checks.verdicts import passed

    verdict = passed([run.command for run in call.runs], checks, call.exit_code, call.output)
    if bears_on_a_dispatch:
        facts = {"passed": verdict, "tests": _runs_tests(checks), "root": session.project.root}
        dispatches.finished(session, "checked", child=call.child, **facts)
    if bears_on_a_lead and verdict is not None:
        step = _went_green if verdict else _went_red
        step(session, list(checks.values()), directory, call.output)


def _edited(session: Session, call: ToolCall, changed: list[str]) -> None:
    real = [os.path.realpath(os.path.join(call.directory, path)) for path in changed if path]
    paths = [path for path in map(session.from_root, real) if path]
    paths += [UNNAMED] if UNNAMED in changed else []
    if not paths:
        return
    from vaultbrain.session import advice

    code = [path for path in paths if not path.lower().endswith(_PROSE)]
    if call.child or session.logged("asked"):
        what = "prose" if not code else "tests" if all(map(_is_test, code)) else "code"
        session.note("edited", child=call.child, what=what, root=session.project.root)
    if code and session.notes(_WATCHED).read():
        session.notes(_WATCHED).add({"edited": list(filter(_holds_no_secret, code))})
    advice.on_files(session, call.child, lambda path: path in paths)


def _runs_tests(checks: dict[int, Check]) -> bool:
    return any(check.runs_tests for check in checks.values())


def _is_test(path: str) -> bool:
    words = re.findall(r"[^\W_]+", path)
    return any(word.lower() in _TEST_WORDS or word.endswith(("Test", "Tests")) for word in words)


def _went_red(session: Session, checks: list[Check], directory: str, output: str) -> None:
    if not (tests := failed_tests(checks[-1], output)[:_MOST_WATCHED]):
        return
    with session.reader() as reader:
        if reader.policy.refusal(actions.EXPERIENCE, session.project.name):
            return
    # A name with a secret taken out would name no test.
    plain = [test for test in tests if all(map(_holds_no_secret, test))]
    session.notes(_WATCHED).add({"red": [[*test, directory] for test in plain]})


def _went_green(session: Session, checks: list[Check], directory: str, output: str) -> None:
    from vaultbrain.experience import leads

    red, beneath = _red_tests(session), os.path.join(directory, "")
    green = []
    for test in red:
        family, place, name, ran_in = test
        is_here = place in output if family == GO else f"{ran_in}{os.sep}".startswith(beneath)
        if is_here and any(takes_in(check, [family, place, name]) for check in checks):
            green.append(test)
    if len(green) == len(red):
        session.notes(_WATCHED).take()
    elif green:
        session.notes(_WATCHED).add({"green": green})
    found = (_lead(session, test, red[test]) for test in green if red[test])
    fresh = [lead for lead in found if lead][:_MOST_LEADS_A_RUN]
    is_first = bool(fresh) and not leads.of_project(session.project.name)
    for lead in fresh:
        leads.keep(lead)
    if is_first:
        session.for_user.append(
            "vaultbrain: a test went from red to green. `vaultbrain experience` lists such fixes,"
            " and you can certify what worked."
        )


def _red_tests(session: Session) -> dict[Test, list[str]]:
    """Each with the paths that were edited since it first failed."""
    red: dict[Test, list[str]] = {}
    for note in session.notes(_WATCHED).read():
        for test in note.get("red", ()):
            red.setdefault(tuple(test), [])
        for test in note.get("green", ()):
            red.pop(tuple(test), None)
        for paths in red.values():
            paths += note.get("edited", ())
    return red


def _lead(session: Session, test: Test, edits: list[str]) -> Note | None:
    family, place, name, directory = test
    root = session.project.root
    directory = os.path.realpath(directory)
    subjects = [path for path in dict.fromkeys(edits) if os.path.isfile(os.path.join(root, path))]
    if family == GO:
        near = [os.path.dirname(os.path.join(root, path)) for path in subjects]
        place = next(_go_files(directory, place, name, near), "")
    file = os.path.realpath(os.path.join(directory, place))
    if not (os.path.isfile(file) and (path := session.from_root(file))):
        return None
    return {
        "project": session.project.name,
        "test": f"{path}::{name}",
        "subjects": subjects[-_MOST_SUBJECTS:] or [path],
        "directory": session.from_root(directory) or ".",
    }


def _go_files(directory: str, package: str, name: str, near: list[str]) -> Iterator[str]:
    """Go names a package, which is the module's name and then the folder."""
    parts = package.split("/")
    for folder in (*(os.path.join(directory, *parts[at:]) for at in range(len(parts) + 1)), *near):
        for file in files.listing(folder, "_test.go") if os.path.isdir(folder) else ():
            if f"func {name}(".encode() in (files.read_if_present(file) or b""):
                yield file


def _holds_no_secret(text: str) -> bool:
    from vaultbrain.records.redaction import redact

    return redact(text) == text
