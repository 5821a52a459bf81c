"""`vaultbrain check --history`: how often each check was broken, in commits and in sessions."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from rich.cells import cell_len, set_cell_size

from vaultbrain.checks.diffs import Repository
from vaultbrain.checks.report import MOST_SHOWN, check, sample
from vaultbrain.clients.history.reading import History, Rehearsal
from vaultbrain.commands.output import progress, warn
from vaultbrain.errors import VaultError
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import count, one_line
from vaultbrain.rules.instructions.stale import stale_paths
from vaultbrain.store.projects import Project

_WIDTH = 80
_LINES_FOR_BREACHES = 40  # With the rest of the report, about two screens.


class Past:
    """What the rules find in the last commits, and in the project's stored sessions."""

    def __init__(self, project: Project, rules: list[Rule], number: int) -> None:
        repository, self.rules, self.stale = Repository(project.root), rules, []
        with progress() as say:
            self.commits = repository.history(number)
            self.report = check(rules, repository, self.commits, say)
            history = History(project, progress=say)
            self.calls = Rehearsal(rules, history).findings if rules else []
            say("Looking for stale paths")
            try:
                self.stale = stale_paths(repository)
            except VaultError as error:
                history.warnings.append(f"stale paths were not looked for: {error}")
        warn(*history.warnings, *self.report.warnings())
        self.sessions = history.sessions
        of_commands = [rule["id"] for rule in rules if rule not in self.report.rules]
        self.untested = [] if self.sessions else of_commands

    def as_data(self) -> dict[str, Any]:
        """For `--json`, and for the dashboard."""
        return self.report.as_data(self.rules) | {
            "commits": len(self.commits),
            "untested": self.untested,
            "calls": list(map(vars, self.calls)),
            "stale": [each._asdict() for each in self.stale],
        }

    def lines(self) -> Iterator[str]:
        hits = Counter([b.rule["id"] for b in self.report.breaches] + [c.rule for c in self.calls])
        broken = sorted((r for r in self.rules if hits[r["id"]]), key=lambda r: -hits[r["id"]])
        untested, unknown = self.untested, {*self.untested, *self.report.unchecked}
        tested = [rule["id"] for rule in self.rules if rule["id"] not in unknown]
        yield from _wrapped(self._headline(len(broken), len(tested), hits.total()))
        for shown in range(MOST_SHOWN, 0, -1):  # The more checks have fired, the fewer hits each.
            sections = [line for rule in broken for line in self._section(rule, shown)]
            if len(sections) <= _LINES_FOR_BREACHES:
                break
        yield from sections
        if any(number > shown for number in hits.values()):
            yield from ("", "Add --json for the other hits.")
        quiet = [name for name in tested if not hits[name]]
        yield from _names("Never fired. Each may be working, or may be wrong", quiet)
        yield from _names("Not tested, for want of a stored session to show commands", untested)
        if self.stale:
            stale = count(len(self.stale), "stale path")
            yield from ("", f"Instructions name {stale}, since moved or deleted:")
        for each in self.stale[:MOST_SHOWN]:
            yield from _row("", f"{each.file}:{each.line}", each.path)
        if rest := self.stale[MOST_SHOWN:]:
            yield f"  and {len(rest):,} more, which --json lists"
        if remarks := list(self.report.remarks()):
            yield from ("", *remarks)
        if not self.rules:
            step = "Have your agent draft checks. Ask it to follow"
        elif broken:
            step = "Narrow any check whose hits are wrong. Then check each commit"
        else:
            step = "Check each commit from now on"
        option = "--install" if self.rules else "--guide"
        yield from ("", f"Next: {step}:", f"  vaultbrain check {option}")

    def _headline(self, broken: int, tested: int, hits: int) -> str:
        scope = f"the last {_commits_and_sessions(len(self.commits), self.sessions)}"
        if not self.rules:
            return "No rule of this project has a check yet."
        if not tested:
            return f"No check could be tested on {scope}."
        if not broken:
            return f"No breach of {count(tested, 'check')} was found in {scope}."
        return f"{broken} of {count(tested, 'check')} fired: {count(hits, 'breach')} in {scope}."

    def _section(self, rule: Rule, shown: int) -> Iterator[str]:
        breaches = self.report.of(rule)
        calls = [call for call in self.calls if call.rule == rule["id"]]
        sources = {each.commit for each in breaches}, {each.session for each in calls}
        total = count(len(breaches) + len(calls), "breach")
        yield ""
        yield from _wrapped(f"{rule['id']}: {total} in {_commits_and_sessions(*map(len, sources))}")
        yield from _wrapped(rule["rule"])
        latest = {call.call: call.at for call in calls}
        in_calls = [_row("session ", at[:10], call) for call, at in reversed(latest.items())]
        in_commits = [_row(f"{hit.commit[:7]} ", hit.place, hit.text) for hit in sample(breaches)]
        in_turn = [row for pair in zip_longest(in_commits, in_calls) for row in pair if row]
        yield from (line for row in in_turn[:shown] for line in row)


def _commits_and_sessions(commits: int, sessions: int) -> str:
    counted = {"commit": commits, "session": sessions}
    return " and ".join(count(n, noun) for noun, n in counted.items() if n) or "0 commits"


def _names(heading: str, names: list[str]) -> list[str]:
    return ["", f"{heading}:", *_wrapped(", ".join(names), indent="  ")] if names else []


def _row(label: str, place: str, text: str) -> list[str]:
    """On one line if both fit. A long place keeps its end, and a long text its start."""
    start = f"  {label}" + _cut(one_line(place)[::-1], _WIDTH - len(label) - 2)[::-1]
    if cell_len(line := f"{start}  {one_line(text)}".rstrip()) <= _WIDTH:
        return [line]
    return [start, _cut(f"    | {one_line(text)}", _WIDTH)]


def _wrapped(text: str, indent: str = "") -> list[str]:
    lines = textwrap.wrap(one_line(text), _WIDTH - len(indent), break_on_hyphens=False)
    return [indent + line for line in lines]


def _cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else f"{set_cell_size(text, width - 1)}…"
