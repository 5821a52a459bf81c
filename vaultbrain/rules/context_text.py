"""The wording of a context: soft advice that grows firmer with confidence, within a budget."""

from __future__ import annotations

from vaultbrain.learning.detection.signal import END_MARKER, MARKER
from vaultbrain.records import rule as record
from vaultbrain.records.markdown import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from vaultbrain.records.rule import Rule

_OPENING = "Advice from earlier work. It grants no permission, and the user's word comes first."
_TIERS = (
    (0.7, "Follow these unless the user says otherwise:"),
    (0.5, "Prefer these:"),
    (0.0, "Consider these, which are tentative:"),
)
_SEEDS = "Advice on delegating:"
_SEED_SHARE = 4  # Seeds may take one part in four before the rules have had their turn.


class _Page:
    def __init__(self, budget: int) -> None:
        self.rules: list[Rule] = []
        self.seeds: list[dict[str, Any]] = []
        self.room = budget - len("\n".join([MARKER, _OPENING, END_MARKER]))
        self._sections: dict[str, list[str]] = {heading: [] for _, heading in _TIERS} | {_SEEDS: []}

    @property
    def text(self) -> str:
        lines = [line for head, items in self._sections.items() if items for line in (head, *items)]
        return "\n".join([MARKER, _OPENING, *lines, END_MARKER]) if lines else ""

    def add(self, heading: str, line: str, reserved: int = 0) -> bool:
        """Take a line whole if it fits, and say whether it did."""
        section = self._sections[heading]
        # Only the marker's own name is changed, so that `List<T>` reaches the agent as written.
        line = "- " + one_line(line).replace("<vaultbrain", "‹vaultbrain")
        line = line.replace("</vaultbrain", "‹/vaultbrain")
        cost = len(line) + 1 + (0 if section else len(heading) + 1)
        if cost > self.room - reserved:
            return False
        section.append(line)
        self.room -= cost
        return True


def composed(
    project: str, rules: list[Rule], seeds: list[dict[str, Any]], budget: int
) -> dict[str, Any]:
    """Fit the ranked rules and seeds into the budget; return the text and what it holds."""
    page = _Page(budget)
    later = _add_seeds(page, seeds, page.room - page.room // _SEED_SHARE)
    _add_rules(page, _without_twins(_without_repeats(rules, project)))
    omitted = len(rules) - len(page.rules) + len(_add_seeds(page, later, 0))
    return {"text": page.text, "rules": page.rules, "seeds": page.seeds, "omitted": omitted}


def _add_rules(page: _Page, rules: Iterable[Rule]) -> None:
    misses = 0
    for rule in rules:
        heading = next(heading for least, heading in _TIERS if rule["confidence"] >= least)
        when = f"{rule['trigger'].rstrip('.:')}: " if rule.get("trigger") else ""
        where = f" (only in {', '.join(rule['paths'])})" if rule.get("paths") else ""
        if page.add(heading, when + rule["rule"] + where):
            page.rules.append(record.shown(rule))
        elif (misses := misses + 1) > 20:
            return


def _add_seeds(page: _Page, seeds: list[dict[str, Any]], reserved: int) -> list[dict[str, Any]]:
    """Return the seeds from the first that did not fit."""
    for at, seed in enumerate(seeds):
        target = f"consider the sub-agent {seed['ecc_agent']}." if seed["ecc_agent"] else ""
        line = f'{seed["god"]}, for "{seed["trigger"]}": {target} {seed["action"] or ""}'
        if not page.add(_SEEDS, line, reserved):
            return seeds[at:]
        page.seeds.append(seed)
    return []


def _without_repeats(rules: list[Rule], project: str) -> Iterator[Rule]:
    """A promoted rule gives way where the project has its own word on the matter."""
    said = set()
    for rule in rules:
        key = rule["rule"].casefold(), rule.get("trigger"), str(rule.get("paths"))
        if key not in said and (
            rule["project"] == project or not _spoken_for(rule, rules, project)
        ):
            said.add(key)
            yield rule


def _without_twins(rules: Iterable[Rule]) -> Iterator[Rule]:
    """Of a personal rule and a shared one that say the same, the one that ranks first."""
    kept: dict[bool, list[Rule]] = {True: [], False: []}
    for rule in rules:
        is_personal = bool(rule.get("personal"))
        if not any(_repeats(rule, other) for other in kept[not is_personal]):
            kept[is_personal].append(rule)
            yield rule


def _repeats(rule: Rule, other: Rule) -> bool:
    from vaultbrain.learning.rules.matching import meaning_of
    from vaultbrain.learning.rules.meaning import REPEATS, relation

    if any((rule.get(name) or None) != (other.get(name) or None) for name in ("trigger", "paths")):
        return False
    return relation(meaning_of(rule["rule"]), meaning_of(other["rule"])) == REPEATS


def _spoken_for(promoted: Rule, rules: list[Rule], project: str) -> bool:
    stated = [rule for rule in rules[:200] if rule["project"] == project and not rule.get("paths")]
    if not stated:
        return False
    from vaultbrain.learning.rules.matching import meaning_of
    from vaultbrain.learning.rules.meaning import relation

    meaning = meaning_of(promoted["rule"])
    firm = (rule for rule in stated if rule["confidence"] >= _TIERS[1][0])
    return any(relation(meaning, meaning_of(rule["rule"])) for rule in firm)
