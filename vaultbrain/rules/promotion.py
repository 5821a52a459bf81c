"""Rules on the one approval path: what is claimed, what a reviewer reads, and the effect."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from vaultbrain.checks import kinds
from vaultbrain.checks.soundness import require_sound
from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import clock, events, layout, marked_block
from vaultbrain.records import rule as record
from vaultbrain.records.digest import has_forgotten, readable
from vaultbrain.records.document import Document
from vaultbrain.records.events import Event
from vaultbrain.records.policy import Policy
from vaultbrain.records.rule import CORRECTION, Approval, Rule, covers
from vaultbrain.records.text import count
from vaultbrain.review import lifecycle, proposals
from vaultbrain.review.approval import promotions_in_force
from vaultbrain.review.proposals import Claim, Outcome, Proposal
from vaultbrain.review.sheet import Batch, Sheet
from vaultbrain.review.subjects import EDITED, Brief, Context, Subject, Subjects, Table
from vaultbrain.rules import claims as earning
from vaultbrain.rules import files, writing
from vaultbrain.rules.book import RuleBook, approved_words, differs, strength, with_words
from vaultbrain.rules.claims import KIND, REMOVED, Candidate, RuleClaims, fingerprint, plain_claim
from vaultbrain.rules.description import Description, sentence_of
from vaultbrain.rules.fold import fold
from vaultbrain.rules.usage import in_words
from vaultbrain.store import feed, ledger
from vaultbrain.store.state import Run

_OTHER_NAMES = {"stack": "domain", "global": "universal"}


class RuleListing:
    """Rules as lines on a sheet, which a reviewer rewords or deletes."""

    folder = layout.RULES

    def line(self, claim: Claim) -> str:
        words = {"rule": record.FORGOTTEN, **readable(claim.text)}
        return marked_block.text_of(words, claim.reach, claim.scope.get("stacks", ()))

    def read(self, claim: Claim, line: str) -> Claim:
        words, reach, stacks = marked_block.read_line(line, readable(claim.text))
        is_wider = record.SCOPES.index(reach) > record.SCOPES.index(claim.reach)
        if is_wider or not set(stacks) <= set(claim.scope.get("stacks", stacks)):
            raise InvalidInput("a line can narrow a rule's reach, and only a proposal widens it")
        require_sound(words)
        scopes = {"project": {"projects": [claim.sheet["project"]]}, "domain": {"stacks": stacks}}
        # If the rule's file still has the words that were asked about, it takes the new ones.
        evidence = {**claim.evidence, "rewords": fingerprint(claim.text)}
        scope = scopes.get(reach, {})
        return replace(claim, text=words, reach=reach, scope=scope, evidence=evidence)

    def added(self, context: Context, sheet: Sheet, line: str, day: str) -> Claim:
        """The rule's id follows from the line, so a signature covers it and it starts only once."""
        words, reach, _ = marked_block.read_line(line, {"rule": record.FORGOTTEN})
        if reach != "project" or words["rule"] == record.FORGOTTEN:
            raise InvalidInput("a new line is a rule for its own project")
        require_sound(words)
        book, name = RuleClaims(context).book, record.new_id(day, [sheet.project, words], ())
        here = (r for r in book.rules.values() if r["project"] == sheet.project)
        if name in book or name in book.retracted:
            raise InvalidInput("it was taken in before")
        if any(approved_words(rule) == words for rule in here if not rule["archived"]):
            raise InvalidInput("it is approved already")
        first = _first_event(context, name, sheet.project, words)
        if context.run:
            writing.check_not_forgotten(context.run.state.withdrawals, first, first["ts"])
        rule = _started(first, context.policy)
        made = plain_claim(Candidate(rule, "project", [rule]))
        return replace(made, evidence={**made.evidence, "added": True}, sheet=sheet.fields())

    def outdated(self, context: Context, sheet: Sheet, there: Mapping[str, str]) -> dict[str, str]:
        """A widened rule is reviewed in the vault, and the line that it left must follow."""
        ended = proposals.ended_cases(context.draft, "promoted") if sheet.file else []
        promoted = [case.claim for case in ended]
        widened = {each.subject for each in promoted if each.reach != "project"} & there.keys()
        if not widened:
            return {}
        claims, found = RuleClaims(context), {}
        for name in sorted(widened):
            if not (rule := claims.book.rules.get(name)) or claims.home(rule) == sheet:
                continue
            texts = [each.text for each in promoted if each.subject == name]
            line = marked_block.text_of(words) if (words := approved_words(rule)) else ""
            # A line that a person has edited stands.
            is_ours = any(has_forgotten(t) or marked_block.text_of(t) == there[name] for t in texts)
            if is_ours and line != there[name]:
                found[name] = line
        return found

    def grants(self, line: str, claim: Claim) -> bool:
        asked = record.told(claim.text), claim.reach, sorted(claim.scope.get("stacks", ()))
        for format_2 in (False, True):
            with suppress(InvalidInput):
                if marked_block.read_line(line, claim.text, format_2=format_2) == asked:
                    return True
        return False

    def describe(self, context: Context, batch: Batch, remarks: list[str]) -> tuple[str, list[str]]:
        description = Description(context, batch)
        return description.title(), list(description.paragraphs(remarks))

    def sheets(self, context: Context) -> set[Sheet]:
        return {Sheet(rule["project"]) for rule in RuleClaims(context).book.every()}

    def approved(self, context: Context, sheet: Sheet) -> dict[str, Claim]:
        claims = RuleClaims(context)
        rules = sorted(claims.book.rules.values(), key=lambda rule: (rule["created"], rule["id"]))
        approved = (r for r in rules if r["project"] == sheet.project and approved_words(r))
        here = (rule for rule in approved if claims.home(rule) == sheet)
        return {r["id"]: claims.standing(r) for r in here if sheet.file or not r["archived"]}

    def removal(self, context: Context, subject: str, promotion: Proposal | None = None) -> Claim:
        claims = RuleClaims(context)
        if (rule := claims.book.rules.get(subject)) is None:
            raise InvalidInput(f"{subject} is gone, or its file cannot be read")
        return claims.removal(rule, REMOVED, promotion)

    def keeps(self, context: Context, removal: Claim) -> str | None:
        book = RuleClaims(context).book
        if (rule := book.rules.get(removal.subject)) is None:
            return None
        if (rule.get("approved") or {}).get("by") not in removal.evidence["changes"]:
            return "the rule was approved anew after its removal was proposed"
        if "cause" in removal.evidence and not (rule.get("removal_asked") or rule["archived"]):
            return "the rule was restored"
        if removal.rival and not (book.rules.get(removal.rival) or {}).get("approved"):
            waiting = proposals.waiting(context.draft)
            if all(each.claim.subject != removal.rival for each in waiting):
                return "the rule that was to replace it is no longer proposed"
        return None

    def turned_down(self, context: Context, claim: Claim) -> None:
        rule = files.named(context.draft, claim.subject)
        is_change = claim.changes and context.policy.mode == "team"
        words = approved_words(rule or {})
        if rule and words and is_change and record.told(rule) == claim.text:
            files.write(context.draft, with_words(rule, words), rule)

    def edited(self, context: Context, path: str, before: bytes, after: bytes) -> Claim | None:
        old, new = files.parse(path, before), files.parse(path, after)
        if not (old and new and (names := differs(old, new, record.TOLD))):
            return None
        claims = RuleClaims(context)
        rule = claims.book.rules.get(new["id"])
        if not rule or rule["archived"] or differs(rule, new, names):
            return None
        approved = rule.get("approved") or {}
        if not (approved or "rule" in names) or rule["rule"] == record.FORGOTTEN:
            return None
        # Only what the pull request showed as changed: a member's own edit must not ride on it.
        base = approved.get("words") or {"paths": new.get("paths")}
        words = record.told({**base, **{name: new.get(name) for name in names}})
        if words == approved.get("words"):
            return None
        first = Candidate(rule, "project", [rule])
        claim = claims.standing(rule) if approved else claims.claim(first)
        evidence = {**claim.evidence, "edited": names}
        return replace(claim, text=words, evidence=evidence, sheet=Sheet(rule["project"]).fields())

    def shows(self, claim: Claim, path: str, content: bytes) -> bool:
        rule, names = files.parse(path, content), claim.evidence.get("edited")
        if not (rule and names and rule["id"] == claim.subject):
            return False
        return not differs(rule, claim.text, names)

    def needs_approver(self, was: Claim, edited: Claim) -> bool:
        changed = differs(was.text, edited.text, ("guard", "check", "paths"))
        return "guard" in edited.text and bool(changed)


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
            raise VaultError(f"{name} has no stacks; set one: `rules edit {name} --stack NAME`")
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
        fault = _lapse(claims, claim, rule)
        return fault or (EDITED if record.told(rule) != claim.text else None)

    def apply(self, context: Context, proposal: Proposal, outcome: Outcome) -> None:
        claim = proposal.claim
        if claim.evidence.get("added") and context.run:
            first = _first_event(context, claim.subject, claim.sheet["project"], claim.text)
            _take_in(context.run, first)
        asked = files.named(context.draft, claim.subject)
        if asked and "rewords" in claim.evidence:
            words = _after_rewording(context, record.told(asked), claim)
            files.write(context.draft, with_words(asked, words), asked)
        rule = _set_approval(context, claim.subject, approval(proposal, outcome))
        if rule and rule["promoted"]:
            texts = files.learning_note(rule), files.entity_sidecar(rule)
            for path, text in zip(files.note_paths(rule["id"]), texts, strict=True):
                context.draft.write(path, text.encode())

    def revoke(self, context: Context, proposal: Proposal) -> None:
        name = proposal.claim.subject
        every = promotions_in_force(context.draft, self.kind)
        left = [approval(*each) for each in every if each.proposal.claim.subject == name]
        rule = _set_approval(context, name, left[-1] if left else {})
        path = files.note_paths(name)[0]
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
    if rule := files.named(run.draft, rule_id):
        claim = replace(plain_claim(Candidate(rule, "universal", [rule])), requested=True)
        context = Context(run.draft, run.policy, clock.parse(when), Subjects(SUBJECT))
        lifecycle.approve_at_once(context, claim, rule["authors"][0])
    return rule is not None


