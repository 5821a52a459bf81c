"""What a check judges: the commands that an agent's call runs, and the files that it changes."""

import os
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress, islice
from typing import NamedTuple

from vaultbrain.checks import globs
from vaultbrain.checks.shell import PACKAGE_MANAGERS, Command, commands, echoed, git_words
from vaultbrain.checks.wrappers import Arguments, PowerShell, found_in
from vaultbrain.store.files import read_if_present
from vaultbrain.store.location import find_repository, run_git

UNNAMED = ""  # The path of files that a command changes without naming them, as `git pull` does.
COMMAND, PATH, TEXT = "command", "path", "text"  # Where in a call a rule's cues are looked for.

_PRINTERS = ("echo", "printf", "cat", ":", "true", "")
_FILTERS = ("sed", "awk", "head", "tail", "sort")
_COPIERS = ("cp", "mv", "ln", "install", "rsync")
_DELETERS = ("rm", "unlink", "shred", "trash", "rimraf")
_EDITORS = ("sed", "gsed", "perl", "ruby")
# Options whose value is no operand. To `rsync`, `-t` means times.
_VALUED = {
    **dict.fromkeys(_COPIERS, "-t -S -m -o -g --target-directory --suffix --mode"),
    **dict.fromkeys(_EDITORS, "-e -f --expression"),
    "rsync": "-e --exclude",
    "touch": "-r -d -t --reference",
    "truncate": "-r -s --reference --size",
}
_ONLY_READ = ("echo", "grep", "rg", "cat", "ls", "find")
_GIT_EDITS = (
    *("checkout", "switch", "restore", "reset", "stash", "apply", "am", "merge", "rebase"),
    *("pull", "revert", "cherry-pick", "clean"),
)
_REWRITERS = ("--fix", "--write", "format", "fmt", "black", "patch")
_INTERPRETERS = ("python", "node", "ruby", "perl")
_LEFTOVERS = (".log", ".out", ".tmp", ".pyc", "cache", "cache__")
_VARIABLE = r"\$\w+|\$\{\w+\}|\$\(pwd\)|`pwd`|\$\(git rev-parse --show-toplevel\)"
# In a script for `sed` or `perl`: `s/old/new/`, and the text after `a`, `i` or `c`.
_SUBSTITUTION = r"(?<![a-z])s([^\w\s\\])((?:\\.|(?!\1)[^\\])*)\1((?:\\.|(?!\1)[^\\])*)\1"
_INSERTION = r"(?s)(?:\d+|\$|/(?:\\.|[^/\\])*/) ?[aic]\\?\s*(.+)"
_MOST_IN_A_SCRIPT = 100  # Commands. Scripts that start each other multiply.
_MOST_PUSHES = 10  # For which Git is asked about the branch.
_LONGEST_PATH = 4096
_MOST_FILES = 2000  # That one glob or folder stands for.


class Change(NamedTuple):
    """A file's text before and after, or as much of it as is known, such as one edit's lines."""

    path: str
    before: str = ""
    after: str | None = ""  # None if the file is deleted.
    moved_from: str | None = None
    generated: bool = False  # A program wrote it, as in `codegen > api.ts`, and not the agent.
    overwrites: bool = False  # `after` is the whole file, and `before` has yet to be looked up.
    unread: str = ""  # Why its text is not given, such as that it is a binary file.

    @property
    def paths(self) -> list[str]:
        return [self.moved_from, self.path] if self.moved_from else [self.path]

    @property
    def added(self) -> str:
        """The lines that are new. One that was only indented or moved is not."""
        if not self.before:
            return self.after or ""
        lines = (self.after or "").splitlines()
        is_new = surplus(map(str.strip, lines), map(str.strip, self.before.splitlines()))
        return "\n".join(compress(lines, is_new))

    @property
    def is_leftover(self) -> bool:
        """Whether it is only a log or a cache, and so no part of the work."""
        return all(path.endswith(_LEFTOVERS) for path in self.paths)


class Run(NamedTuple):
    """One command of a shell line."""

    command: Command
    folder: str | None  # None where it is not known, as after `cd $OUT`.
    changes: list[Change]
    directory: str | None = None  # The absolute folder that it works on, which `git -C` moves.


class Work:
    """One commit, one call of an agent, or one step of a call."""

    def __init__(self, changes: Sequence[Change], runs: Sequence[Run] = ()) -> None:
        self.changes, self.runs = list(changes), list(runs)


