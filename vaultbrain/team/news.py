"""Which of the rules that this machine's agents are given came, changed or went."""

from dataclasses import dataclass, field

from vaultbrain.records import rule as record
from vaultbrain.records.rule import Rule
from vaultbrain.rules import reading
from vaultbrain.store.location import Location
from vaultbrain.store.reader import Reader

Given = dict[str, Rule]


@dataclass
class News:
    """Each entry has a rule's `id`, `project` and `rule`. A changed one also has what it `was`."""

    came: list[dict[str, str]] = field(default_factory=list)
    changed: list[dict[str, str]] = field(default_factory=list)
    went: list[dict[str, str]] = field(default_factory=list)


def given(location: Location) -> Given:
    with Reader(location) as reader:
        known = reading.all_rules(reader, archived=True)
        projects = sorted({*reader.policy.projects, *(rule["project"] for rule in known)})
        found: Given = {}
        for project in projects:
            for rule in reading.given_rules(reader, project, (), known):
                # A rule's words at home may be newer than those that other projects are given.
                if rule["project"] == project or rule["id"] not in found:
                    found[rule["id"]] = rule
        return found


def between(before: Given, after: Given) -> News:
    news, earlier = News(), dict(before)
    for name, rule in after.items():
        for twin in set(rule.get("merged", ())) & earlier.keys():  # It goes by this id now.
            earlier.setdefault(name, earlier.pop(twin))
    for name, rule in after.items():
        if name not in earlier:
            news.came.append(_entry(rule))
        elif record.told(rule) != record.told(earlier[name]):
            news.changed.append(_entry(rule) | {"was": earlier[name]["rule"]})
    news.went = [_entry(rule) for name, rule in earlier.items() if name not in after]
    return news


def _entry(rule: Rule) -> dict[str, str]:
    return {"id": rule["id"], "project": rule["project"], "rule": rule["rule"]}
