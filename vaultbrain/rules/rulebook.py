"""The rules as a person is shown them: how each stands, which need a look, and why one exists."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import chain
from typing import Any, NamedTuple

from vaultbrain.checks.kinds import described
from vaultbrain.errors import VaultError
from vaultbrain.records import actions, clock
from vaultbrain.records import rule as record
from vaultbrain.records.policy import Policy
from vaultbrain.records.rule import Rule
from vaultbrain.review import proposals
from vaultbrain.rules import reading, usage, visibility
from vaultbrain.rules.book import approved_words
from vaultbrain.rules.claims import KIND, fingerprint
from vaultbrain.rules.fold import RuleEvent, in_order
from vaultbrain.rules.intake import Intake
from vaultbrain.rules.project_rules import ProjectFiles
from vaultbrain.rules.usage import Counts, Usage, in_words
from vaultbrain.rules.writing import NamedRule
from vaultbrain.store import ledger
from vaultbrain.store.commits import Files
from vaultbrain.store.local_state import Notes
from vaultbrain.store.projects import Project
from vaultbrain.store.reader import Reader

IN_FORCE = "inForce"
UNAPPROVED = "unapproved"
HELD = "held"
OVERRIDDEN = "overridden"
ARCHIVED = "archived"
STANDINGS = {
    IN_FORCE: "in force",
    UNAPPROVED: "not yet approved",
    HELD: "suggested",
    OVERRIDDEN: "overridden",
    ARCHIVED: "archived",
}


DECLINED, REWORDED = "declined", "reworded"
# Why a rule needs a look, the most pressing first.
_REASONS = (DECLINED, REWORDED, "conflict", "suggested", "broken", "restated", "paths_gone", "weak")
_OFTEN, _RECENT_DAYS = 3, 30
_HAPPENINGS = {
    "add": "Added",
    "reinforce": "Reinforced",
    "edit": "Edited",
    "confirm": "Confirmed",
    "remove": "Removed",
    "restore": "Restored",
    "undo": "Its last signal was undone",
    "allow": "Its conflict was dismissed",
}


class Rulebook:
    """In which projects each shared rule holds for everyone. In a team it must be approved."""

    def __init__(self, rules: Iterable[Rule], policy: Policy) -> None:
        self.rules = record.ranked(rule for rule in rules if rule["rule"] != record.FORGOTTEN)
        self.is_team = policy.mode == "team"
        self.holds_in: defaultdict[str, list[str]] = defaultdict(list)
        self.projects: dict[str, int] = {}  # How many rules hold in each.
        own: dict[str, list[Rule]] = {policy.project(name): [] for name in policy.projects}
        for rule in (rule for rule in self.rules if not rule.get("archived")):
            own.setdefault(rule["project"], []).append(rule)
        promoted = [rule for rule in self.rules if rule.get("promoted")]
        for project, its in sorted(own.items()):
            known = [*its, *(rule for rule in promoted if rule["project"] != project)]
            stacks = reading.stacks_seen(its, project)
            given = visibility.given_to_everyone(known, project, stacks, policy)
            self.projects[project] = len(given)
            for rule in given:
                self.holds_in[rule["id"]].append(project)
        ends = {name: name.rpartition("/")[2] for name in self.projects}
        taken = Counter(ends.values())
        self.short_names = {name: end if taken[end] == 1 else name for name, end in ends.items()}

    def standing(self, rule: Rule) -> str:
        if self.holds_in.get(rule["id"]):
            return IN_FORCE
        if rule.get("archived") or rule.get("held"):
            return ARCHIVED if rule.get("archived") else HELD
        return UNAPPROVED if self.is_team and not rule.get("approved") else OVERRIDDEN

    def in_force(self) -> list[Rule]:
        return [in_approved_words(rule) for rule in self.rules if self.standing(rule) == IN_FORCE]

    def counts(self) -> dict[str, Any]:
        found = Counter(map(self.standing, self.rules))
        return {name: found[name] for name in STANDINGS} | {"perProject": self.projects}


def in_approved_words(rule: Rule) -> Rule:
    return record.as_approved(rule) if approved_words(rule) else rule


def summary_lines(standings: Counts, usage: Counts, pending: int) -> list[tuple[str, str]]:
    """Return labelled lines: how the rules stand, how they are kept, what waits for review."""
    held = [f"{standings[key]:,} {words}" for key, words in STANDINGS.items() if standings[key]]
    lines = [("Rules", ", ".join(held) or "none yet")]
    if held or in_words(usage):
        lines.append(("Usage", in_words(usage) or "none given to an agent yet"))
    if pending:
        lines.append(("Reviews", f"{pending:,} pending"))
    return lines


class Concern(NamedTuple):
    reason: str
    detail: str
    rule: Rule


def concerns(
    reader: Reader, rules: list[Rule], usage: Usage, here: Project | None
) -> list[Concern]:
    """Each rule once, under its most pressing reason. Paths are looked for only in `here`."""
    verdicts, own = open_verdicts(reader, rules), visibility.own_words(reader)
    files = {reader.policy.project(here.name): ProjectFiles(here.root)} if here else {}

    def reasons(rule: Rule) -> Iterator[tuple[str, str]]:
        if own.about(rule).removed and not rule.get("approved"):
            return  # It stays for the teammates who said it.
        if verdict := verdicts.get(rule["id"]):
            yield verdict.kind, verdict.described
        if rule["flagged"]:
            yield "conflict", f"against {', '.join(name[-6:] for name in rule['conflicts_with'])}"
        if rule.get("held"):
            yield "suggested", rule.get("origin") or "suggested by an agent"
        # Keeping a rule renews it and leaves no signal to undo. What came before has been seen.
        renewed = clock.parse(rule["anchor"]["since"])
        lately = reader.now - timedelta(days=_RECENT_DAYS)
        was_kept = not rule.get("last_signal") and renewed > lately
        since = renewed + timedelta(days=1) if was_kept else lately
        counts = usage.of(rule, since.date().isoformat())
        if (times := counts[actions.BROKEN] + counts[actions.OVERRIDDEN]) >= _OFTEN:
            yield "broken", f"broken {times} times lately"
        if (times := counts[actions.RESTATED]) >= _OFTEN:
            yield "restated", f"said again {times} times lately"
        paths = rule.get("paths") if rule["project"] in files and not was_kept else None
        if paths and not files[rule["project"]].has_any(paths):
            yield "paths_gone", f"no file is in {', '.join(paths)}"
        if rule["confidence"] < reader.policy.rule_start_approved:
            yield "weak", "weak"

    found = (Concern(*first, rule) for rule in rules if (first := next(reasons(rule), None)))
    return sorted(found, key=_urgency)


def _urgency(concern: Concern) -> tuple[int, int]:
    repeats = concern.rule["reinforcement_count"] if concern.reason == "suggested" else 0
    return _REASONS.index(concern.reason), -repeats


class Verdict(NamedTuple):
    """Review has declined or reworded this person's own words for a rule."""

    kind: str
    words: visibility.Words
    approval: str  # The proposal that was in force when they were said, or "".

    @property
    def described(self) -> str:
        return f'review {self.kind} your "{self.words["rule"]}"'