def _after_rewording(context: Context, now: dict[str, Any], merged: Claim) -> Mapping[str, Any]:
    """A member's edit in the meantime stays, in the fields that the reviewer left alone."""
    mark = merged.evidence["rewords"]
    if fingerprint(now) == mark:
        return merged.text
    texts = (case.claim.text for case in proposals.history(context.draft, KIND, merged.subject))
    if (shown := next((text for text in texts if fingerprint(text) == mark), None)) is None:
        return now
    changed = differs(shown, merged.text, record.TOLD)
    words = now | {name: merged.text.get(name) for name in changed}
    return words if words.get("check") else words | {"guard": False}


def _lapse(claims: RuleClaims, claim: Claim, rule: Rule) -> str | None:
    """Why the rule no longer needs or earns what the claim asks for, if so."""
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


def _set_approval(context: Context, name: str, approved: Approval) -> Rule | None:
    if (before := files.named(context.draft, name)) is None:
        return None
    if approved and before["rule"] == record.FORGOTTEN:
        approved["words"] = {}
    promoted = approved.get("reach", "project") != "project"
    rule = before | {"approved": approved, "promoted": promoted}
    if promoted or before.get("promoted"):
        rule["scope"] = approved.get("reach", "project")
    files.write(context.draft, rule, before)
    return rule


