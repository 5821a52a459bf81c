"""Rules on the one approval path: what is claimed, what a reviewer reads, and the effect."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from vaultbrain.checks import kinds
from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import clock
from vaultbrain.records import rule as record
from vaultbrain.records.digest import readable
from vaultbrain.records.document import Document
from vaultbrain.records.rule import Approval, Rule, covers
from vaultbrain.records.text import count
from vaultbrain.review.approval import promotions_in_force
from vaultbrain.review.lifecycle import approve_at_once
from vaultbrain.review.proposals import Claim, Outcome, Proposal, history
from vaultbrain.review.subjects import EDITED, Brief, Context, Subject, Subjects, Table
from vaultbrain.rules import claims as earning
from vaultbrain.rules import files, sheet
from vaultbrain.rules import files as rule_files
from vaultbrain.rules.book import differs, strength
from vaultbrain.rules.claims import KIND, Candidate, RuleClaims, fingerprint, plain_claim
from vaultbrain.rules.intake import worded
from vaultbrain.rules.sheet import RuleListing, sentence_of
from vaultbrain.rules.usage import in_words
from vaultbrain.store.run import Run

_OTHER_NAMES = {"stack": "domain", "global": "universal"}


class RuleSubject(Subject):
    kind = KIND
    listing = RuleListing()

    def due(self, context: Context) -> Iterable[Claim]:
        return RuleClaims(context).due()

    def claim(self, context: Context, name: str, reach: str | None) -> Claim | None:
        claims = RuleClaims(context) if record.is_rule_id(name) else None
        if claims is None or (rule := claims.book.find(name)) is None:
            return None
        if fault := _unfit(claims, rule):
            raise VaultError(f"{name} cannot be proposed: {fault}")
        group = next(g for g in earning.twin_groups(claims.book.rules.values()) if rule in g)
        twins = earning.one_per_project(group, rule)
        reach = _OTHER_NAMES.get(reach or "", reach) or _next_reach(claims, rule, twins)
        if reach not in record.SCOPES:
            raise VaultError(f"a rule's scope is project, domain or universal, not {reach!r}")
        if claims.is_settled(rule, reach):
            reach = rule["approved"]["reach"]
            raise VaultError(f"{name} is approved for the scope {reach} already")
        candidate = Candidate(rule, reach, twins if reach != "project" else [rule])
        if reach == "domain" and not candidate.stacks:
            raise VaultError(
                f"{name} has no stacks; set them with `rules edit {name} --stack NAME`"
            )
        return claims.claim(candidate)

    def brief(self, claim: Claim) -> Brief:
        text, samples = readable(claim.text), readable(claim.samples)
        held, within = claim.evidence["held_in"], ", ".join(text.get("paths", ()))
        where = {
            "project": f"every teammate's agents in {', '.join(claim.scope.get('projects', ()))}",
            "domain": f"every project with the stack {' or '.join(claim.scope.get('stacks', ()))}",
            "universal": "every project of this vault",
        }[claim.reach]
        why = (
            f"{'A person asked for it. ' if claim.requested else ''}"
            f"Its confidence is {held[0]['confidence']:g}, after "
            f"{count(held[0]['reinforcements'], 'reinforcement')} and "
            f"{count(claim.evidence['contradictions'], 'contradiction')}. "
            f"It is held in {count(len(held), 'project')}."
        )
        if used := "usage" in claim.evidence and in_words(claim.evidence["usage"]):
            why += f" Usage: {used}."
        if "was" in samples:
            why += f" It would replace: {sentence_of(samples['was'])}"
        why += "".join(f" It opposes: {other}" for other in samples.get("opposes", ()))
        check = kinds.described(text.get("check", {}), text.get("guard", False))
        told = [sentence_of(text), *([f"Check: {check}"] if check else [])]
        columns = ("project", "rule", "confidence", "reinforcements", "contributors", "witness")
        table = Table("Evidence", columns, [[row[name] for name in columns] for row in held])
        title = f"Share rule {claim.subject} at {claim.reach} scope"
        where += f", under {within}" if within else ""
        return Brief(title, told, where, why, [table])

    def objection(self, context: Context, claim: Claim) -> str | None:
        claims = RuleClaims(context)
        if (rule := claims.book.rules.get(claim.subject)) is None:
            return "the rule is gone, or its file cannot be read"
        if rule.get("contradictions", 0) > claim.evidence["contradictions"]:
            return "the rule was contradicted after it was proposed"
        if not (approved := rule.get("approved")):
            if claim.changes:
                return "the rule that it would change has been taken out of force"
        elif approved["words"] != claim.text and [approved["by"]] != claim.evidence.get("changes"):
            return "the rule was approved in other words after it was proposed"
        fault = self._lapse(claims, claim, rule)
        return fault or (EDITED if record.told(rule) != claim.text else None)

    def _lapse(self, claims: RuleClaims, claim: Claim, rule: Rule) -> str | None:
        book, policy = claims.book, claims.policy
        if claim.sheet and claims.is_settled(rule, claim.reach):
            return "the rule has been approved in another way"
        if claim.sheet.get("file", "") not in ("", claims.sheet_for(rule, claim.reach).file):
            return "the policy no longer has rules reviewed in that file"
        is_shelved = rule["archived"] or rule.get("held") or rule.get("removal_asked")
        if claim.requested and not is_shelved:
            return None  # A conflict that was there when a person asked is no news.
        if fault := _unfit(claims, rule):
            return fault
        approved = rule.get("approved") or {}
        if approved.get("reach") == claim.reach or "opposes" in claim.samples:
            return None  # A change to what is approved needs no evidence.
        has, needed = rule["confidence"], policy.rule_propose_wider
        if claim.reach == "project":
            has, needed = strength(rule), earning.needed_for_project(rule, policy)
        if has < needed:
            return f"the rule's confidence has fallen to {rule['confidence']:g}, under {needed:g}"
        others = (book.find(row["rule"]) for row in claim.evidence["held_in"][1:])
        twins = [rule, *(twin for twin in others if twin and not _unfit(claims, twin))]
        if claim.reach != "project" and earning.wider_reach(rule, twins) is None:
            return "the rule no longer claims a wider scope, and no second project holds it"
        return None

    def apply(self, context: Context, proposal: Proposal, outcome: Outcome) -> None:
        claim = proposal.claim
        if claim.evidence.get("added") and context.run:
            first = sheet.first_event(context, claim.subject, claim.sheet["project"], claim.text)
            sheet.take_in(context.run, first)
        asked = rule_files.named(context.draft, claim.subject)
        if asked and "rewords" in claim.evidence:
            words = _after_rewording(context, record.told(asked), claim)
            rule_files.write(context.draft, worded(asked, words), asked)
        rule = _approve(context, claim.subject, approval(proposal, outcome))
        if rule and rule["promoted"]:
            texts = files.learning_note(rule), files.entity_sidecar(rule)
            for path, text in zip(files.paths(rule["id"]), texts, strict=True):
                context.draft.write(path, text.encode())

    def revoke(self, context: Context, proposal: Proposal) -> None:
        name = proposal.claim.subject
        every = promotions_in_force(context.draft, self.kind)
        left = [approval(*each) for each in every if each.proposal.claim.subject == name]
        rule = _approve(context, name, left[-1] if left else {})
        path = files.paths(name)[0]
        if rule and not rule["promoted"] and (note := context.draft.read(path)):
            with suppress(InvalidInput):  # A note that cannot be read is left alone.
                marked = Document.parse(note).with_fields({"revoked": True})
                context.draft.write(path, bytes(marked))


SUBJECT = RuleSubject()


def approval(proposal: Proposal, outcome: Outcome) -> Approval:
    """What a rule's `approved` field holds after this promotion."""
    claim = proposal.claim
    stacks: Approval = {"stacks": list(claim.scope["stacks"])} if claim.reach == "domain" else {}
    at, words = clock.stamp(outcome.at), dict(claim.text)
    found: Approval = {"by": proposal.id, "reach": claim.reach, **stacks, "at": at, "words": words}
    if displaced := claim.evidence.get("instead_of"):
        found["instead_of"] = list(displaced)
    return found


