"""What a reviewer is told beside a proposed rule.

That is what the project's instructions, paths and past commits say of it, and the names that its
authors commit under. Events hold only a pseudonym.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, cast

from vaultbrain.checks import globs, report
from vaultbrain.checks.diffs import Diff, Repository
from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import actions, layout, marked_block
from vaultbrain.records.digest import slug
from vaultbrain.records.redaction import redact
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import count, dump_json, load_json, one_line
from vaultbrain.rules.instructions import overlap, places
from vaultbrain.rules.matching import REPEATS
from vaultbrain.store import commits, feed
from vaultbrain.store.repo import Repo
from vaultbrain.store.run import Run
from vaultbrain.store.tree import Files, Tree

_COMMITS, _SECONDS = 100, 60
_MOST_FILES, _MOST_LINES = 20, 2000
_LONGEST_NAME = 60
_NOT_TRIED = "not tried on past commits:"
NAMES = f"{layout.REVIEWS}/names.json"


class Findings:
    """A finding is a label in Markdown, then texts from the project, which need escaping."""

    def __init__(self, project: Tree) -> None:
        self._tree, self._history = project, _PartialClone(project.repo)

    def about(self, words: Mapping[str, Any]) -> Iterator[list[str]]:
        for place, line in self._lines:
            if kind := overlap.relation_to(words["rule"], line):
                yield ["**repeats**" if kind == REPEATS else "**opposes**", place, redact(line)]
        named = [*words.get("paths", ()), *words.get("check", {}).get("never_edit", ())]
        files = self._tree.blobs
        if unmet := [glob for glob in named if not any(globs.matches([glob], f) for f in files)]:
            yield ["**no file matches**", *unmet]
        rule = cast("Rule", {"id": "", **words})
        if report.Report([rule]).rules:
            yield from self._past_hits(rule)

    def _past_hits(self, rule: Rule) -> Iterator[list[str]]:
        try:
            tried = report.check([rule], self._history, self._diffs)
        except VaultError as error:
            yield [_NOT_TRIED, redact(str(error))]
            return
        if tried.unchecked:
            yield [_NOT_TRIED, *tried.unchecked.values()]
            return
        hits, looked_at = tried.breaches, f"the last {count(len(self._diffs), 'commit')}"
        if not hits:
            yield [f"would not have fired in {looked_at}"]
            return
        fired_in = len({hit.commit for hit in hits})
        yield [f"**would have fired {count(len(hits), 'time')}**, in {fired_in} of {looked_at}"]
        for hit in report.sample(hits):
            yield ["at", hit.commit[:8], hit.place, *([redact(hit.text)] if hit.text else [])]

    @cached_property
    def _diffs(self) -> list[Diff]:
        return self._history.history(_COMMITS, self._tree.commit)

    @cached_property
    def _lines(self) -> list[tuple[str, str]]:
        """The instruction files' lines and places, less the marked block, which the diff shows."""
        paths = [
            path
            for path in filter(places.is_instruction_file, self._tree.paths())
            if not any(map(places.holds_fixtures, path.split("/")))
        ]
        found = []
        for path in sorted(paths, key=lambda path: path.count("/"))[:_MOST_FILES]:
            text = (self._tree.read(path) or b"").decode("utf-8-sig", "replace")
            if not overlap.is_export(text):
                units = overlap.Said(marked_block.blanked(text)).units
                found += [(f"{path}:{number}", unit) for number, unit in units]
        return found[:_MOST_LINES]


class _PartialClone(Repository):
    """Fetches the files that a check reads all at once, where Git would fetch them one by one."""

    def __init__(self, repo: Repo) -> None:
        super().__init__(repo.location.root, _SECONDS)
        self._repo = repo

    def _sizes(self, blobs: set[str]) -> dict[str, int]:
        if blobs:
            fetch = ("fetch", "-q", "--no-tags", "--filter=blob:none", "--stdin", "origin")
            wanted = "\n".join(blobs).encode()
            self._repo.run("-c", "fetch.negotiationAlgorithm=noop", *fetch, stdin=wanted)
        return super()._sizes(blobs)


def names(tree: Files) -> dict[str, str]:
    """Authors' names by pseudonym. If the file is damaged, people are only counted."""
    with suppress(InvalidInput):
        if isinstance(found := load_json(tree.read(NAMES) or b"{}"), dict):
            return {key: name for key, name in found.items() if isinstance(name, str)}
    return {}


def note_names(run: Run) -> list[str | None]:
    """Keep the name on each author's feed branch, which is deleted once this run has landed."""
    authors = {event["contributor"] for event in run.events if event["action"] == actions.RULE}
    if not authors or (run.policy.mode != "team" and run.policy.review_in != "project"):
        return []
    repo, known = run.draft.base.repo, names(run.draft)
    fields = "--format=%(refname:lstrip=-1) %(committername)"
    listed = repo.text("for-each-ref", fields, "refs/remotes/*/feed/*").split("\n")
    branches = (line.partition(" ") for line in listed)
    seen = {branch.rpartition("-")[0]: name for branch, _, name in branches}
    seen.setdefault(
        slug(feed.contributor(repo.location)), repo.attempt("config", "user.name") or ""
    )
    found = {author: one_line(seen.get(slug(author), ""))[:_LONGEST_NAME] for author in authors}
    new = {author: name for author, name in found.items() if name not in ("", commits.NAME)}
    if known | new != known:
        run.draft.write(NAMES, dump_json(dict(sorted((known | new).items()))))
    return []
