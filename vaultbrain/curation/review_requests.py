"""What people ask of review.

A request is an event, so it reaches the curator by `sync` and survives a recomputed run. Where
this clone is the curator, the request is carried out at once.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from vaultbrain.curation import heartbeat
from vaultbrain.curation.curator import curate_and_push, curate_here
from vaultbrain.curation.heartbeat import Report
from vaultbrain.curation.kinds import SUBJECTS
from vaultbrain.curation.sync import sync
from vaultbrain.errors import VaultError
from vaultbrain.experience.archive import ASSERTION, Archive, kind_of_id
from vaultbrain.records import actions, clock, layout, policy_file
from vaultbrain.review import approval, hosting, lifecycle, proposals, stages, wording
from vaultbrain.review import decisions as sheet_signing
from vaultbrain.review import lifecycle as proposing
from vaultbrain.review.approval import LocalApprover
from vaultbrain.review.forges import ForgeError
from vaultbrain.review.hosting import NO_FORGE, Site
from vaultbrain.review.proposals import Case, Proposal
from vaultbrain.review.sheet import Batch, Sheet, open_batches
from vaultbrain.review.subjects import Context
from vaultbrain.rules import reading
from vaultbrain.store import commits, landing, vetting
from vaultbrain.store.location import Location
from vaultbrain.store.projects import identify
from vaultbrain.store.reader import Reader, capture_events
from vaultbrain.store.repo import Repo
from vaultbrain.store.tree import Draft, Tree

NEXT = "The next pull request"
_APPROVE_HERE = (
    "this vault has no GitHub or Gitea remote; add one, or use `vaultbrain review approve ID`. "
    "To open a pull request in a project instead, set `review_in: project` in vaultbrain.yaml"
)


@dataclass
class ReviewRequests:
    """Carries out one command, and keeps the reports of the runs that it took."""

    location: Location
    now: datetime = field(default_factory=clock.current)
    reports: list[Report] = field(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(line for report in self.reports for line in report.warnings))

    @property
    def published(self) -> list[str]:
        return [line for report in self.reports for line in report.published]

    @contextmanager
    def context(self) -> Iterator[Context]:
        """The committed state, on a draft that is thrown away."""
        with Repo(self.location) as repo:
            yield self._context_at(Draft(Tree(repo, self.location.head())))

    def case(self, name: str) -> Case:
        with self.context() as context:
            return _find_case(context, name)

    def batches(self, name: str) -> list[Batch]:
        """The open batch with this id, or those of the project with this name."""
        with self.context() as context:
            project, every = context.policy.project(name), open_batches(context.draft)
        found = [
            b for b in every if name.lower() == b.id or project in (b.sheet.project, b.sheet.name)
        ]
        if len({batch.sheet for batch in found}) > 1:
            raise VaultError(f"{name!r} fits {', '.join(b.id for b in found)}; name one of them")
        return found

    def curate(self, *, even_in_a_team: bool = False) -> bool:
        """Run a heartbeat if this clone is the curator, and say whether it is."""
        report = curate_here(self.location, self.now)
        if report is None and even_in_a_team:
            report = curate_and_push(self.location, heartbeat.Options(self.now))
        if report is not None:
            self.reports.append(report)
        return report is not None

    def propose(self, name: str, reach: str | None, *, checked: bool = False) -> Proposal | None:
        """Return None if the team's curator must make it. A `checked` name is sent unexamined."""
        with Reader(self.location, self.now) as reader:
            found = reading.find(reader, name)
        reach = reach.strip().lower() if reach else None
        if found:
            rule = found[1]
            # The curator checks a rule that only this clone has yet.
            name, checked = rule["id"], checked or "path" not in rule
            if rule.get("personal"):
                raise VaultError(f"{name} is personal; remove it, and add it without --personal")
            if rule.get("held") or rule["archived"]:  # The curator may never get to see it.
                cure = "restore" if rule["archived"] else "review --keep"
                raise VaultError(f"{name} cannot be proposed before `rules {cure} {name}`")
        if not self.curate() and checked:
            self._request("propose", name, reach=reach)
            return None
        with self.context() as context:
            claim = SUBJECTS.requested_claim(context, name, reach)
            if already := proposing.open_for(context, claim):
                return already
            # A trial on the draft, so that a refusal comes now and not in the curator's log.
            proposing.propose(context, claim)
        self._request("propose", claim.subject, reach=claim.reach)
        if not self.curate():
            return None
        with self.context() as context:
            if made := proposing.open_for(context, claim):
                return made
        raise VaultError("; ".join(self.reports[-1].warnings) or f"{name} was not proposed")

    def propose_candidate(self, candidate_id: str) -> tuple[str | None, str]:
        """Propose assessed experience. Return the proposal's id, if made yet, and the next step."""
        if proposal := self.propose(candidate_id, None, checked=True):
            read = f"read it with `vaultbrain review show {proposal.id}`"
            if self.published:
                return proposal.id, "; ".join([*self.published, read])
            return proposal.id, f"{read}, then `review approve` or `review decline` it"
        try:
            sync(self.location, self.now)
        except VaultError as error:
            self.reports.append(Report(warnings=[f"recorded, but not sent: {error}"]))
            return None, "run `vaultbrain sync`; the curator then opens the pull request"
        return None, "sent to the team's curator, whose next run opens the pull request"

    def end(self, request: str, name: str, reason: str) -> Case:
        """Decline or revoke. In a team, to revoke is to propose a revocation."""
        with self.context() as context:
            state = "promoted" if request == "revoke" else "open"
            proposal = _find_case(context, name, state).proposal
            by = _person(context.draft.base.repo)
            if request == "decline":
                lifecycle.require_open(context, proposal.id)
            elif context.policy.mode == "team":
                proposing.propose(context, lifecycle.revocation_claim(context, proposal.id, reason))
            else:
                lifecycle.revoking(context, proposal.id, by, reason)
        self._request(request, proposal.id, by=by, reason=reason)
        self.curate()
        return self.case(proposal.id)

    def approve(self, name: str, key: Path | None) -> list[Case]:
        """Approve one proposal, with the removal of what it replaces; or a whole batch."""
        self.curate()
        listed = [proposal for batch in self.batches(name) for proposal in batch.waiting]
        with landing.editing(self.location, self.now) as draft:
            context = self._context_at(draft)
            chosen = listed or _with_companions(context, name)
            _require_local_approval(context, signed=bool(key))
            for proposal in chosen:
                signature = approval.sign(proposal.id, key) if key else None
                approver = LocalApprover(_person(draft.base.repo), signature)
                lifecycle.write_approval(context, proposal, approver)
                subject = f"Approve {proposal.id}: {wording.title(SUBJECTS.brief(proposal))}"
                draft.checkpoint(subject, trailers={commits.STAGE_TRAILER: "approve"})
        self.curate()
        return [self.case(proposal.id) for proposal in chosen]

    def sign_pull_request(self, name: str, key: Path) -> tuple[str, list[str]] | None:
        """Post a signature as a comment. Return the address, and the lines that were signed.

        Return None if the proposal is to be approved in this clone instead.
        """
        batches = self.batches(name)
        with self.context() as context, Site(context.draft.base, context.policy) as site:
            policy = context.policy
            if policy.local_approval and policy.review_in == "vault":
                return None
            proposal = batches[0].waiting[0] if batches else _find_case(context, name).proposal
            if policy.local_approval and "file" not in proposal.claim.sheet:
                return None
            lifecycle.require_open(context, proposal.id)
            if proposal.batch:
                batches = batches or self.batches(proposal.batch)
                shown = [each for each in batches if _address(site, each.sheet, each.branch)]
                return sheet_signing.sign_pull_request(context, site, (shown or batches)[0], key)
            forge = site.forge
            if not forge or not (pull := forge.find(proposal.branch, site.branch)):
                raise VaultError(f"{proposal.id} has no pull request; run `vaultbrain review open`")
            signature = approval.sign(proposal.id, key)
            approval.check_signature(context.policy, proposal, signature)
            forge.comment_once(pull.number, wording.signature_comment(signature))
            return pull.url, []

    def open_pull_requests(self) -> dict[str, str]:
        """Open those that are missing, and return each open proposal's address."""
        self._default_to_the_project()
        self._offer_projects()
        self.curate()
        with self.context() as context, Site(context.draft.base, context.policy) as site:
            if context.policy.review_in == "vault" and site.forge is None:
                raise VaultError(_APPROVE_HERE if context.policy.local_approval else NO_FORGE)
            steps = stages.publish_all(site.tree, site.policy, self.now, SUBJECTS)
            report = Report(warnings=[step.subject for step in steps if step.warning])
            report.published = [step.subject for step in steps if not step.warning]
            self.reports.append(report)
            urls: dict[str, str] = {}
            addresses = [(b, _address(site, b.sheet, b.branch)) for b in open_batches(site.tree)]
            in_review = {batch.sheet for batch, address in addresses if address}
            for batch, address in addresses:
                address = address or (NEXT if batch.sheet in in_review else "")
                urls |= {proposal.id: address for proposal in batch.waiting}
            for each in (case.proposal for case in proposals.open_cases(site.tree)):
                if not each.batch:
                    urls[each.id] = _address(site, Sheet(""), each.branch)
            return urls

    def _default_to_the_project(self) -> None:
        """With no remote and nothing proposed, a solo vault can mean only the project's forge."""
        with self.context() as context, Site(context.draft.base, context.policy) as site:
            policy, here = context.policy, identify(os.getcwd())
            if policy.mode != "solo" or policy.review_in != "vault" or site.remote:
                return
            hosting.note_checkout(self.location, project := policy.project(here.name), here.root)
            if any(proposals.open_cases(site.tree)) or not hosting.is_located(site, project):
                return
        with landing.editing(self.location, self.now) as draft:
            changed = policy_file.with_setting(draft.read(layout.POLICY), "review_in", "project")
            draft.write(layout.POLICY, changed)
            draft.checkpoint("Review each project's rules in its own repository")
        self.reports.append(Report(published=[f"Set `review_in: project` in {layout.POLICY}"]))

    def _offer_projects(self) -> None:
        """A solo vault proposes rules for a project's own file only when its owner asks."""
        with self.context() as context, Site(context.draft.base, context.policy) as site:
            if context.policy.review_in != "project":
                return
            here = identify(os.getcwd())
            with Reader(self.location, self.now) as reader:
                names = {rule["project"] for rule in reading.all_rules(reader, archived=True)}
            if (project := context.policy.project(here.name)) in names:
                hosting.note_checkout(self.location, project, here.root)
                names = {project}
            located = sorted(name for name in names if hosting.is_located(site, name))
        if context.policy.mode == "solo" and names:
            if len(located) != 1:
                raise VaultError("run this in the checkout of the project whose rules you offer")
            self._request("open", located[0])

    def _context_at(self, draft: Draft) -> Context:
        return Context(draft, vetting.load_policy(draft), self.now, SUBJECTS)

    def _request(self, request: str, name: str, reason: str = "", **details: str | None) -> None:
        # `after` tells a request from the same one made earlier by a clock that stands still.
        data = {"request": request, "name": name, "after": self.location.head(), **details}
        event = {"action": actions.REVIEW, "data": data, "text": reason or None}
        with Reader(self.location, self.now) as reader:
            capture_events(reader, [event])