class Effects(Work):
    """What one call does in a project. Paths are absolute going in, and then run from `root`.

    `settle` gives the place under `root` that a path stands for, and None if it is another
    project's. Without it the call is a past one: paths are taken as they are written, and Git is
    not asked about a checkout that has since moved on.
    """

    def __init__(
        self,
        root: str,
        directory: str,
        line: str | None,
        changes: Iterable[Change] = (),
        settle: Callable[[str], str | None] | None = None,
    ) -> None:
        self.root, self._settle = root, settle or str
        parsed = commands(line) if line else []
        self.unparsed_line = line if line and parsed is None else ""
        runs = list(_with_scripts(runs_of(parsed or [], directory)))
        if pushes := sum(git_words(run.command)[:1] == ["push"] for run in runs):
            from vaultbrain.checks.spellings import spell_out

            may_ask = bool(settle) and pushes <= _MOST_PUSHES
            spell_out([(run.command, run.directory) for run in runs], may_ask)
        self.runs = [
            run._replace(folder=run.folder and self._from_root(run.folder))
            for run in runs
            if not run.directory or run.directory == directory or self._settle(run.directory)
        ]
        self._is_live = bool(settle)
        self._is_powershell = isinstance(line, PowerShell)
        self.changes = self._changes_of(runs, changes)

    @cached_property
    def steps(self) -> list[Work]:
        """A line's commands one at a time, each with the changes that it makes."""
        if len(self.runs) < 2:
            return [self]
        return [Work(self._changes_of([run]), [run]) for run in self.runs]

    def cue_places(self) -> dict[str, str]:
        """The text in which to look for the cues of each place. A place with none is left out."""
        found = (run.command for run in self.runs)
        layers = (words for each in found for words in (each.typed, each.words, *each.wrappers))
        places = {
            COMMAND: (self.unparsed_line or " ".join(map(" ".join, layers))).lower(),
            PATH: "\n".join(path for change in self.changes for path in change.paths),
            # Not only the new lines: taking out `/*` and `*/` turns old ones into code.
            TEXT: "\n".join(change.after or "" for change in self.changes),
        }
        return {place: text for place, text in places.items() if text.strip()}

    def _changes_of(self, runs: list[Run], direct: Iterable[Change] = ()) -> list[Change]:
        made = _without_replaced([*direct, *(change for run in runs for change in run.changes)])
        # Running a generator is the very way in which a protected file is meant to change.
        by_hand = [change for change in made if not change.generated]
        changes = [inside for change in by_hand if (inside := self._in_project(change))]
        if self._is_live and changes and (self._is_powershell or _ignores_case(self.root)):
            changes = [self._as_on_disk(change) for change in changes]
        if self._is_live and any(map(_takes_folders, runs)):
            changes += self._gone_with_folders(changes)
        return changes

    def _as_on_disk(self, change: Change) -> Change:
        """Where letter case does not count, `Gen/a.ts` is the `gen/a.ts` that is there."""
        source = change.moved_from and _spelled_as_on_disk(self.root, change.moved_from)
        return change._replace(path=_spelled_as_on_disk(self.root, change.path), moved_from=source)

    def _gone_with_folders(self, changes: list[Change]) -> list[Change]:
        """`rm -r src` deletes `src/gen/a.ts` too, if Git tracks it."""
        gone = [change.paths[0] for change in changes if change.after is None or change.moved_from]
        if not gone:
            return []
        listed = run_git(self.root, "--literal-pathspecs", "ls-files", "-z", "--", *gone, timeout=2)
        inside = [path for path in listed.split("\0") if path and path not in gone]
        return [Change(path, after=None) for path in inside[:_MOST_FILES]]

    def _in_project(self, change: Change) -> Change | None:
        path = self._from_root(change.path)
        source = self._from_root(change.moved_from) if change.moved_from else None
        if path:
            return change._replace(path=path, moved_from=source)
        return Change(source, after=None) if source else None

    def _from_root(self, path: str) -> str | None:
        if not os.path.isabs(path):
            return None
        top, path = os.path.join(self.root, ""), self._settle(path) or ""
        if not os.path.normcase(os.path.join(path, "")).startswith(os.path.normcase(top)):
            return None
        return path[len(top) :].replace(os.sep, "/")


def surplus(items: Iterable[Hashable], others: Iterable[Hashable]) -> Iterator[bool]:
    """For each item, whether it is left over once each of `others` has cancelled one equal."""
    left = Counter(others)
    for item in items:
        left[item] -= 1
        yield left[item] < 0


