"""What people ask of review.

A request is an event, so it reaches the curator by `sync` and survives a recomputed run. Where
this clone is the curator, the request is carried out at once.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from vaultbrain.errors import VaultError
from vaultbrain.heartbeat import runner
from vaultbrain.heartbeat.report import Report
from vaultbrain.kinds import SUBJECTS
from vaultbrain.records import actions, clock, layout, policy_file
from vaultbrain.review import body, cases, curation, settle, signing, verdict
from vaultbrain.review import propose as proposing
from vaultbrain.review.approval import LocalApprover
from vaultbrain.review.cases import Case
from vaultbrain.review.hosting import Site
from vaultbrain.review.model import Proposal
from vaultbrain.review.subject import Desk
from vaultbrain.store import commits, landing
from vaultbrain.store.capture import capture_events
from vaultbrain.store.location import Location
from vaultbrain.store.reader import Reader
from vaultbrain.store.repo import Repo
from vaultbrain.store.tree import Draft, Tree
from vaultbrain.team.curator import curate_and_push, curate_here


@dataclass
class Clerk:
    """Carries out one command, and keeps the reports of the runs that it took."""

    location: Location
    now: datetime = field(default_factory=clock.current)
    reports: list[Report] = field(default_factory=list)

    @contextmanager
    def desk(self) -> Iterator[Desk]:
        """The committed state, on a draft that is thrown away."""
        with Repo(self.location) as repo:
            yield self._desk_at(Draft(Tree(repo, self.location.head())))

    def case(self, name: str) -> Case:
        with self.desk() as desk:
            return cases.find(desk.draft, name)

    def curate(self, *, even_in_a_team: bool = False) -> bool:
        """Run a heartbeat if this clone is the curator, and say whether it is."""
        report = curate_here(self.location, self.now)
        if report is None and even_in_a_team:
            report = curate_and_push(self.location, runner.Options(self.now))
        if report is not None:
            self.reports.append(report)
        return report is not None

    def propose(self, name: str, reach: str | None, *, checked: bool = False) -> Proposal | None:
        if not self.curate() and checked:
            self._request("propose", name, reach=reach)
            return None
        with self.desk() as desk:
            claim = SUBJECTS.requested_claim(desk, name, reach)
            if already := proposing.open_for(desk, claim):
                return already
            proposing.propose(desk, claim)  # so that a refusal comes now, not in the curator's log
        self._request("propose", claim.subject, reach=claim.reach)
        if not self.curate():
            return None
        with self.desk() as desk:
            if made := proposing.open_for(desk, claim):
                return made
        raise VaultError("; ".join(self.reports[-1].warnings) or f"{name} was not proposed")

    def end(self, request: str, name: str, reason: str) -> Case:
        """Decline or revoke."""
        with self.desk() as desk:
            state = "promoted" if request == "revoke" else "open"
            proposal = cases.find(desk.draft, name, state).proposal
            by = _person(desk.draft.base.repo)
            curation.ENDINGS[request](desk, proposal.id, by, reason)
        self._request(request, proposal.id, by=by, reason=reason)
        self.curate()
        return self.case(proposal.id)

    def approve(self, name: str, key: Path | None) -> Case:
        self.curate()
        with landing.editing(self.location, self.now) as draft:
            desk, proposal = self._desk_at(draft), cases.find(draft, name).proposal
            if desk.policy.approval_signers and not key:
                raise VaultError("this vault takes only signed approvals; add `--key SSH_KEY`")
            signature = signing.sign(proposal.id, key) if key else None
            settle.write_approval(
                desk, proposal, LocalApprover(_person(draft.base.repo), signature)
            )
            subject = f"Approve {proposal.id}: {body.title(SUBJECTS.brief(proposal))}"
            draft.checkpoint(subject, trailers={commits.STAGE_TRAILER: "approve"})
        self.curate()
        return self.case(proposal.id)

    def sign_pull_request(self, name: str, key: Path) -> str:
        """Post a signature as a comment, since the branch must not change. Return its address."""
        with self.desk() as desk, Site(desk.draft.base, desk.policy) as site:
            proposal = cases.find(desk.draft, name).proposal
            settle.require_open(desk, proposal.id)
            forge = site.forge
            if not forge or not (pull := forge.find(proposal.branch, site.branch)):
                raise VaultError(f"{proposal.id} has no pull request; run `vaultbrain review open`")
            signature = signing.sign(proposal.id, key)
            verdict.check_signature(desk.policy, proposal, signature)
            forge.comment_once(pull.number, body.signature_comment(signature))
            return pull.url

    def open_pull_requests(self) -> dict[str, str]:
        """Open those that are missing, and return each open proposal's address."""
        self.curate()
        with self.desk() as desk, Site(desk.draft.base, desk.policy) as site:
            if (forge := site.forge) is None:
                raise VaultError(
                    "this vault has no GitHub or Gitea remote; add one, or use "
                    "`vaultbrain review approve ID`"
                )
            steps = curation.publish(site.tree, site.policy, self.now, SUBJECTS)
            self.reports.append(Report(warnings=[step.subject for step in steps if step.warning]))
            waiting = [case.proposal for case in cases.open_cases(site.tree)]
            pulls = {each.id: forge.find(each.branch, site.branch) for each in waiting}
            return {name: pull.url if pull else "" for name, pull in pulls.items()}

    def _desk_at(self, draft: Draft) -> Desk:
        return Desk(draft, policy_file.load(draft.read(layout.POLICY)), self.now, SUBJECTS)

    def _request(self, request: str, name: str, reason: str = "", **details: str | None) -> None:
        # `after` tells a request from the same one made earlier by a clock that stands still.
        data = {"request": request, "name": name, "after": self.location.head(), **details}
        with Reader(self.location, self.now) as reader:
            capture_events(
                reader, [{"action": actions.REVIEW, "data": data, "text": reason or None}]
            )


def _person(repo: Repo) -> str:
    return repo.attempt("config", "user.name") or repo.attempt("config", "user.email") or "unnamed"
