"""A record's story: the nine links from candidate to snapshot, as far as they go."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.experience import certify
from vaultbrain.experience.archive import (
    Archive,
    Kind,
    LiveArchive,
    Record,
    describe_scope,
    opened,
    path_of,
)
from vaultbrain.experience.certify import Chain, assess, reasons
from vaultbrain.experience.snapshots import VERBS, AssertionState, assertion_states
from vaultbrain.records.digest import shown
from vaultbrain.records.text import one_line
from vaultbrain.review import proposals
from vaultbrain.review.proposals import Case
from vaultbrain.store.commits import read_log
from vaultbrain.store.reader import Reader

LINKS = (
    *("working_memory_entry", "assessment", "proposal", "approval", "memory_review"),
    *("memory_promotion", "assertion", "certification_receipt", "snapshot"),
)


def story(reader: Reader, record_id: str) -> dict[str, Any] | None:
    """Return None if the id is not that of an experience record."""
    if Kind.of_id(record_id) is None:
        return None
    with opened(reader) as archive:
        told = _Story(archive, archive.find(record_id))
        state, reason = told.follow()
    found = {"id": record_id, "state": state, "reason": reason}
    return found | {"links": list(told.links.values()), "evidence": told.evidence}


class _Story:
    def __init__(self, archive: LiveArchive, record: Record) -> None:
        self.archive, self.record = archive, record
        blank = {"id": None, "path": None, "commit": None, "summary": ""}
        self.links = {name: {"link": name, **blank} for name in LINKS}
        self.evidence: list[dict[str, Any]] = []

    def follow(self) -> tuple[str, str | None]:
        """Fill in the links and the evidence. Return how the record stands, and why."""
        archive, record = self.archive, self.record
        if candidate := _candidate_behind(archive, record):
            return self._from_candidate(candidate)
        if Kind.of(record) == Kind.SNAPSHOT:
            self._snapshot(record)
            return "empty", "it lists no assertion"
        if Kind.of(record).is_receipt:
            self.evidence = [_cited(archive, record)]
            return "uncited", "no candidate cites it"
        return "broken", "no whole candidate stands behind it"

    def _from_candidate(self, candidate: Record) -> tuple[str, str | None]:
        archive = self.archive
        self.evidence = [_cited(archive, cited) for cited in candidate["evidence"]]
        claim = f"claims {candidate['claimed_outcome']} for {describe_scope(candidate['scope'])}"
        self._add(candidate, f"{claim}: {shown(candidate['text']['strategy'])}")
        # The record's own proposal, or else the candidate's latest.
        history = proposals.history(archive.tree, certify.KIND, candidate["id"])
        own = self.record.get("provenance", self.record).get("proposal")
        case = max(reversed(history), key=lambda case: case.proposal.id == own, default=None)
        fresh = assess(archive, candidate, archive.reader.now, archive.days)
        with suppress(InvalidInput):
            made = archive.find(case.proposal.claim.evidence["assessment"] if case else fresh["id"])
            self._add(made, f"{made['verdict']}: {reasons(made) or made['outcome']}")
        if case:
            self._review(case)
        if standing := self._assertion(case):
            if standing.chain:
                self._settled(standing.chain)
            return standing.state, standing.reason
        if case:
            return case.state, case.outcomes[-1].reason if case.outcomes else None
        return fresh["verdict"], reasons(fresh) or None

    def _assertion(self, case: Case | None) -> AssertionState | None:
        """The assertion that was asked about, or else the proposal's: a whole one if any is."""
        found = assertion_states(self.archive, self.archive.reader.now, self.archive.days)
        if Kind.of(self.record) == Kind.ASSERTION:
            return next(each for each in found if each.assertion == self.record)
        proposal = case.proposal.id if case else None
        ours = [each for each in found if each.assertion["provenance"]["proposal"] == proposal]
        return max(ours, key=lambda each: each.chain is not None, default=None)

    def _review(self, case: Case) -> None:
        proposal = case.proposal
        dates = f"made {proposal.created:%Y-%m-%d}, open until {proposal.expires:%Y-%m-%d}"
        self._link("proposal", proposal.id, proposal.path, f"{dates}; {case.state}")
        if made := case.outcome("promoted"):
            pull = made.pull_request
            how = f"by merging pull request {pull['number']} ({pull['url']})" if pull else "locally"
            self._link("approval", proposal.id, proposal.approval_path, f"{made.by} approved {how}")

    def _settled(self, whole: Chain) -> None:
        assertion = whole.assertion
        advice = f"{VERBS[assertion['certified_outcome']]}: {shown(assertion['text']['strategy'])}"
        self._add(whole.review, f"evidence resolved again on {whole.outcome.at:%Y-%m-%d}")
        self._add(whole.promotion, whole.promotion["effect"])
        self._add(assertion, advice)
        self._add(whole.certification, f"valid until {assertion['validity']['until'][:10]}")
        # The snapshot that was asked about, or else the fullest that lists the assertion.
        snapshots = self.archive.every(Kind.SNAPSHOT)
        if holding := [each for each in snapshots if assertion["id"] in _listed(each)]:
            self._snapshot(max(holding, key=lambda s: (s == self.record, len(s["assertions"]))))

    def _snapshot(self, snapshot: Record) -> None:
        self._add(snapshot, f"lists {', '.join(_listed(snapshot)) or 'nothing'}")

    def _add(self, record: Record, summary: str) -> None:
        self._link(record["kind"], record["id"], path_of(record), summary)

    def _link(self, name: str, record_id: str, path: str, summary: str) -> None:
        tree = self.archive.tree
        added = next((entry.commit for entry in read_log(tree.repo, tree.commit, path)), None)
        self.links[name].update(id=record_id, path=path, commit=added, summary=summary)