def approve_everywhere(run: Run, rule_id: str, when: str) -> bool:
    """In a solo vault `rules add --everywhere` is its own approval, as of that command."""
    if rule := rule_files.named(run.draft, rule_id):
        claim = replace(plain_claim(Candidate(rule, "universal", [rule])), requested=True)
        context = Context(run.draft, run.policy, clock.parse(when), Subjects(SUBJECT))
        approve_at_once(context, claim, rule["authors"][0])
    return rule is not None


def _after_rewording(context: Context, now: dict[str, Any], merged: Claim) -> Mapping[str, Any]:
    """A member's edit in the meantime stays, in the fields that the reviewer left alone."""
    mark = merged.evidence["rewords"]
    if fingerprint(now) == mark:
        return merged.text
    texts = (case.claim.text for case in history(context.draft, KIND, merged.subject))
    if (shown := next((text for text in texts if fingerprint(text) == mark), None)) is None:
        return now
    changed = differs(shown, merged.text, record.TOLD)
    words = now | {name: merged.text.get(name) for name in changed}
    return words if words.get("check") else words | {"guard": False}


def _unfit(claims: RuleClaims, rule: Rule) -> str | None:
    if rule["archived"]:
        return "the rule is archived"
    if rule.get("removal_asked"):
        return "a person has asked to remove the rule"
    # A conflict with an approved rule is the reviewer's to settle.
    is_for_review = rule.get("approved") or claims.opposed(rule)
    if rule.get("held") or (rule["flagged"] and not is_for_review):
        return "the rule waits for `vaultbrain rules review`"
    return None


def _next_reach(claims: RuleClaims, rule: Rule, twins: list[Rule]) -> str:
    shares = claims.policy.mode == "team" or claims.policy.review_in == "project"
    approved = rule.get("approved")
    if shares and approved and not claims.is_settled(rule, approved["reach"]):
        return approved["reach"]
    if wider := earning.wider_reach(rule, twins):
        return wider
    return "project" if shares and not covers(rule, "project") else "universal"


def _approve(context: Context, name: str, approved: Approval) -> Rule | None:
    if (before := rule_files.named(context.draft, name)) is None:
        return None
    if approved and before["rule"] == record.FORGOTTEN:
        approved["words"] = {}
    promoted = approved.get("reach", "project") != "project"
    rule = before | {"approved": approved, "promoted": promoted}
    if promoted or before.get("promoted"):
        rule["scope"] = approved.get("reach", "project")
    rule_files.write(context.draft, rule, before)
    return rule
