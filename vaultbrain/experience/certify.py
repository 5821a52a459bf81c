"""From receipts, through a candidate and its assessment, to the four records of an approval.

What a receipt proves is worked out from its facts, and from no label. A candidate is an untrusted
claim about one exact evidence subject, and assessment fails closed on any doubt. The last four
records follow from the links before them, so audit derives them again.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from vaultbrain.errors import InvalidInput
from vaultbrain.experience.archive import (
    Archive,
    Kind,
    LiveArchive,
    Record,
    Scope,
    checked_name,
    checked_sentence,
    content_hash,
)
from vaultbrain.records import clock
from vaultbrain.records.digest import as_digests, canonical, digest, shown
from vaultbrain.records.events import FAILURE, SUCCESS
from vaultbrain.records.redaction import redact
from vaultbrain.review import approval, proposals
from vaultbrain.review.proposals import Claim, Outcome, Proposal

KIND, REACH = "experience", "exact"
EFFECT = "persist_advisory_experiential_assertion_only"
CERTIFIABLE, REJECTED, CONFLICTING = "certifiable", "rejected", "conflicting"
INCONCLUSIVE, CONTRADICTED, STALE = "inconclusive", "contradicted", "stale"
GOVERNED = "governed_proposal:"
_TEST_NODE = "pytest_node:"  # Stored records call the node of any runner this.
SELF_OBSERVED = (
    "a producer that observes itself proves nothing; "
    "the check needs a command and a name of its own"
)
_MOST_IDS = 16  # As in the schemas.
_CLOCK_SKEW = timedelta(hours=1)
_CLAIM = ("scope", "subject", "claimed_outcome", "supersedes", "text")

FileHashes = list[dict[str, str | None]]
Finding = tuple[str, str]  # A verdict and its reason.


class Evidence(NamedTuple):
    """A receipt, and what it proves. `reason` holds no free text."""

    receipt: Record
    subject: str
    outcome: str
    reason: str

    def frozen(self) -> dict[str, str]:
        """What proposals and assertions keep of it."""
        return {
            "id": self.receipt["id"],
            "kind": self.receipt["kind"],
            "hash": content_hash(self.receipt),
            "subject": self.subject,
            "outcome": self.outcome,
            "at": self.receipt["finished_at"],
        }


def resolve(archive: Archive, reference: Mapping[str, Any]) -> Evidence:
    """Read cited evidence, or raise InvalidInput that says why it is none."""
    kind, named = reference["kind"], reference["id"]
    if kind == Kind.TEST_RECEIPT.stored_name:
        return read_test(archive.get(Kind.TEST_RECEIPT, named))
    if kind == Kind.ACTION_RECEIPT.stored_name:
        receipt = archive.get(Kind.ACTION_RECEIPT, named)
        return read_action(receipt, archive.get(Kind.OBSERVATION, receipt["after_state"]))
    if (own := Kind.of_id(named)) and own.stored_name == kind:
        cause = f"is cited as {kind}, and the vault's own output is not evidence"
    else:
        cause = f"is of an unknown evidence kind ({kind}), and a model's say-so is not evidence"
    raise InvalidInput(f"{named} {cause}; only a test receipt or an action receipt counts")


def read_test(receipt: Record) -> Evidence:
    subject = subject_of(receipt["node_digest"], receipt["files_before"])
    if doubt := _doubt_about_test(receipt):
        return Evidence(receipt, subject, INCONCLUSIVE, doubt)
    counts, status = receipt["counts"], receipt["exit_status"]
    tally = f"{counts['passed']} passed, {counts['failed']} failed, exit status {status}"
    if status == 0 and not counts["failed"]:
        return Evidence(receipt, subject, SUCCESS, tally)
    # Statuses from 124 on tell of a time limit, a signal or a missing program.
    failing = [1] if receipt["framework"]["name"] == "pytest" else range(1, 124)
    if status in failing and counts["failed"]:
        return Evidence(receipt, subject, FAILURE, tally)
    return Evidence(receipt, subject, INCONCLUSIVE, f"the results disagree: {tally}")


def _doubt_about_test(receipt: Record) -> str | None:
    """An assessment's id covers these words, so `why` loses the stored ones if they change."""
    counts, before = receipt["counts"], receipt["files_before"]
    runner, status = receipt["framework"]["name"], receipt["exit_status"]
    if receipt["timed_out"]:
        return "the test timed out"
    if before != receipt["files_after"]:
        changed = [file["path"] for file in before if file not in receipt["files_after"]]
        return f"a subject changed during the run: {', '.join(changed[:3])}"
    if any(file["sha256"] is None for file in before):
        return "a subject file could not be read"
    if counts is None:
        return f"no result: {runner} wrote no report (exit status {status})"
    if counts["errors"] and status == 0:
        return "no result: the run was ended early"
    if counts["errors"] and runner != "pytest":
        return "an error outside the test, such as in loading or building it"
    if counts["errors"] and status != 1:
        return "a collection error or an interruption kept the test from running"
    if counts["errors"]:
        return "an error outside the test's assertions, such as in a fixture"
    if counts["foreign"] and runner == "pytest":
        return "tests outside the node ran too; take the paths out of pytest's addopts"
    if counts["foreign"]:
        return "the report has results outside the node; run that test alone, by its full name"
    if counts["passed"] or counts["failed"]:
        return None
    if counts["skipped"]:
        return "all tests were skipped"
    if status in ((4, 5) if runner == "pytest" else (0,)):
        return f"no such node: {runner} found no test to run"
    return f"no result: no test finished (exit status {status})"