def runs_of(line: list[Command], directory: str) -> list[Run]:
    """Follow a line's `cd`s and pipes, to say where each command runs and what it writes.

    Paths come out absolute. One that only the shell could work out, such as `$OUT/a` where the
    line does not set `OUT`, stays as it was typed.
    """
    folders: dict[tuple[object, ...], str | None] = {(): directory}  # Each subshell has its own.
    runs, variables = [], {"HOME": "~"}
    piped: str | None = ""  # What the pipe carries. None if a program generates it.
    listed: list[str] = []  # The files whose names it carries.
    left: dict[str, str | None] = {}  # The folders that `cd -` and `popd` go back to.
    for command in line:
        around = (command.shells[:depth] for depth in range(len(command.shells), -1, -1))
        folder = next(folders[shells] for shells in around if shells in folders)
        place = _Place(folder, variables)
        command.words = list(map(place.filled, command.words))
        before_the_verb = command.words[: -len(git_words(command))]
        for path in Arguments(before_the_verb, "-C").values("-C"):
            place = place._replace(folder=place.resolved(path))
        text = _printed(command, piped)
        written = _written(command, text, place, listed)
        changes = [each for change in written for each in place.of(change)]
        runs.append(Run(command, folder, changes, place.folder))
        piped, listed = (text, _listed(command)) if command.operator == "|" else ("", [])
        program, *arguments = command.words or [""]
        if program == "popd" or command.words == ["cd", "-"]:
            folders[command.shells] = left.pop("pushd" if program == "popd" else "cd", None)
        elif program in ("cd", "pushd"):
            left[program] = folder
            folders[command.shells] = place.resolved(arguments[-1]) if arguments else None
        elif program in ("", "export"):
            assigned = (word.partition("=") for word in command.typed)
            variables |= {name: place.filled(value) for name, equals, value in assigned if equals}
        elif program == "for" and arguments[2:]:
            name, _, *values = arguments
            variables[name] = "{" + ",".join(values) + "}" if values[1:] else values[0]
        elif program in ("for", "read", "unset"):
            variables = {name: value for name, value in variables.items() if name not in arguments}
    return runs


class _Place(NamedTuple):
    """Where a command runs, and the variables that its line has set."""

    folder: str | None
    variables: dict[str, str]

    def of(self, change: Change) -> list[Change]:
        """The change with absolute paths, once for each file that the shell would name."""
        source = change.moved_from and (self.resolved(change.moved_from) or change.moved_from)
        if not (path := self.resolved(change.path)):
            return [change._replace(moved_from=source)]
        paths = globs.expanded(path)
        if "*" in path or "?" in path:
            from glob import glob

            paths = [each for pattern in paths for each in glob(pattern)[:_MOST_FILES] or [pattern]]
        return [change._replace(path=each, moved_from=source) for each in paths]

    def resolved(self, path: str) -> str | None:
        path = os.path.expanduser(self.filled(path))
        needs_a_shell = "$" in path or "`" in path or path.startswith(("~", "-"))
        if path == UNNAMED or needs_a_shell or not (self.folder or os.path.isabs(path)):
            return None
        return os.path.normpath(os.path.join(self.folder or "", path))

    def filled(self, word: str) -> str:
        filled = re.sub(_VARIABLE, self._value, word) if "$" in word or "`" in word else word
        return filled if len(filled) <= _LONGEST_PATH else word  # `A=$A$A` doubles each time.

    def _value(self, variable: re.Match[str]) -> str:
        name = variable[0].strip("${}()`")
        if self.folder and name.lower() == "pwd":
            return self.folder
        if self.folder and name.startswith("git ") and (found := find_repository(self.folder)):
            return found[0]
        return self.variables.get(name, variable[0])


def _with_scripts(runs: list[Run]) -> Iterator[Run]:
    """Each run, then those of the package script that it starts. What they write is generated."""
    for run in runs:
        yield run
        if run.folder and "".join(run.command.words[:1]) in PACKAGE_MANAGERS:
            from vaultbrain.checks.spellings import started_by

            inner = runs_of(*started_by(run.command, run.folder))
            within = _with_scripts([each._replace(changes=[]) for each in inner])
            yield from islice(within, _MOST_IN_A_SCRIPT)


def _written(
    command: Command, text: str | None, place: _Place, listed: list[str]
) -> Iterator[Change]:
    """The files that a command changes, as far as its words show. `text` is what it prints."""
    program, *words = command.words or [""]
    if (in_git := git_words(command))[:1] in (["rm"], ["mv"]):
        program, *words = in_git
        words = [] if {"--cached", "-n"} & {*words} else words
    given = Arguments(words, _VALUED.get(program, ""))
    operands = list(filter(None, given.operands))
    if given.has("--help --dry-run") or (program == "rsync" and given.has("-n")):
        operands = []
    elif any(outer[0] in ("xargs", "remove-item") for outer in command.wrappers):
        operands += [] if program in (*_COPIERS, "tee") else listed
    by_hand = program in _PRINTERS or (program in _FILTERS and text is not None)
    for path in command.outputs:
        yield Change(path, after=text or "", generated=not by_hand, overwrites=not command.appends)
    if program == "tee":
        whole = not given.has("-a --append")
        for path in operands:
            yield Change(path, after=text or "", generated=text is None, overwrites=whole)
    elif program in ("touch", "truncate"):
        yield from (Change(path, after=text or "") for path in operands)
    elif program == "dd":
        yield from (Change(word[3:]) for word in operands if word.startswith("of="))
    elif program in _DELETERS:
        yield from (Change(path, after=None) for path in operands)
    elif program in _COPIERS:
        paths = [path for word in operands for path in globs.expanded(word)]
        for source, target in _copies(paths, given.values("-t --target-directory"), place):
            yield Change(target, moved_from=source if program == "mv" else None)
    elif program in _EDITORS and any(map(_edits_in_place, words)):
        scripts = given.values(_VALUED[program]) or operands[:1]
        files = [word for word in operands if word not in scripts]
        yield from (Change(path, *_replaced(scripts)) for path in files or [UNNAMED])
    elif _rewrites_files(command):
        yield Change(UNNAMED, generated=True)


