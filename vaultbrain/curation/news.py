"""Which rules came, changed and went for this machine's agents, as when a sync catches up."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from vaultbrain.records import rule as record
from vaultbrain.records.rule import Rule
from vaultbrain.rules import reading, rulebook, visibility
from vaultbrain.store.location import Location
from vaultbrain.store.reader import Reader


@dataclass
class Given:
    """`disputed` has the team's copy of each rule whose words there are not those written here."""

    rules: dict[str, Rule] = field(default_factory=dict)
    disputed: dict[str, Rule] = field(default_factory=dict)
    judged: dict[str, rulebook.Verdict] = field(default_factory=dict)


@dataclass
class News:
    """Each entry has a rule's `id`, `project` and `rule`. A changed one also has what it `was`.

    `replaced` has the words that took the place, in the team's copy, of words written here.
    `judged` has the `verdict` of review on words written here: declined or reworded.
    """

    came: list[dict[str, str]] = field(default_factory=list)
    changed: list[dict[str, str]] = field(default_factory=list)
    went: list[dict[str, str]] = field(default_factory=list)
    replaced: list[dict[str, str]] = field(default_factory=list)
    judged: list[dict[str, str]] = field(default_factory=list)


def given(location: Location) -> Given:
    """The rules that this machine's agents are given, in any project."""
    with Reader(location) as reader:
        known = reading.all_rules(reader, archived=True)
        projects = sorted({*reader.policy.projects, *(rule["project"] for rule in known)})
        found = Given(judged=rulebook.open_verdicts(reader, known))
        for project in projects:
            for rule in visibility.given_rules(reader, project, (), known):
                # A rule's words at home may be newer than those that other projects are given.
                if rule["project"] == project or rule["id"] not in found.rules:
                    found.rules[rule["id"]] = rule
        own = visibility.own_words(reader)
        for rule in known:
            if rule["id"] in found.rules and own.about(rule).words not in ({}, record.told(rule)):
                found.disputed[rule["id"]] = rule
        return found


@contextmanager
def rule_news(location: Location) -> Iterator[News]:
    """Yield news that is filled in as the block ends, even if it caught up and then failed."""
    news, head, before = News(), location.head(), given(location)
    try:
        yield news
    finally:
        if location.head() != head:
            _compare(before, given(location), news)


def _compare(before: Given, now: Given, news: News) -> None:
    earlier, after = dict(before.rules), now.rules
    for name, rule in after.items():
        for twin in set(rule.get("merged", ())) & earlier.keys():  # It goes by this id now.
            earlier.setdefault(name, earlier.pop(twin))
    for name, rule in after.items():
        if name not in earlier:
            news.came.append(_entry(rule))
        elif record.told(rule) != record.told(earlier[name]):
            news.changed.append(_entry(rule) | {"was": earlier[name]["rule"]})
    news.went = [_entry(rule) for name, rule in earlier.items() if name not in after]
    for name, verdict in now.judged.items():
        if name in after and before.judged.get(name) != verdict:
            said = {"rule": verdict.words["rule"], "verdict": verdict.kind}
            news.judged.append(_entry(after[name]) | said)
    agreed = before.rules.keys() - before.disputed.keys() - now.judged.keys()
    news.replaced = [_entry(rule) for name, rule in now.disputed.items() if name in agreed]


def _entry(rule: Rule) -> dict[str, str]:
    return {"id": rule["id"], "project": rule["project"], "rule": rule["rule"]}