def read_action(receipt: Record, observation: Record) -> Evidence:
    return Evidence(receipt, receipt["subject"], *_action_outcome(receipt, observation))


def observes_itself(executor: str, observer: str, acts: Mapping[str, Any], check: object) -> bool:
    is_same_command = as_digests(check) in as_digests(acts).values()
    return is_same_command or executor.casefold() == observer.casefold()


def _action_outcome(receipt: Record, observation: Record) -> tuple[str, str]:
    execution, rollback = receipt["execution"], receipt["rollback"]
    if any(receipt[key] != observation[key] for key in ("project", "subject", "run_id")):
        return INCONCLUSIVE, "its after-state evidence is from another run"
    parties = receipt["executor"], observation["observer"]
    if observes_itself(*parties, receipt["text"], observation["text"]["command"]):
        return INCONCLUSIVE, SELF_OBSERVED
    steps = execution, rollback, observation["baseline"], observation["check"]
    if any(step["timed_out"] for step in steps if step):
        return INCONCLUSIVE, "uncertain: a command timed out"
    seen = observation["check"]["exit_status"]
    if rollback is None:
        if execution and execution["exit_status"] == 0 and seen == 0:
            return SUCCESS, "completed, and the check passed"
        return INCONCLUSIVE, "uncertain: the command or its check failed, with no rollback"
    if rollback["exit_status"] != 0:
        return INCONCLUSIVE, "uncertain: the rollback failed"
    if seen != (observation["baseline"] or {"exit_status": 0})["exit_status"]:
        return INCONCLUSIVE, "uncertain: the check does not confirm the rollback"
    return FAILURE, "rolled back, and the check confirmed it"


def subject_of(node_digest: str, files: FileHashes) -> str:
    return f"{_TEST_NODE}{node_digest}:{digest(files)[:24]}"


def governed_subject(proposal: str) -> str:
    name = checked_name("the proposal id", proposal.removeprefix(GOVERNED))
    return checked_name("the proposal id", GOVERNED + name)


def checked_claim(
    scope: Scope,
    strategy: str,
    problem: str | None = None,
    outcome: str | None = None,
    supersedes: Iterable[str] = (),
) -> Record:
    """Return the fields of a candidate that a person gives, so as to refuse them before a run."""
    text = {"strategy": checked_sentence("the strategy", strategy)}
    if problem:
        text["problem"] = checked_sentence("the problem", problem)
    replaced = sorted(_checked_ids("superseded assertion", supersedes))
    return {"scope": dict(scope), "claimed_outcome": outcome, "supersedes": replaced, "text": text}


def draft_candidate(
    archive: Archive,
    claim: Record,
    cited: Sequence[str],
    provenance: Mapping[str, str],
    subject: str | None = None,
) -> Record:
    """The subject and the claimed outcome default to those of the first receipt cited."""
    cited = _checked_ids("evidence", cited)
    first = first_evidence(archive, cited)
    shown_outcome = FAILURE if first and first.outcome == FAILURE else SUCCESS
    distinct = sorted({(each["id"], each["kind"]) for each in map(_reference, cited)})
    fields = {
        **provenance,
        "trust": "untrusted",
        "scope": claim["scope"],
        "claimed_outcome": claim["claimed_outcome"] or shown_outcome,
        "subject": subject or (first.subject if first else None),
        "evidence": [{"id": name, "kind": kind} for name, kind in distinct],
        "supersedes": claim["supersedes"],
        "text": claim["text"],
    }
    return Kind.CANDIDATE.build(fields)


def first_evidence(archive: Archive, cited: Iterable[str]) -> Evidence | None:
    for given in cited:
        with suppress(InvalidInput):
            return resolve(archive, _reference(given))
    return None