def open_verdicts(reader: Reader, rules: list[Rule]) -> dict[str, Verdict]:
    """By rule, the verdicts on which this person has made no choice yet."""
    own = visibility.own_words(reader)
    if not (mine := {r["id"]: r for r in rules if own.has(r) and not r["archived"]}):
        return {}
    with reader.tree() as tree:
        cases = proposals.ended_cases(tree, "declined", "promoted")
        waiting = {case.proposal.claim.subject for case in proposals.open_cases(tree)}
    found = {}
    for case in cases:
        claim = case.proposal.claim
        if claim.kind != KIND or claim.subject in waiting or not (rule := mine.get(claim.subject)):
            continue
        approved, now = rule.get("approved") or {}, own.about(rule)
        if case.state == "declined":
            if now.words == claim.text != approved.get("words") and not now.removed:
                found[rule["id"]] = Verdict(DECLINED, now.words, approved.get("by", ""))
        elif approved.get("by") == case.proposal.id and not (now.words or now.removed):
            [earlier] = claim.evidence.get("changes", [""])
            said = own.about(rule | {"approved": {"by": earlier}}).words
            is_ours = said != claim.text and fingerprint(said) == claim.evidence.get("rewords")
            # Agents follow the team's wording meanwhile, so the choice can lapse.
            if is_ours and clock.days_between(approved["at"], reader.now) < _RECENT_DAYS:
                found[rule["id"]] = Verdict(REWORDED, said, earlier)
    return found