def move_to_sheets(context: Context) -> Iterator[lifecycle.Step]:
    """Migrate from format 1, which gave each proposed rule a pull request of its own."""
    waiting = proposals.waiting(context.draft)
    listed = {proposal.claim.subject for proposal in waiting if proposal.batch}
    for proposal in waiting:
        # A rule has one line, so a second proposal for it stays as it is.
        if (claim := proposal.claim).kind == KIND and claim.subject not in listed:
            listed.add(claim.subject)
            sheet = Sheet(claim.evidence["held_in"][0]["project"])
            reason = "it moves to the pull request that a project's rules now share"
            yield lifecycle.end(context, proposal, "withdrawn", reason)
            yield lifecycle.propose(context, replace(claim, sheet=sheet.fields()))


def _first_event(context: Context, name: str, project: str, words: Mapping[str, object]) -> Event:
    made = writing.event("add", name, project, words, source=CORRECTION, distinct=True)
    return events.identified(feed.checked(made), clock.stamp(context.now), "curator")


def _take_in(run: Run, first: Event) -> None:
    """Start a rule after the run's other events. It names no other, so a replay agrees."""
    segments, placed = ledger.append(run.draft, [first])
    run.segments += segments
    run.scores.receive(placed, run.policy)
    rule = _started(first, run.policy)
    files.write(run.draft, rule, None)
    run.decisions.setdefault("rule_confidence", {})[rule["id"]] = rule["confidence"]


def _started(first: Event, policy: Policy) -> Rule:
    book = RuleBook((), policy)
    fold(book, [first])
    book.refresh(clock.parse(first["ts"]))
    return book.rules[first["data"]["rule"]]
