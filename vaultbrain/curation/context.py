"""What an agent is given at the start of its work in a project."""

import os
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple

from vaultbrain.instincts.visibility import Visibility
from vaultbrain.records import rule as record
from vaultbrain.records.instinct import Instinct, parse_phrase
from vaultbrain.records.rule import Rule
from vaultbrain.records.words import words
from vaultbrain.rules import indexing
from vaultbrain.rules.index import Subject
from vaultbrain.rules.relevance import LARGEST, StartPage, file_terms, terms, waiting_line
from vaultbrain.store.projects import identify
from vaultbrain.store.reader import Reader

if TYPE_CHECKING:
    from vaultbrain.rules.instructions.followed import Checkout


class Context(NamedTuple):
    """`waiting` counts the rules that are not in `text`, and `omitted` the seeds as well."""

    project: str
    text: str
    rules: list[Rule]
    seeds: list[dict[str, Any]]
    waiting: int
    omitted: int
    warnings: list[str]

    def as_json(self) -> dict[str, Any]:
        return self._asdict()


def build_context(
    reader: Reader,
    project: str,
    stacks: Collection[str] = (),
    task: str | None = None,
    agent: str | None = None,
    root: str | None = None,
    path: str | None = None,
    budget: int | None = None,
) -> Context:
    """`root` is the project's checkout, and `path` is where in it the agent works."""
    with indexing.current(reader, project, stacks, root) as index:
        header, entries = index.header, index.entries()
        if task:  # Those that share words with it come first.
            scores = index.scores(terms(task) | file_terms(task))
            entries = index.at(sorted(range(header.size), key=lambda rank: -scores.get(rank, 0)))
        seeds = seeds_for(reader, index.subject, agent, task)
        budget = header.budget if budget is None else budget
        page = StartPage(budget, LARGEST if budget <= LARGEST else float("inf"))
        page.fill(entries, header.size, seeds, path)
        rules = [record.shown(entry.rule) for entry in page.entries]
    if not task:
        rules.sort(key=lambda rule: -rule["confidence"])
    waiting, omitted = page.waiting, page.waiting + page.seeds_left
    return Context(header.project, page.text, rules, page.seeds, waiting, omitted, header.warnings)


def waiting_notice(reader: Reader, project: str, stacks: Collection[str]) -> str:
    """One sentence on the rules that the start of a session has no room for, if there are any."""
    with indexing.current(reader, project, stacks, checkout_of(reader, project)) as index:
        total, seeds = index.header.size, seeds_for(reader, index.subject)
        waiting = StartPage(index.header.budget).fill(index.entries(), total, seeds).waiting
    if not waiting:
        return ""
    fitting = f"{total - waiting:,} of {total:,} rules are given at a session's start."
    return f"{fitting} {waiting_line(waiting)}"


def checkout_of(reader: Reader, project: str) -> str | None:
    """The root of the current folder's checkout, if that is the project's."""
    here = identify(".")
    names = map(reader.policy.project, (here.name, os.path.basename(here.root)))
    return here.root if reader.policy.project(project) in names else None


def imported_files(reader: Reader, project: str | None = None) -> list["Checkout"]:
    """One project's, or all: as they are in this checkout, or else in the one last imported."""
    from vaultbrain.rules.instructions import followed

    return [
        followed.Checkout(reader, name, imports, checkout_of(reader, name))
        for name, imports in followed.load(reader).items()
        if project is None or name == reader.policy.project(project)
    ]


def seeds_for(
    reader: Reader, subject: Subject, agent: str | None = None, task: str | None = None
) -> list[dict[str, Any]]:
    """The seeds that apply, best first. With a task, those whose trigger shares words with it."""
    visibility = Visibility(reader, reader.policy.project(subject.project), subject.stacks)
    found, task_words = [], words(task or "")
    for path, stored in reader.records("instinct", shelves=["seed"]):
        seed = visibility.instinct(Instinct(path, stored))
        if not seed or agent not in (None, seed.agent):
            continue
        confidence = seed.fields["confidence"]
        shares = (parse_phrase(text).share(task_words) for text in seed.written)
        fit = max(shares, default=0) if task else 1
        if fit and visibility.shows(seed, confidence):
            names = ("id", "god", "trigger", "action", "ecc_agent", "confidence")
            fields = {name: seed.fields.get(name) for name in names} | {"path": path}
            fields["trigger"] = fields["trigger"] or next(iter(seed.written), None)
            found.append((-fit, -confidence, path, fields))
    return [fields for *_, fields in sorted(found)]
