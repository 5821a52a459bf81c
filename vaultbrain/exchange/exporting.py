"""Work out which files an export changes, in each format."""

import json
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from vaultbrain.checks import globs
from vaultbrain.errors import InvalidInput, Problem, VaultError
from vaultbrain.exchange import ecc, project_file
from vaultbrain.records import foreign, marked_block
from vaultbrain.records.digest import digest
from vaultbrain.records.markdown_blocks import as_read
from vaultbrain.records.rule import Rule, needed_trigger
from vaultbrain.records.text import decode, encoded, newline_of, one_line
from vaultbrain.rules.files import entity_sidecar, learning_note
from vaultbrain.rules.index import Entry
from vaultbrain.rules.index_build import entry_of
from vaultbrain.rules.instructions import EXPORTED, HEADER, followed, overlap, places
from vaultbrain.rules.reading import all_rules, rules_of
from vaultbrain.rules.visibility import settled_rules, shareable_rules
from vaultbrain.store.files import read_if_present, write_atomically
from vaultbrain.store.projects import identify
from vaultbrain.store.reader import Reader

ECC_PATH = ".claude/homunculus/instincts/inherited/vaultbrain.yaml"
REFLECT_FOLDER = "docs/solutions/instincts"
_REFLECT_SECONDS = 300


class Format(NamedTuple):
    """A client's own rule files. `header` writes the frontmatter for some globs, or for none."""

    client: str
    folder: str
    ending: str
    header: Callable[[Sequence[str]], str]


def _cursor(paths: Sequence[str]) -> str:
    """Cursor takes the rest of the line as it stands, so quotes would be part of a glob."""
    scope = f"globs: {','.join(paths)}\nalwaysApply: false" if paths else "alwaysApply: true"
    return f"---\ndescription: Project conventions\n{scope}\n---\n"


def _copilot(paths: Sequence[str]) -> str:
    return f"---\napplyTo: {json.dumps(','.join(paths) or '**', ensure_ascii=False)}\n---\n"


def _claude(paths: Sequence[str]) -> str:
    listed = "".join(f"  - {json.dumps(path, ensure_ascii=False)}\n" for path in paths)
    return f"---\npaths:\n{listed}---\n" if paths else ""


FORMATS = {
    "claude": Format("claude-code", places.CLAUDE_RULES, ".md", _claude),
    "copilot": Format("copilot", places.COPILOT_RULES, ".instructions.md", _copilot),
    "cursor": Format("cursor", places.CURSOR_RULES, ".mdc", _cursor),
}


class Output(NamedTuple):
    """A file as it is and as it should be. Each warning names something that was left alone."""

    path: Path
    old: bytes | None = None
    new: bytes | None = None  # None if the file is to go.
    rules: int = 0
    warnings: tuple[str, ...] = ()
    note: str = ""
    loaded_by: tuple[str, ...] | None = None  # The clients, if it is an instruction file.

    @property
    def stale(self) -> bool:
        return self.old != self.new

    def write(self) -> None:
        """Replace the file in one step, through a link, and keep its permissions."""
        if self.new is None:
            self.path.unlink()
        else:
            write_atomically(str(self.path.absolute()), self.new, users_own=True)


