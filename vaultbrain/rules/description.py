"""What the pull request for a project's rules tells its reviewer.

That includes what the project's instructions, paths and past commits say of each rule, and the
names that its authors commit under: events hold only a pseudonym.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, cast

from vaultbrain.checks import globs, kinds, report
from vaultbrain.checks.diffs import Diff, Repository
from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import actions, layout, marked_block
from vaultbrain.records import rule as record
from vaultbrain.records.digest import has_forgotten, readable, slug
from vaultbrain.records.redaction import redact
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import count, cut, dump_json, inert, load_json, one_line
from vaultbrain.review.proposals import Claim
from vaultbrain.review.sheet import Batch
from vaultbrain.review.subjects import Context
from vaultbrain.review.wording import defused, invisible
from vaultbrain.rules import files as rule_files
from vaultbrain.rules.instructions import overlap, places
from vaultbrain.rules.intake import likeness
from vaultbrain.rules.matching import REPEATS
from vaultbrain.rules.usage import in_words
from vaultbrain.store import commits, feed
from vaultbrain.store.commits import Files, Tree
from vaultbrain.store.repo import Repo
from vaultbrain.store.state import Run

_LONGEST_TITLE = 70
_LONGEST_WORDS = 1100  # Room for a whole rule, 25 times over.
_LONGEST_NOTE = 160
_MOST_IN_A_NOTE = 4
_MOST_FINDINGS = 12
_MOST_LINKS = 5
_ALIKE = 0.8
_COMMITS, _SECONDS = 100, 60
_MOST_FILES, _MOST_LINES = 20, 2000
_LONGEST_NAME = 60
_NOT_TRIED = "not tried on past commits:"
NAMES = f"{layout.REVIEWS}/names.json"


class Description:
    def __init__(self, context: Context, batch: Batch) -> None:
        self.context, self.batch = context, batch
        self.asked = [proposal.claim for proposal in batch.waiting]
        # A rule that takes another's place is one change, and that other has no row.
        added = {claim.subject for claim in self.asked if not claim.is_revocation}
        self.rows = [claim for claim in self.asked if claim.rival not in added]
        self.verbs = Counter(map(self._verb, self.rows))
        self.only_adds = self.verbs.keys() == {"add"}

    def title(self) -> str:
        """Such as "shop: add 2 rules, remove 1: Use pnpm, not npm; Name tests after …"."""
        (verb, number), *rest = sorted(self.verbs.items())
        tally = ", ".join([f"{verb} {count(number, 'rule')}", *(f"{v} {n}" for v, n in rest)])
        words = "; ".join(map(_sentence, self.rows))
        return cut(defused(f"{self.batch.sheet.name[:40]}: {tally}: {words}"), _LONGEST_TITLE)

    def paragraphs(self, remarks: list[str]) -> Iterator[str]:
        context, sheet = self.context, self.batch.sheet
        opening = (
            "**Merge** to approve. First, under *Files changed*, **edit a line** to reword it or "
            "**delete a line** to decline it."
        )
        if not self.only_adds:
            opening += " To keep a rule as it was, put its old line back."
        if context.policy.approval_signers:
            command = f"vaultbrain review approve {self.batch.id} --key KEY"
            opening += f" After editing, sign: `{command}`."
        yield opening
        for claim in filter(invisible, self.rows):
            codes = ", ".join(invisible(claim))
            yield f"**Invisible characters** are in {inert(claim.subject)}: {codes}."
        found = self._findings()
        staying = context.listing.approved(context, sheet) | {c.subject: c for c in self.asked}
        # Not a table, whose narrow cells wrap and push the rules off the screen.
        yield "\n".join(self._row(c, staying, (found or {}).get(c.subject, [])) for c in self.rows)
        if found is None:
            yield "The curator could not read the project, so no rule was tried on its files."
        yield from remarks
        for claim in self.rows:
            if notes := (found or {}).get(claim.subject):
                listed = "".join(f"\n- {_note(*note)}" for note in notes[:_MOST_FINDINGS])
                yield _note("In the project,", _sentence(claim)) + listed
        readers = "every agent that reads" if sheet.file else "the agents that work on"
        yield (
            f"What is merged is given to {readers} {inert(sheet.file or sheet.project)}. The file "
            "counts, not this description: read it if anyone else has pushed to this branch. It "
            f"expires on {min(each.expires for each in self.batch.waiting):%Y-%m-%d}, and closing "
            "it declines every line. `vaultbrain review show ID` tells more of a rule."
        )

    def _verb(self, claim: Claim) -> str:
        is_change = claim.changes or any(each.rival == claim.subject for each in self.asked)
        return "remove" if claim.is_revocation else "change" if is_change else "add"

    def _findings(self) -> dict[str, list[list[str]]] | None:
        """A project that cannot be read holds up no pull request."""
        with suppress(VaultError):
            if project := self.context.site.project_of(self.batch.sheet):
                found = _Findings(project.tree)
                added = (c for c in self.rows if not (c.is_revocation or has_forgotten(c.text)))
                return {claim.subject: list(found.about(claim.text)) for claim in added}
        return None

    def _row(self, claim: Claim, staying: Mapping[str, Claim], found: list[list[str]]) -> str:
        verb = "" if self.only_adds else f"**{self._verb(claim).title()}** "
        parts = [verb + inert(cut(_sentence(claim), _LONGEST_WORDS)), *_notes(self.context, claim)]
        if alike := [other for other in staying.values() if _may_be_one_rule(claim, other)]:
            # Only a proposal's words are quoted, since forgetting those closes the pull request.
            named = (_sentence(each) if each in self.asked else each.subject for each in alike)
            parts.append(_note("**similar to**", *named))
        # What is in bold is named here too, since the findings may be below the first screen.
        bold = (re.match(r"\*\*.+\*\*", label) for label, *_ in found)
        parts += dict.fromkeys(f"{each[0]} ↓" for each in bold if each)
        return f"- {' · '.join(parts)}"


def _notes(context: Context, claim: Claim) -> Iterator[str]:
    words, samples = readable(claim.text), readable(claim.samples)
    evidence = claim.evidence["of"]["evidence"] if claim.is_revocation else claim.evidence
    held, names = evidence["held_in"], _names(context.draft)
    rules = filter(None, (rule_files.named(context.draft, row["rule"]) for row in held))
    authors = (author for rule in rules for author in rule.get("authors", ()))
    people = [] if claim.is_revocation else [names[each] for each in authors if names.get(each)]
    if people:
        yield _note("by", *dict.fromkeys(people))
    number = max(row["contributors"] for row in held)
    times = sum(1 + row["reinforcements"] for row in held)
    said = "once" if times == 1 else f"{times} times"
    if number > 1 or not people:
        said = f"{number} people, {said}" if number > 1 else f"1 person, {said}"
    if len(held) > 1:
        said += f", in {len(held)} projects"
    if held[0]["witness"] != "a person stated it":
        said += ", observed or imported"
    if links := record.comment_links({"extra": dict(samples)}):
        said = f"asked for in review: {' '.join(f'<{link}>' for link in links[:_MOST_LINKS])}"
    yield said
    if used := "usage" in evidence and in_words(evidence["usage"]):
        yield used
    if claim.reach == "universal":
        yield "**for every project**"
    yield from (_note("**instead of**", other) for other in samples.get("opposes", ()))
    check = kinds.described(words.get("check", {}), words.get("guard", False))
    labelled = {
        "**for every project with**": claim.scope.get("stacks", ()),
        "in": words.get("paths", ()),
        "check:": [check.replace("`", '"')] if check else (),
        "was": [sentence_of(samples["was"])] if "was" in samples else (),
        "why:": [samples["why"]] if "why" in samples else (),
    }
    yield from (_note(label, *texts) for label, texts in labelled.items() if texts)


def _note(label: str, *texts: str) -> str:
    """Our own label, then users' text, which must be inert."""
    shown = [inert(cut(text, _LONGEST_NOTE)) for text in texts[:_MOST_IN_A_NOTE]]
    return " ".join([label, *shown, *(["…"] if texts[_MOST_IN_A_NOTE:] else [])])


