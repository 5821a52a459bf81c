"""What reviewers are asked about rules: to add one that has earned it, change it or remove it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from vaultbrain.errors import InvalidInput
from vaultbrain.records import rule as record
from vaultbrain.records.digest import digest
from vaultbrain.records.policy import Policy
from vaultbrain.records.rule import Rule, covers
from vaultbrain.review import approval, proposals
from vaultbrain.review.proposals import Claim, Proposal
from vaultbrain.review.sheet import Sheet
from vaultbrain.review.subjects import Context, claim_to_revoke
from vaultbrain.rules import files as rule_files
from vaultbrain.rules import instructions, usage
from vaultbrain.rules.book import RuleBook, strength
from vaultbrain.rules.matching import twin_key
from vaultbrain.rules.usage import Usage

KIND = "rule"
REMOVED, REPLACED = "A person removed it.", "A person stated a rule against it."


class Candidate(NamedTuple):
    """`twins` are the rules that say the same in each project, this one included."""

    rule: Rule
    reach: str
    twins: list[Rule]

    @property
    def stacks(self) -> list[str]:
        if self.reach != "domain":
            return []
        own = self.rule["scope"] == "domain" or len(self.twins) == 1
        return sorted(self.rule.get("stacks", ())) if own else _shared_stacks(self.twins)


def twin_groups(rules: Iterable[Rule]) -> list[list[Rule]]:
    """The living rules that say the same thing, strongest first."""
    groups = defaultdict(list)
    for rule in sorted(rules, key=lambda r: (-r["confidence"], r["created"], r["id"])):
        if not (rule.get("archived") or rule.get("held") or rule.get("personal")):
            groups[twin_key(rule)].append(rule)
    return list(groups.values())


def one_per_project(group: list[Rule], first: Rule) -> list[Rule]:
    by_project: dict[str, Rule] = {}
    for rule in (first, *group):
        by_project.setdefault(rule["project"], rule)
    return list(by_project.values())


def earned(rules: list[Rule], policy: Policy, shared: Collection[str]) -> Iterator[Candidate]:
    """A rule's wider reach comes before its own project, which is asked for if that is declined.

    `shared` names the projects in which other people are to be given the rules.
    """
    if not shared and not any(rule["confidence"] >= policy.rule_propose_wider for rule in rules):
        return  # Finding twins is slow.
    for group in twin_groups(rules):
        settled = [rule for rule in group if not rule.get("flagged")]
        for rule in (rule for rule in settled if rule["confidence"] >= policy.rule_propose_wider):
            twins = one_per_project(settled, rule)
            if reach := wider_reach(rule, twins):
                if not any(covers(twin, reach) for twin in settled):
                    yield Candidate(rule, reach, twins)
                break  # The strongest speaks for its twins.
        for rule in (rule for rule in settled if rule["project"] in shared):
            told = any(covers(twin, "universal") for twin in group) or covers(rule, "project")
            if strength(rule) >= needed_for_project(rule, policy) and not told:
                yield Candidate(rule, "project", [rule])


def needed_for_project(rule: Rule, policy: Policy) -> float:
    """What reviewers asked for, and a person then kept, need not be said again first."""
    return 0 if record.comment_links(rule) else policy.rule_propose_project


def wider_reach(rule: Rule, twins: list[Rule]) -> str | None:
    """The scope that the rule claims; or if several projects hold it, one that covers them."""
    if rule["scope"] == "universal":
        return "universal"
    if rule["scope"] == "domain" and rule.get("stacks"):
        return "domain"
    if len(twins) > 1:
        return "domain" if _shared_stacks(twins) else "universal"
    return None


def _shared_stacks(twins: list[Rule]) -> list[str]:
    return sorted(set.intersection(*(set(twin.get("stacks", ())) for twin in twins)))


class RuleClaims:
    """The rules in a draft as they stand, and the claims that can be made of them."""

    def __init__(self, context: Context) -> None:
        self.context, self.policy = context, context.policy
        self.book = RuleBook(rule_files.load(context.draft)[0], context.policy)
        self.book.refresh(context.now)

    def due(self) -> Iterator[Claim]:
        team, rules = self.policy.mode == "team", list(self.book.rules.values())
        opening = self.context.opening if self.policy.review_in == "project" else frozenset()
        shared = [rule for rule in rules if team or rule["project"] in opening]
        for rule in (rule for rule in shared if rule.get("approved")):
            if team or self.home(rule).file:
                yield from self._changes_to(rule)
        for rule in (rule for rule in shared if not (rule["archived"] or rule.get("held"))):
            # One that contradicts an approved rule goes to the team, though its confidence is low.
            is_meant = rule.get("stated") or strength(rule) >= self.policy.rule_propose_project
            if is_meant and (opposed := self.opposed(rule)):
                yield from self._replacement(rule, opposed)
        for candidate in earned(rules, self.policy, {rule["project"] for rule in shared}):
            if self._adds_something(candidate.rule, candidate.reach):
                yield self.claim(candidate)

    def claim(self, candidate: Candidate, sheet: Sheet | None = None) -> Claim:
        rule, reach = candidate.rule, candidate.reach
        claim = plain_claim(candidate)
        evidence: dict[str, Any] = {**claim.evidence, "usage": self._usage.of(rule)}
        samples: dict[str, Any] = {}
        if (approved := rule.get("approved")) and approved["words"] != claim.text:
            evidence["changes"], samples["was"] = [approved["by"]], approved["words"]
        if opposed := self.opposed(rule):
            samples["opposes"] = [other["approved"]["words"].get("rule", "") for other in opposed]
        if links := record.comment_links(rule):
            samples["comments"] = links
        # Another project's rule is not removed for this one's sake. It gives way here alone.
        foreign = [other["id"] for other in opposed if other["project"] != rule["project"]]
        evidence |= {"instead_of": foreign} if foreign else _displacing(rule)
        # What was only imported comes after what people said.
        weight = 0 if rule["source"] == instructions.SOURCE and claim.weight == 1 else claim.weight
        place = (sheet or self.sheet_for(rule, reach)).fields()
        return replace(claim, evidence=evidence, samples=samples, weight=weight, sheet=place)

    def standing(self, rule: Rule) -> Claim:
        """A claim for just what is approved, from which an edit of its line starts."""
        approved = rule["approved"]
        claim = plain_claim(Candidate(rule, approved["reach"], [rule]))
        scope = {"stacks": list(approved["stacks"])} if "stacks" in approved else claim.scope
        evidence = {**claim.evidence, "changes": [approved["by"]], **_displacing(rule)}
        sheet = self.home(rule).fields()
        return replace(claim, text=approved["words"], scope=scope, evidence=evidence, sheet=sheet)

    def removal(
        self, rule: Rule, why: str, promotion: Proposal | None = None, **evidence: str
    ) -> Claim:
        """Revoke every approval, or an earlier wording would come back.

        Given a `promotion`, only those that reach at least as far as it does.
        """
        every = [p for p in self._promotions if p.claim.subject == rule["id"]]
        least = record.SCOPES.index(promotion.claim.reach) if promotion else 0
        taken = [p for p in every if record.SCOPES.index(p.claim.reach) >= least]
        if not taken:
            raise InvalidInput(f"{rule['id']} has no whole promotion; run `vaultbrain audit`")
        in_force = (rule.get("approved") or {}).get("by")
        facts = {"weight": 1 + rule["reinforcement_count"], **evidence}
        claim = claim_to_revoke(sorted(taken, key=lambda p: p.id == in_force), why, **facts)
        return replace(claim, sheet=self.home(rule).fields()) if taken == every else claim

    def sheet_for(self, rule: Rule, reach: str) -> Sheet:
        """A project's reviewers decide for that project alone."""
        is_there = self.policy.review_in == "project" and reach == "project"
        return Sheet(rule["project"], self.policy.review_file if is_there else "")

    def home(self, rule: Rule) -> Sheet:
        """The sheet that has an approved rule's line."""
        approved = rule.get("approved")
        if approved and (sheet := self.sheet_for(rule, approved["reach"])).file:
            with suppress(InvalidInput):
                case = proposals.read_case(self.context.draft, approved["by"])
                is_there = any("project" in (each.read_from or {}) for each in case.outcomes)
                if is_there and case.proposal.claim.sheet.get("file") == sheet.file:
                    return sheet
        return Sheet(rule["project"])

    def is_settled(self, rule: Rule, reach: str) -> bool:
        """Whether its words are approved this widely, and in the place where that is reviewed."""
        is_wider = covers(rule, "domain")
        return covers(rule, reach) and (is_wider or self.home(rule) == self.sheet_for(rule, reach))

    def opposed(self, rule: Rule) -> list[Rule]:
        """The approved rules that an unapproved one speaks against."""
        others = () if rule.get("approved") else map(self.book.find, rule.get("overrides", ()))
        return [other for other in others if other and other.get("approved") and other is not rule]

    def _changes_to(self, rule: Rule) -> Iterator[Claim]:
        reach = rule["approved"]["reach"]
        if not rule["approved"]["words"]:
            return
        if rule.get("removal_asked") or (rule["archived"] and self.home(rule).file):
            with suppress(InvalidInput):  # A broken chain, which audit reports.
                yield self.removal(rule, REMOVED, cause="removed")
        elif not rule["archived"] and not self.is_settled(rule, reach):
            claim = self.claim(Candidate(rule, reach, [rule]))
            yield replace(claim, scope=self.standing(rule).scope)

    def _replacement(self, rule: Rule, opposed: list[Rule]) -> Iterator[Claim]:
        at_home = [other for other in opposed if other["project"] == rule["project"]]
        sheet = self.home(at_home[0]) if at_home else self.sheet_for(rule, "project")
        claim = self.claim(Candidate(rule, "project", [rule]), sheet)
        yield claim
        for other in (other for other in at_home if self.home(other) == sheet):
            with suppress(InvalidInput):
                yield replace(self.removal(other, REPLACED, rival=rule["id"]), weight=claim.weight)

    def _adds_something(self, rule: Rule, reach: str) -> bool:
        if rule["source"] == instructions.SOURCE and self.sheet_for(rule, reach).file:
            return False  # The project's repository has it already.
        if self.policy.mode == "team" and (approved := rule.get("approved")):
            is_wider = record.SCOPES.index(reach) > record.SCOPES.index(approved["reach"])
            return is_wider and not rule.get("removal_asked")
        return True

    @cached_property
    def _promotions(self) -> list[Proposal]:
        return [each.proposal for each in approval.promotions_in_force(self.context.draft, KIND)]

    @cached_property
    def _usage(self) -> Usage:
        return usage.committed(self.context.draft)


def _displacing(rule: Rule) -> dict[str, list[str]]:
    names = (rule.get("approved") or {}).get("instead_of")
    return {"instead_of": names} if names else {}


def plain_claim(candidate: Candidate) -> Claim:
    rule, reach, twins = candidate
    held = [
        {
            "project": twin["project"],
            "rule": twin["id"],
            "confidence": twin["confidence"],
            "reinforcements": twin["reinforcement_count"],
            "contributors": len(twin.get("authors", ())),
            "witness": "a person stated it" if twin.get("stated") else "observed or imported",
        }
        for twin in twins
    ]
    scopes = {"project": {"projects": [rule["project"]]}, "domain": {"stacks": candidate.stacks}}
    return Claim(
        kind=KIND,
        subject=rule["id"],
        reach=reach,
        scope=scopes.get(reach, {}),
        effect="give_rule_to_agents_as_advice",
        text=record.told(rule),
        evidence={"contradictions": rule.get("contradictions", 0), "held_in": held},
        weight=sum(1 + twin["reinforcement_count"] for twin in twins),
    )


def fingerprint(words: Any) -> str:
    return digest(words)[:16]