@dataclass(frozen=True)
class Export:
    """One project's export into its checkout, `root`. Each format takes another path, `out`."""

    reader: Reader
    project: str
    stacks: list[str]
    root: Path
    force: bool = False

    def outputs(self, form: str | None, out: Path | None) -> list[Output]:
        """With no format: the project file, and what the project has of the files for clients."""
        if form is None:
            return self._instincts(None) + self._for_clients(None)
        plain = {"instincts": self._instincts, "ecc": self._ecc, "reflect": self._reflect}
        if form in plain:
            return plain[form](out)
        if out and form in FORMATS:
            return self._in_folder(FORMATS[form], out, self._settled) or [Output(out)]
        if out:
            return [self._block(out, self._settled)]
        if form == "block" and self._reviewed_here:
            raise VaultError("pull requests keep this block; see `vaultbrain review open`")
        return self._for_clients(form)

    def _instincts(self, out: Path | None) -> list[Output]:
        rules = self._shareable()
        here = rules_of(self.reader, self.project, self.stacks, archived=True)
        archived = [rule for rule in here if rule["archived"]]
        known = {rule["id"] for rule in all_rules(self.reader, archived=True)}
        elsewhere = known - {rule["id"] for rule in here}
        path = out or self._inside(foreign.PROJECT_FILE)
        with _existing(path) as (old, text):
            text, warnings = project_file.with_rules(text, rules, archived, self.force, elsewhere)
        return [Output(path, old, encoded(text, old), len(rules), warnings)]

    def _ecc(self, out: Path | None) -> list[Output]:
        rules, path = self._shareable(), out or self._inside(ECC_PATH)
        return [self._anew(path, ecc.render(rules), len(rules), ecc.is_export)]

    def _anew(
        self, path: Path, text: str, rules: int, is_ours: Callable[[str], bool] = bool
    ) -> Output:
        """A file that an export writes whole. What is there must pass `is_ours`, if not forced."""
        with _existing(path) as (old, earlier):
            if earlier.strip() and not (is_ours(earlier) or self.force):
                raise InvalidInput("not an earlier export; move it away, or use --out or --force")
        text = text.replace("\n", newline_of(earlier))
        text = _unless_formatted(text, earlier) if path.suffix in (".md", ".mdc") else text
        return Output(path, old, encoded(text, old), rules)

    def _reflect(self, out: Path | None) -> list[Output]:
        """A note, then its sidecar, for each promoted rule."""
        outputs = []
        for rule in (rule for rule in self._shareable() if rule["promoted"]):
            for suffix, render in ((".md", learning_note), (".entities.yaml", entity_sidecar)):
                name = rule["id"] + suffix
                path = out / name if out else self._inside(f"{REFLECT_FOLDER}/{name}")
                outputs.append(self._anew(path, render(rule), 1))
        return outputs

    def _shareable(self) -> list[Rule]:
        """By age and not by rank, so that a change of confidence moves no entry."""
        rules = shareable_rules(self.reader, self.project, self.stacks)
        return sorted(rules, key=lambda rule: (rule["created"], rule["id"]))

    @cached_property
    def _settled(self) -> list[Rule]:
        settled = settled_rules(self.reader, self.project, self.stacks)
        return [rule | {"trigger": needed_trigger(rule)} for rule in settled]

    @cached_property
    def _stored(self) -> dict[str, Rule]:
        return {rule["id"]: rule for rule in all_rules(self.reader, project=self.project)}

    @property
    def _reviewed_here(self) -> bool:
        """Whether pull requests keep the block, so that an export leaves it alone."""
        return self.reader.policy.review_in == "project"

    def _for_clients(self, wanted: str | None) -> list[Output]:
        """The wanted format and those that the project has, so that no rule is loaded twice."""
        forms = [
            form
            for name, form in FORMATS.items()
            if name == wanted or _earlier_exports(form, self.root / form.folder)
        ]
        # A client that has files for paths gets those rules there, and not in the block as well.
        rules = [rule for rule in self._settled if not (forms and rule.get("paths"))]
        blocks = [self._block(path, rules) for path in self._block_files(wanted)]
        has_rules = self._settled or self.project in followed.load(self.reader)
        if has_rules and not wanted:  # A new block would only say that it is empty.
            blocks = [b for b in blocks if b.rules or marked_block.has_block(b.old or b"")]
        outputs = list(blocks)
        for form in forms:
            has_block = any(form.client in (block.loaded_by or ()) for block in blocks)
            lacking = [r for r in self._settled if r.get("paths") or not has_block]
            outputs += self._for_client(form, lacking, forms)
        return outputs

    def _block(self, path: Path, rules: list[Rule]) -> Output:
        """The file with its marked block, less the rules that all its clients have already."""
        clients = self._clients_of(path)
        others = [overlap.Loaded(name, str(self.root), read=self._by_people) for name in clients]
        with _existing(path) as (old, text):
            own = overlap.FileText(marked_block.blanked(text))
            tests = [loaded.holds for loaded in others] or [own.holds]
            new = [r for r in rules if not all(holds(self._entry(r)) for holds in tests)]
            written = _unless_formatted(marked_block.with_block(text, new), text)
        return Output(path, old, encoded(written, old), len(new), loaded_by=clients)

    def _in_folder(self, form: Format, folder: Path, rules: list[Rule]) -> list[Output]:
        """A file for each set of paths. An earlier export's other files go."""
        groups = defaultdict(list)
        for rule in rules:
            groups[_plain_globs(rule.get("paths") or ())].append(rule)
        outputs = {}
        for paths, group in groups.items():
            path = folder / f"{_file_name(paths) if paths else 'vaultbrain'}{form.ending}"
            lines = "".join(f"{marked_block.line_of(rule)}\n" for rule in group)
            text = "\n".join(filter(None, [form.header(paths), f"{EXPORTED}\n", lines]))
            output = self._anew(path, text, len(group), overlap.is_export)
            outputs[path] = output._replace(loaded_by=self._clients_of(path))
        for path in _earlier_exports(form, folder):
            outputs.setdefault(path, Output(path, old=path.read_bytes()))
        return list(outputs.values())

    def _for_client(self, form: Format, rules: list[Rule], forms: list[Format]) -> list[Output]:
        """A client's own files, with those of the rules that no other file gives it."""
        reads = places.CLIENT_FILES[form.client].folders
        if others := [each.folder for each in forms if each is not form and each.folder in reads]:
            folder, note = self._inside(form.folder), f"{form.client} reads {others[0]} too"
            gone = self._in_folder(form, folder, []) or [Output(folder)]
            return [output._replace(note=note) for output in gone]
        loaded = overlap.Loaded(form.client, str(self.root), read=self._by_people)
        rules = [rule for rule in rules if not loaded.holds(self._entry(rule))]
        outputs = self._in_folder(form, self._inside(form.folder), rules)
        for output in outputs:
            self._inside(form.folder + output.path.name)  # which refuses a link to elsewhere
        note = f"{form.client} loads every settled rule from another file"
        note = note if self._settled else "no rule is settled yet"
        return outputs or [Output(self._inside(form.folder), note=note)]

    def _block_files(self, wanted: str | None) -> list[Path]:
        """Those that have the markers; else the first that exists; else AGENTS.md."""
        present = [name for name in marked_block.FILES if (self.root / name).is_file()]
        names = [n for n in present if marked_block.has_block((self.root / n).read_bytes())]
        if not names and wanted not in FORMATS:
            names = present[:1]
        if not names and wanted == "block":
            names = [marked_block.FILES[0]]
        # CLAUDE.md is often a link to AGENTS.md.
        return [] if self._reviewed_here else sorted({self._inside(n).resolve() for n in names})

    def _by_people(self, path: str, most_bytes: int = places.LARGEST) -> str:
        """What people wrote in a file that the team shares: the rest is about to be rewritten."""
        text = places.text_of(path, most_bytes)
        if overlap.is_export(text) or not places.is_shared(path, str(self.root)):
            return ""
        try:
            return text if self._reviewed_here else marked_block.blanked(text)
        except InvalidInput:
            return text  # Its markers do not pair up, which is reported if it is to be written.

    def _clients_of(self, path: Path) -> tuple[str, ...]:
        return places.clients_of(str(path.resolve()), str(self.root.resolve()))

    def _entry(self, rule: Rule) -> Entry:
        return entry_of(rule, self._stored.get(rule["id"], rule))

    def _inside(self, name: str) -> Path:
        """A path to write in the checkout. Refuse another project's, or a link that leads out."""
        if self._other_owner:
            raise VaultError(
                f"this is the checkout of {self._other_owner}, not of {self.project}; run the "
                "export in that project, or name a file with --out"
            )
        path = self.root / name
        if not path.resolve().is_relative_to(self.root.resolve()):
            raise VaultError(f"{path} links to outside the project; name it with --out to write it")
        return path

    @cached_property
    def _other_owner(self) -> str | None:
        """The project that this checkout belongs to, if that is another one and has rules."""
        owner = self.reader.policy.project(identify(self.root).name)
        if self.project in (owner, self.reader.policy.project(self.root.name)):
            return None
        rules = all_rules(self.reader, project=owner)
        return owner if any(rule["project"] == owner for rule in rules) else None