def _may_be_one_rule(one: Claim, other: Claim) -> bool:
    if one.subject == other.subject or one.is_revocation or other.is_revocation:
        return False
    has_same_check = "check" in one.text and one.text["check"] == other.text.get("check")
    return has_same_check or likeness(_sentence(one), _sentence(other)) >= _ALIKE


def _sentence(claim: Claim) -> str:
    return sentence_of(readable(claim.text))


def sentence_of(words: Mapping[str, Any]) -> str:
    when = f"{words['trigger']}: " if "trigger" in words else ""
    return f"{when}{words.get('rule', record.FORGOTTEN)}"


class _Findings:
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
        every = filter(places.is_instruction_file, self._tree.paths())
        paths = [path for path in every if not any(map(places.holds_fixtures, path.split("/")))]
        found = []
        for path in sorted(paths, key=lambda path: path.count("/"))[:_MOST_FILES]:
            text = (self._tree.read(path) or b"").decode("utf-8-sig", "replace")
            if not overlap.is_export(text):
                units = overlap.FileText(marked_block.blanked(text)).units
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


def _names(tree: Files) -> dict[str, str]:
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
    repo, known = run.draft.base.repo, _names(run.draft)
    fields = "--format=%(refname:lstrip=-1) %(committername)"
    listed = repo.text("for-each-ref", fields, "refs/remotes/*/feed/*").split("\n")
    branches = (line.partition(" ") for line in listed)
    seen = {branch.rpartition("-")[0]: name for branch, _, name in branches}
    own_name = repo.attempt("config", "user.name") or ""
    seen.setdefault(slug(feed.contributor(repo.location)), own_name)
    found = {author: one_line(seen.get(slug(author), ""))[:_LONGEST_NAME] for author in authors}
    new = {author: name for author, name in found.items() if name not in ("", commits.NAME)}
    if known | new != known:
        run.draft.write(NAMES, dump_json(dict(sorted((known | new).items()))))
    return []
