"""Rules as lines on a sheet, which a reviewer rewords or deletes."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from vaultbrain.checks import kinds
from vaultbrain.checks.soundness import require_sound
from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import clock, events, layout, marked_block
from vaultbrain.records import rule as record
from vaultbrain.records.digest import has_forgotten, readable
from vaultbrain.records.events import Event
from vaultbrain.records.policy import Policy
from vaultbrain.records.rule import CORRECTION, Rule
from vaultbrain.records.text import count, inert
from vaultbrain.review import lifecycle, proposals
from vaultbrain.review.proposals import Claim, Proposal
from vaultbrain.review.sheet import Batch, Sheet
from vaultbrain.review.subjects import Context
from vaultbrain.review.wording import cut, defused, invisible
from vaultbrain.rules import files as rule_files
from vaultbrain.rules import findings, writing
from vaultbrain.rules.book import RuleBook, approved_words, differs
from vaultbrain.rules.claims import KIND, REMOVED, Candidate, RuleClaims, fingerprint, plain_claim
from vaultbrain.rules.fold import fold
from vaultbrain.rules.intake import likeness, worded
from vaultbrain.rules.usage import in_words
from vaultbrain.store import feed, ledger
from vaultbrain.store.run import Run

_LONGEST_TITLE = 70
_LONGEST_WORDS = 1100  # Room for a whole rule, 25 times over.
_LONGEST_NOTE = 160
_MOST_IN_A_NOTE = 4
_MOST_FINDINGS = 12
_MOST_LINKS = 5
_ALIKE = 0.8


class RuleListing:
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
        first = first_event(context, name, sheet.project, words)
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
        description = _Description(context, batch)
        return description.title(), list(description.paragraphs(remarks))

    def sheets(self, context: Context) -> set[Sheet]:
        return {Sheet(rule["project"]) for rule in RuleClaims(context).book.every()}

    def approved(self, context: Context, sheet: Sheet) -> dict[str, Claim]:
        claims = RuleClaims(context)
        rules = sorted(claims.book.rules.values(), key=lambda rule: (rule["created"], rule["id"]))
        return {
            rule["id"]: claims.standing(rule)
            for rule in rules
            if rule["project"] == sheet.project
            and approved_words(rule)
            and claims.home(rule) == sheet
            and (sheet.file or not rule["archived"])
        }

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
        rule = rule_files.named(context.draft, claim.subject)
        is_change = claim.changes and context.policy.mode == "team"
        words = approved_words(rule or {})
        if rule and words and is_change and record.told(rule) == claim.text:
            rule_files.write(context.draft, worded(rule, words), rule)

    def edited(self, context: Context, path: str, before: bytes, after: bytes) -> Claim | None:
        old, new = rule_files.parse(path, before), rule_files.parse(path, after)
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
        claim = (
            claims.standing(rule) if approved else claims.claim(Candidate(rule, "project", [rule]))
        )
        evidence = {**claim.evidence, "edited": names}
        return replace(claim, text=words, evidence=evidence, sheet=Sheet(rule["project"]).fields())

    def shows(self, claim: Claim, path: str, content: bytes) -> bool:
        rule, names = rule_files.parse(path, content), claim.evidence.get("edited")
        if not (rule and names and rule["id"] == claim.subject):
            return False
        return not differs(rule, claim.text, names)

    def needs_approver(self, was: Claim, edited: Claim) -> bool:
        changed = differs(was.text, edited.text, ("guard", "check", "paths"))
        return "guard" in edited.text and bool(changed)


class _Description:
    """What the pull request for a project's waiting rules tells its reviewer."""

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
            opening += (
                f" After editing, sign: `vaultbrain review approve {self.batch.id} --key KEY`."
            )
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
                found = findings.Findings(project.tree)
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
    held, names = evidence["held_in"], findings.names(context.draft)
    rules = filter(None, (rule_files.named(context.draft, row["rule"]) for row in held))
    authors = (author for rule in rules for author in rule.get("authors", ()))
    people = [] if claim.is_revocation else [names[each] for each in authors if names.get(each)]
    if people:
        yield _note("by", *dict.fromkeys(people))
    number = max(row["contributors"] for row in held)
    times = sum(1 + row["reinforcements"] for row in held)
    said = f"{number} people, " if number > 1 else "" if people else "1 person, "
    said += "once" if times == 1 else f"{times} times"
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


def sentence_of(words: Mapping[str, Any]) -> str:
    when = f"{words['trigger']}: " if "trigger" in words else ""
    return f"{when}{words.get('rule', record.FORGOTTEN)}"


def first_event(context: Context, name: str, project: str, words: Mapping[str, object]) -> Event:
    made = writing.event("add", name, project, words, source=CORRECTION, distinct=True)
    return events.identified(feed.checked(made), clock.stamp(context.now), "curator")


def take_in(run: Run, first: Event) -> None:
    """Start a rule after the run's other events. It names no other, so a replay agrees."""
    segments, placed = ledger.append(run.draft, [first])
    run.segments += segments
    run.scores.receive(placed, run.policy)
    rule = _started(first, run.policy)
    rule_files.write(run.draft, rule, None)
    run.decisions.setdefault("rule_confidence", {})[rule["id"]] = rule["confidence"]


def _started(first: Event, policy: Policy) -> Rule:
    book = RuleBook((), policy)
    fold(book, [first])
    book.refresh(clock.parse(first["ts"]))
    return book.rules[first["data"]["rule"]]
