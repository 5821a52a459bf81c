"""Certified experience as a subject of review, and a proposed assertion in a reviewer's terms."""

from collections.abc import Mapping
from typing import Any

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.experience import certify, snapshots
from vaultbrain.experience.archive import Archive, Kind, Record, Scope, describe_scope
from vaultbrain.experience.certify import CERTIFIABLE, assess, reasons
from vaultbrain.experience.recording import file_record
from vaultbrain.experience.snapshots import VERBS, problem_of
from vaultbrain.records.digest import is_forgotten, shown
from vaultbrain.records.text import count
from vaultbrain.review import proposals
from vaultbrain.review.proposals import Claim, Outcome, Proposal
from vaultbrain.review.subjects import Brief, Context, Subject, Table


class Experience(Subject):
    """A candidate is proposed only when a person asks, so none is ever due."""

    kind = certify.KIND

    def claim(self, context: Context, name: str, reach: str | None) -> Claim | None:
        if Kind.of_id(name) != Kind.CANDIDATE:
            return None
        if reach not in (None, certify.REACH):
            raise VaultError("An assertion holds for its exact scope only; ask for no wider one")
        archive = Archive(context.draft)
        if not archive.holds(name):
            raise VaultError(
                f"{name} is not curated yet; run `vaultbrain experience propose {name}` "
                "in the clone that made it"
            )
        candidate = archive.get(Kind.CANDIDATE, name)
        # Whatever assessment the author sent along is not trusted.
        assessment = assess(archive, candidate, context.now, context.policy.evidence_days)
        if objection := _objection(context, candidate, assessment):
            raise VaultError(f"{name} certifies nothing: {objection}")
        file_record(context.draft, assessment)
        return Claim(
            kind=self.kind,
            subject=name,
            reach=certify.REACH,
            scope=candidate["scope"],
            effect=certify.EFFECT,
            text=candidate["text"],
            evidence=certify.frozen_evidence(candidate, assessment),
            weight=len(assessment["evidence"]),
            samples=_samples(archive, candidate, assessment),
        )

    def brief(self, claim: Claim) -> Brief:
        frozen = claim.evidence
        receipts, replaced = frozen["receipts"], claim.samples["supersedes"]
        superseding = f"Supersedes {', '.join(replaced)}." if replaced else "Supersedes nothing."
        when = "on request"
        if claim.samples["files"]:
            when += ", and when a plan or an edit names a subject file"
        return Brief(
            title=f"Certify a {frozen['outcome']} for {claim.scope['situation_class']}",
            told=[
                f"Problem: {problem_of(claim.scope, claim.text)}",
                f"{VERBS[frozen['outcome']]}: {shown(claim.text['strategy'])}",
            ],
            where=f"As advice, for exactly {describe_scope(claim.scope)}: {when}. "
            f"Valid until {frozen['valid_until'][:10]}. {superseding}",
            why=f"The outcome is {frozen['outcome']} on {count(len(receipts), 'receipt')}. "
            "A receipt proves what ran and how it ended; whether the strategy was the cause is "
            "for you to judge.",
            tables=_tables(frozen, claim.samples),
        )

    def objection(self, context: Context, claim: Claim) -> str | None:
        archive = Archive(context.draft)
        try:
            candidate, frozen = certify.origins(archive, claim)
        except InvalidInput as error:
            return str(error)
        days = min(frozen["evidence_days"], context.policy.evidence_days)
        fresh = assess(archive, candidate, context.now, days)
        if objection := _objection(context, candidate, fresh):
            return f"its evidence no longer certifies it: {objection}"
        if (fresh["evidence"], fresh["outcome"]) != (frozen["evidence"], frozen["outcome"]):
            return "its evidence changed since it was proposed"
        return None

    def apply(self, context: Context, proposal: Proposal, outcome: Outcome) -> None:
        for link in certify.derive(Archive(context.draft), proposal, outcome).settled:
            file_record(context.draft, link)
        _file_snapshot(context, proposal.claim.scope)

    def revoke(self, context: Context, proposal: Proposal) -> None:
        """The assertion stays for the audit; the recorded revocation keeps it out of snapshots."""
        _file_snapshot(context, proposal.claim.scope)


def _objection(context: Context, candidate: Record, assessment: Record) -> str | None:
    if assessment["verdict"] != CERTIFIABLE:
        return reasons(assessment)
    if any(map(is_forgotten, candidate["text"].values())):
        return "its words were forgotten"
    for case in proposals.history(context.draft, certify.KIND, candidate["id"]):
        if case.state == "promoted":
            return f"it is certified already, by {case.proposal.id}"
    return None


def _file_snapshot(context: Context, scope: Scope) -> None:
    snapshot = snapshots.take(Archive(context.draft), scope, context.now, context.policy)
    file_record(context.draft, snapshot)


SUBJECT = Experience()


def _samples(archive: Archive, candidate: Record, assessment: Record) -> dict[str, Any]:
    """What a reviewer should read beside the ids. It is frozen with the proposal.

    Text that is forgotten already goes in as shown, since a blank in a proposal withdraws it.
    """
    evidence = [certify.resolve(archive, cited) for cited in assessment["evidence"]]
    # All the receipts share one subject, so the first one's files stand for all.
    files = evidence[0].receipt.get("files_before", ())
    return {
        "runs": {
            each.receipt["id"]: {"result": each.reason, "ran": _commands(archive, each.receipt)}
            for each in evidence
        },
        "files": [[file["path"], file["sha256"][:16]] for file in files],
        "supersedes": {
            target: shown(archive.get(Kind.ASSERTION, target)["text"]["strategy"])
            for target in candidate["supersedes"]
        },
    }


def _tables(frozen: Mapping[str, Any], samples: Mapping[str, Any]) -> list[Table]:
    runs = samples["runs"]
    receipts = [
        [each["id"], each["outcome"], shown(runs[each["id"]]["result"]), each["at"][:16]]
        for each in frozen["receipts"]
    ]
    commands = {
        (role, shown(text)): None for run in runs.values() for role, text in run["ran"].items()
    }
    files = [[*map(shown, row)] for row in samples["files"]]
    replaced = [[target, shown(strategy)] for target, strategy in samples["supersedes"].items()]
    return [
        Table("Evidence", ["receipt", "outcome", "result", "finished (UTC)"], receipts),
        Table("Ran", ["part", "what"], list(commands)),
        Table("Subject", ["file", "SHA-256"], files),
        Table("Supersedes", ["assertion", "strategy"], replaced),
    ]


def _commands(archive: Archive, receipt: Record) -> dict[str, str]:
    if receipt["kind"] == Kind.TEST_RECEIPT.stored_name:
        return {part: shown(receipt["text"][part]) for part in ("node", "command")}
    check = archive.get(Kind.OBSERVATION, receipt["after_state"])["text"]["command"]
    parts = {"subject": receipt["subject"], **receipt["text"], "check": check}
    return {role: shown(text) for role, text in parts.items()}