def _find_case(context: Context, name: str, state: str = "open") -> Case:
    """People know certified experience by its assertion's id; review knows it by its proposal."""
    if kind_of_id(name) == ASSERTION:
        name = Archive(context.draft).get(ASSERTION, name)["provenance"]["proposal"]
    return proposals.find_case(context.draft, name, state)


def _with_companions(context: Context, name: str) -> list[Proposal]:
    proposal = proposals.find_case(context.draft, name).proposal
    others = (case.proposal for case in proposals.open_cases(context.draft))
    return [proposal, *(each for each in others if each.claim.rival == proposal.claim.subject)]


def _require_local_approval(context: Context, *, signed: bool) -> None:
    if not context.policy.local_approval:
        with Site(context.draft.base, context.policy) as site, suppress(ForgeError):
            if site.forge is None:
                raise VaultError(f"`local_approval` is off, and {NO_FORGE}")
        raise VaultError(f"{approval.NOT_LOCAL}; `vaultbrain review open` prints their addresses")
    if context.policy.approval_signers and not signed:
        raise VaultError("this vault takes only signed approvals; add `--key SSH_KEY`")


def _address(site: Site, sheet: Sheet, branch: str) -> str:
    with suppress(ForgeError):  # Publishing has already reported it.
        venue = site.of(sheet)
        if (forge := venue.forge) and (pull := forge.find(branch, venue.branch)):
            return pull.url
    return ""


def _person(repo: Repo) -> str:
    return repo.attempt("config", "user.name") or repo.attempt("config", "user.email") or "unnamed"