def _listed(snapshot: Record) -> list[str]:
    return [entry["id"] for entry in snapshot["assertions"]]


def _candidate_behind(archive: Archive, record: Record) -> Record | None:
    """A snapshot is told through its first assertion, a receipt through a candidate citing it."""
    kind = Kind.of(record)
    with suppress(InvalidInput, StopIteration, IndexError):
        if kind == Kind.CANDIDATE:
            return record
        if kind == Kind.SNAPSHOT:
            return _candidate_behind(archive, archive.find(record["assertions"][0]["id"]))
        if kind == Kind.OBSERVATION:
            receipts = archive.every(Kind.ACTION_RECEIPT)
            observed = next(each for each in receipts if each["after_state"] == record["id"])
            return _candidate_behind(archive, observed)
        if kind.is_receipt:
            # A certified use of it says more than an attempt that came to nothing.
            citing = (*archive.every(Kind.ASSERTION), *archive.every(Kind.CANDIDATE))
            cites = (c for c in citing if any(e["id"] == record["id"] for e in c["evidence"]))
            return _candidate_behind(archive, next(cites))
        return archive.get(Kind.CANDIDATE, record.get("provenance", record)["candidate"])
    return None


def _cited(archive: Archive, reference: Record) -> dict[str, Any]:
    try:
        evidence = certify.resolve(archive, reference)
    except InvalidInput as error:
        return {"id": reference["id"], "outcome": "unresolved", "reason": str(error)}
    return evidence.frozen() | {"reason": evidence.reason}


def story_lines(story: Mapping[str, Any]) -> list[str]:
    reason = f" ({one_line(story['reason'])})" if story["reason"] else ""
    lines = [f"{story['id']}: {story['state']}{reason}"]
    for number, link in enumerate(story["links"], 1):
        commit = f" (commit {link['commit'][:8]})" if link["commit"] else ""
        told = f" {link['id']}{commit}: {one_line(link['summary'])}" if link["id"] else ": none"
        lines.append(f"{number}. {link['link']}{told}")
    return lines + [
        f"Evidence {cited['id']}: {cited['outcome']} ({one_line(cited['reason'])})"
        for cited in story["evidence"]
    ]