def _checked_ids(what: str, given: Iterable[str]) -> list[str]:
    ids = list(dict.fromkeys(checked_name(f"the {what} id", each) for each in given))
    if len(ids) > _MOST_IDS:
        raise InvalidInput(f"too many {what} ids: the limit is {_MOST_IDS}")
    return ids


def _reference(cited: str) -> dict[str, str]:
    """Read `ID` or `KIND:ID`. Any kind may be cited; assessment decides what counts."""
    label, _, named = cited.partition(":")
    if label and named:
        return {"id": named, "kind": label}
    kind = Kind.of_id(cited)
    return {"id": cited, "kind": kind.stored_name if kind else "unknown"}


def assess(
    archive: Archive, candidate: Record, now: datetime, days: int, *, lasting_only: bool = False
) -> Record:
    """Return the assessment, whose verdict is that of the first finding against the candidate.

    It holds no time, so assessing again with the same findings adds no record.
    Audit asks for `lasting_only`: the checks whose result no later record can change.
    """
    evidence, findings = [], []
    for reference in {canonical(cited): cited for cited in candidate["evidence"]}.values():
        try:
            evidence.append(resolve(archive, reference))
        except InvalidInput as error:
            findings.append((REJECTED, str(error)))
    for each in evidence:
        findings += _about_receipt(candidate, each, now, days)
    findings += _about_claim(archive, candidate, evidence)
    for each in () if lasting_only else evidence:
        if archive.is_retracted(each.receipt):
            findings.append((REJECTED, f"{each.receipt['id']} was retracted"))
        if reason := archive.contradiction(each.receipt):
            findings.append((CONTRADICTED, reason))
    fields = {
        "candidate": candidate["id"],
        "verdict": findings[0][0] if findings else CERTIFIABLE,
        "outcome": None if findings else candidate["claimed_outcome"],
        "evidence": [each.frozen() for each in evidence],
        "evidence_days": days,
        # A reason may quote a damaged file or a label that the candidate's author chose.
        "text": {"reasons": [redact(reason) for _, reason in findings]},
    }
    return Kind.ASSESSMENT.build(fields)


def reasons(assessment: Record) -> str:
    return "; ".join(map(shown, assessment["text"]["reasons"]))


def _about_receipt(
    candidate: Record, evidence: Evidence, now: datetime, days: int
) -> Iterator[Finding]:
    named = evidence.receipt["id"]
    if evidence.receipt["project"] != candidate["project"]:
        yield REJECTED, f"{named} is from another project, {evidence.receipt['project']}"
    elif evidence.subject != candidate["subject"]:
        yield REJECTED, f"{named} is for {_difference(evidence.subject, candidate['subject'])}"
    finished = clock.parse(evidence.receipt["finished_at"])
    if now - finished > timedelta(days=days):
        yield STALE, f"{named} is over {days} days old; run it again"
    elif finished - now > _CLOCK_SKEW:
        yield REJECTED, f"{named} is dated in the future; check the clock"


def _difference(subject: str, wanted: str | None) -> str:
    if not (wanted and wanted.startswith(_TEST_NODE) and subject.startswith(_TEST_NODE)):
        return "another subject than the candidate's"
    if subject.split(":")[1] != wanted.split(":")[1]:
        return "another test node"
    return "other subject files, or another version of them"


def _about_claim(
    archive: Archive, candidate: Record, evidence: list[Evidence]
) -> Iterator[Finding]:
    for each in evidence:
        if each.outcome == INCONCLUSIVE:
            yield INCONCLUSIVE, f"{each.receipt['id']} is inconclusive: {each.reason}"
    found = {each.outcome for each in evidence} - {INCONCLUSIVE}
    if len(found) > 1:
        yield CONFLICTING, "the evidence conflicts: it mixes success with failure or rollback"
    elif found - {claimed := candidate["claimed_outcome"]}:
        yield REJECTED, f"the candidate claims {claimed}, but the evidence shows {found.pop()}"
    for target in candidate["supersedes"]:
        try:
            if archive.get(Kind.ASSERTION, target)["scope"] != candidate["scope"]:
                yield REJECTED, f"it cannot supersede {target}, which is of another scope"
        except InvalidInput as error:
            yield REJECTED, f"it cannot supersede {target}: {error}"


def is_under_way(archive: LiveArchive, candidate: Record) -> bool:
    """Whether it is certifiable, and open, approved or still waiting for the team's curator."""
    states = {case.state for case in proposals.history(archive.tree, KIND, candidate["id"])}
    if states and states.isdisjoint(("open", "promoted")):
        return False
    fresh = assess(archive, candidate, archive.reader.now, archive.days)
    return bool(fresh["verdict"] == CERTIFIABLE)