def _listed(command: Command) -> list[str]:
    program, *words = command.words or [""]
    if program in ("find", "get-childitem", "gci"):
        return [found_in([word for word in words if word.lower() != "-path"])]
    return [word for word in words if "*" in word] if program == "ls" else []


def _replaced(scripts: list[str]) -> tuple[str, str]:
    """The text that an edit in place takes out, and the text that it puts in."""
    old, new = [], []
    for script in scripts:
        if inserted := re.match(_INSERTION, script):
            new.append(inserted[1])
            continue
        for _, pattern, replacement in re.findall(_SUBSTITUTION, script):
            old.append(pattern)
            new.append(replacement)
    before, after = ("\n".join(texts).replace("\\n", "\n") for texts in (old, new))
    return before.replace("\\", ""), after.replace("\\", "")


def _copies(operands: list[str], folder: list[str], place: _Place) -> list[tuple[str, str]]:
    """Each source of `cp` or `mv`, with its target. `folder` is what its `-t` names."""
    folder = list(filter(None, folder))
    *sources, target = [*operands, *folder] or [""]
    is_folder = folder or os.path.isdir(place.resolved(target) or "")
    if is_folder or len(sources) > 1 or os.path.basename(target) in ("", ".", ".."):
        return [(path, os.path.join(target, os.path.basename(path))) for path in sources]
    return [(path, target) for path in sources]


def _takes_folders(run: Run) -> bool:
    program, *arguments = git_words(run.command) or run.command.words or [""]
    is_recursive = Arguments(arguments).has("-r -R --recursive")
    return program in ("mv", "trash", "rimraf") or (program == "rm" and is_recursive)


def _edits_in_place(word: str) -> bool:
    """Whether it is `-i`, alone or after other flags, as in `-Ei` and `-pi`."""
    is_short = word.startswith("-") and word[1:].lstrip("0Enprsz").startswith("i")
    return is_short or word.startswith("--in-place")


def _rewrites_files(command: Command) -> bool:
    program, *arguments = command.words or [""]
    if program == "git":
        verb, *rest = git_words(command) or [""]
        return verb in _GIT_EDITS and {"-b", "-c", "list", "show"}.isdisjoint(rest[:1])
    has_script = command.input or "-c" in arguments or "-e" in arguments
    if program.startswith(_INTERPRETERS) and has_script:
        return "write" in " ".join([command.input, *arguments])
    if program in _ONLY_READ or "--check" in arguments:
        return False
    return any(word in _REWRITERS for word in command.words)


def _printed(command: Command, piped: str | None) -> str | None:
    """None if it is generated. What `cat` or `sed` takes from a file is only unknown."""
    program = "".join(command.words[:1])
    if program in ("echo", "printf"):
        return echoed(command)
    if program == "cat" or (program in _FILTERS and piped is not None):
        return command.input or piped or ""
    return command.input or piped or (piped if program == "tee" else None)


def _ignores_case(root: str) -> bool:
    """Git notes it when a clone is made on such a file system, as on Windows and macOS."""
    _, git_folder = find_repository(root) or ("", "")
    config = read_if_present(os.path.join(git_folder, "config")) if git_folder else None
    return b"ignorecase = true" in (config or b"").lower()


def _spelled_as_on_disk(root: str, path: str) -> str:
    names: list[str] = []
    for name in path.split("/"):
        folder = os.path.join(root, *names)
        there = os.listdir(folder) if os.path.isdir(folder) else []
        alike = (each for each in there if each.casefold() == name.casefold())
        names.append(name if name in there else next(alike, name))
    return "/".join(names)


def _without_replaced(changes: list[Change]) -> list[Change]:
    """`rm -r gen && codegen > gen/api.ts` deletes nothing: it writes the folder anew."""
    kept, written_later = [], set[str]()
    for change in reversed(changes):
        if change.after is not None:
            path = change.path
            while path not in written_later:
                written_later.add(path)
                path = os.path.dirname(path)
        elif change.path in written_later:
            continue
        kept.append(change)
    return kept[::-1]