def add_to_reflect(outputs: list[Output]) -> list[str] | None:
    """Hand each note to `reflect`, and return what went wrong. None if it is not installed."""
    if not (program := shutil.which("reflect")):
        return None
    failures: list[str] = []
    for note, sidecar in zip(outputs[::2], outputs[1::2], strict=True):
        command = (program, "add", note.path.absolute(), "--entities", sidecar.path.absolute())
        try:
            done = subprocess.run(command, input=b"", capture_output=True, timeout=_REFLECT_SECONDS)
        except subprocess.TimeoutExpired:
            return [*failures, f"`reflect add` gave no answer for {note.path}; export again"]
        if done.returncode:
            said = one_line((done.stderr or done.stdout).decode(errors="replace"))[-300:]
            failures.append(f"`reflect add` failed for {note.path}: {said}")
    return failures


@contextmanager
def _existing(path: Path) -> Iterator[tuple[bytes | None, str]]:
    """Yield a file's bytes and text, and name the file in any complaint about them."""
    old = read_if_present(str(path))
    try:
        yield old, decode(old or b"")
    except InvalidInput as error:
        raise VaultError(str(Problem(str(path), error.line, str(error)))) from None


def _unless_formatted(new: str, old: str) -> str:
    """The old Markdown, if all that sets it apart is a formatter's work."""

    def meaning(text: str) -> tuple[str, str]:
        header = found[0] if (found := re.match(HEADER, text)) else ""
        return re.sub(r"""[\s"']""", "", header), as_read(text.removeprefix(header))

    return old if old and new != old and meaning(new) == meaning(old) else new


def _earlier_exports(form: Format, folder: Path) -> list[Path]:
    named = sorted(folder.glob(f"vaultbrain*{form.ending}"))
    return [path for path in named if overlap.is_export(places.text_of(str(path)))]


def _plain_globs(patterns: Sequence[str]) -> tuple[str, ...]:
    """These formats part globs at commas, and have no exclusions; a rule's line keeps those."""
    plain = (glob for each in patterns if each[:1] != "!" for glob in globs.expanded(each))
    return tuple(sorted({whole for glob in plain for whole in globs.spelled_out(glob)}))


def _file_name(paths: tuple[str, ...]) -> str:
    words = re.findall(r"[a-z0-9]+", paths[0].lower()[:40])[:4]
    return "-".join(["vaultbrain", *words, digest(paths)[:6]])