def twin_under_way(archive: LiveArchive, candidate: Record) -> Record | None:
    """Return an earlier candidate that claims the same, so that nothing is proposed twice."""
    for other in archive.every(Kind.CANDIDATE):
        is_same = all(other[key] == candidate[key] for key in ("project", *_CLAIM))
        if is_same and is_under_way(archive, other):
            return other
    return None


class Chain(NamedTuple):
    """A promoted proposal, and the records that follow from it."""

    proposal: Proposal
    outcome: Outcome
    review: Record
    promotion: Record
    assertion: Record
    certification: Record

    @property
    def settled(self) -> tuple[Record, ...]:
        return self.review, self.promotion, self.assertion, self.certification


def frozen_evidence(candidate: Record, assessment: Record) -> dict[str, Any]:
    """What a proposal keeps of the evidence."""
    oldest = min(clock.parse(each["at"]) for each in assessment["evidence"])
    return {
        "assessment": assessment["id"],
        "outcome": assessment["outcome"],
        "receipts": assessment["evidence"],
        "supersedes": candidate["supersedes"],
        "valid_until": clock.stamp(oldest + timedelta(days=assessment["evidence_days"])),
    }


def origins(archive: Archive, claim: Claim) -> tuple[Record, Record]:
    """Return the candidate and assessment behind a claim, if it says just what they say."""
    if (claim.kind, claim.reach, claim.effect) != (KIND, REACH, EFFECT):
        raise InvalidInput(f"the proposal's effect is not {EFFECT}")
    candidate = archive.get(Kind.CANDIDATE, claim.subject)
    assessment = archive.get(Kind.ASSESSMENT, str(claim.evidence.get("assessment")))
    if not (
        assessment["candidate"] == candidate["id"]
        and assessment["verdict"] == CERTIFIABLE
        and claim.evidence == frozen_evidence(candidate, assessment)
        and claim.scope == candidate["scope"]
        and as_digests(claim.text) == as_digests(candidate["text"])
    ):
        raise InvalidInput("the proposal differs from its candidate and assessment")
    return candidate, assessment


def derive(archive: Archive, proposal: Proposal, outcome: Outcome) -> Chain:
    candidate, assessment = origins(archive, proposal.claim)
    again = assess(archive, candidate, outcome.at, assessment["evidence_days"], lasting_only=True)
    if again["id"] != assessment["id"]:
        raise InvalidInput(reasons(again) or f"{assessment['id']} is not what its evidence gives")
    at = clock.stamp(outcome.at)
    links = {"candidate": candidate["id"], "assessment": assessment["id"], "proposal": proposal.id}
    decision = {
        "decision": "approved",
        "approval": proposal.approval_path,
        "reviewer": outcome.by,
        "pull_request": outcome.pull_request and dict(outcome.pull_request),
        "reviewed_at": at,
    }
    review = Kind.REVIEW.build(links | decision)
    links |= {"review": review["id"]}
    promotion = Kind.PROMOTION.build(links | {"effect": EFFECT, "promoted_at": at})
    links |= {"promotion": promotion["id"]}
    frozen = proposal.claim.evidence
    fields = {
        **{key: candidate[key] for key in _CLAIM},
        "certified_outcome": frozen["outcome"],
        "evidence": frozen["receipts"],
        "provenance": links | {key: candidate[key] for key in ("project", "contributor")},
        "validity": {"from": at, "until": frozen["valid_until"]},
        "posture": "advisory_only",
    }
    assertion = Kind.ASSERTION.build(fields)
    certified = {"assertion": assertion["id"], "assertion_hash": content_hash(assertion)}
    certification = Kind.CERTIFICATION.build(links | certified | {"certified_at": at})
    return Chain(proposal, outcome, review, promotion, assertion, certification)


def whole_chain(archive: Archive, record: Record) -> Chain:
    """Return the chain that one of the four records is a link of, or raise InvalidInput."""
    found = chain_of(archive, record.get("provenance", record)["proposal"])
    if record["id"] not in [link["id"] for link in found.settled]:
        raise InvalidInput(f"{record['id']} is not what {found.proposal.id} approved")
    return found


def chain_of(archive: Archive, proposal_id: str) -> Chain:
    """Return a promoted proposal's chain, revoked or not, or raise InvalidInput."""
    try:
        promoted = approval.whole_promotion(archive.tree, proposal_id, even_revoked=True)
    except approval.BrokenChain as error:
        raise InvalidInput(str(error)) from None
    found = derive(archive, promoted.proposal, promoted.outcome)
    for link in found.settled:
        archive.get(Kind.of(link), link["id"])
    return found