def give_up_words(named: NamedRule, *, as_personal: bool) -> Rule:
    """Give up one's own words as a shared rule. Whoever else holds them chooses for themselves."""
    reader, rule = named.reader, named.rule
    if not (verdict := open_verdicts(reader, [rule]).get(named.id)):
        raise VaultError(f"review has not declined or reworded your words in {named.id}")
    if as_personal:
        words = {**verdict.words, "stacks": rule.get("stacks", [])}
        Intake(reader, rule["project"], is_personal=True).take(words, distinct=True)
    if not rule.get("approved") and len(rule.get("authors", ())) == 1:
        named.remove()
    visibility.give_up_own_words(reader, named.id, verdict.approval)
    return rule


def story(reader: Reader, name: str) -> dict[str, Any] | None:
    """A rule's record, and the lines that `why` prints."""
    if (found := reading.find(reader, name)) is None:
        return None
    rule = found[1]
    names = {rule["id"], *rule.get("merged", ())}
    with reader.tree() as tree:
        events = [*ledger.all_events(tree), *reading.unfiled_events(reader)]
    lines = [
        f"{event.ts[:10]}: {what} in {event.project}, by {event.contributor} (event {event.id})."
        for event in in_order(events + reading.personal_events(reader))
        if (what := _happening(event, names))
    ]
    links = record.comment_links(rule)
    lines += (f"Asked for in review: {link}" for link in links)
    who = "A reviewer" if links else "You"
    lines += dict.fromkeys(
        f'{said["day"]}: {who} said "{said["quote"]}" (on this machine only).'
        for said in Notes("quote").read()
        if said["rule"] in names
    )
    counts = usage.current(reader).of(rule)
    if check := described(rule.get("check", {}), rule.get("guard", False)):
        lines.append(f"Check: {check}.")
    if used := usage.in_words(counts):
        lines.append(f"Usage: {used}.")
    if rule["confidence"] < (anchor := rule["anchor"])["confidence"]:
        lines.append(f"Idle since {anchor['since'][:10]}, when it was at {anchor['confidence']:g}.")
    if approved := rule.get("approved"):
        by = f" by proposal {approved['by']}" if "by" in approved else ""
        lines.append(f"Approved for the scope {approved['reach']} on {approved['at'][:10]}{by}.")
    if rule["flagged"]:
        lines.append(f"In conflict with {', '.join(rule['conflicts_with'])}.")
    state = ", and it is archived" if rule["archived"] else ""
    lines.append(f"Its confidence is {rule['confidence']:g}{state}.")
    return {"record": {**record.shown(rule), "usage": counts}, "lines": lines}


def histories(reader: Reader, tree: Files) -> dict[str, list[str]]:
    """What happened to each shared rule, oldest first, with nobody named."""
    found = defaultdict(list)
    for event in in_order(chain(ledger.all_events(tree), reader.pending(actions.RULE))):
        for name in {event.rule, *event.against}:
            if what := _happening(event, {name}):
                found[name].append(f"{event.ts[:10]}: {what}")
    return dict(found)


def _happening(event: RuleEvent, names: set[str]) -> str | None:
    if event.rule in names and event.op in _HAPPENINGS:
        return _HAPPENINGS[event.op] + (f" ({event.source})" if "source" in event.data else "")
    if not names.isdisjoint(event.against):
        return _HAPPENINGS["allow"] if event.op == "allow" else f"Contradicted by {event.rule}"
    return None
