"""What people ask of review.

A request is an event, so it reaches the curator by `sync` and survives a recomputed run. Where
this clone is the curator, the request is carried out at once.
"""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from vaultbrain.curation import heartbeat
from vaultbrain.curation.curator import curate_and_push, curate_here
from vaultbrain.curation.heartbeat import Report
from vaultbrain.curation.kinds import SUBJECTS
from vaultbrain.curation.sync import sync
from vaultbrain.errors import VaultError
from vaultbrain.experience.archive import Archive, Kind
from vaultbrain.records import actions, clock, layout, policy_file
from vaultbrain.review import approval, lifecycle, proposals, publish, stages, wording
from vaultbrain.review.forges import ForgeError
from vaultbrain.review.hosting import NO_FORGE
from vaultbrain.review.proposals import Case, Proposal
from vaultbrain.review.sheet import Batch, open_batches, singles_of
from vaultbrain.review.subjects import Context
from vaultbrain.rules import reading
from vaultbrain.store import commits, landing, vetting
from vaultbrain.store.commits import Draft, Tree
from vaultbrain.store.location import Location
from vaultbrain.store.projects import identify
from vaultbrain.store.reader import Reader, capture_events
from vaultbrain.store.repo import Repo

NEXT = "The next pull request"
_APPROVE_HERE = (
    "this vault has no GitHub or Gitea remote; add one, or use `vaultbrain review approve ID`. "
    "To open a pull request in a project instead, set `review_in: project` in vaultbrain.yaml"
)


class ReviewRequests:
    """Carries out one command, and keeps the reports of the runs that it took."""

    def __init__(self, location: Location) -> None:
        self.location, self.now = location, clock.current()
        self.reports: list[Report] = []

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(line for report in self.reports for line in report.warnings))

    @property
    def published(self) -> list[str]:
        return [line for report in self.reports for line in report.published]

    @contextmanager
    def context(self, draft: Draft | None = None) -> Iterator[Context]:
        """By default the committed state, on a draft that is thrown away."""
        with Repo(self.location) as repo:
            draft = draft or Draft(Tree(repo, self.location.head()))
            context = Context(draft, vetting.load_policy(draft), self.now, SUBJECTS)
            with closing(context.site):
                yield context

    def case(self, name: str, state: str = "open") -> Case:
        """People know certified experience by its assertion's id; review knows its proposal."""
        with self.context() as context:
            if Kind.of_id(name) == Kind.ASSERTION:
                name = Archive(context.draft).get(Kind.ASSERTION, name)["provenance"]["proposal"]
            return proposals.find_case(context.draft, name, state)

    def curate(self, *, even_in_a_team: bool = False) -> bool:
        """Run a heartbeat if this clone is the curator, and say whether it is."""
        report = curate_here(self.location, self.now)
        if report is None and even_in_a_team:
            report = curate_and_push(self.location, heartbeat.Options(self.now))
        if report is not None:
            self.reports.append(report)
        return report is not None

    def propose(self, name: str, reach: str | None, *, checked: bool = False) -> Proposal | None:
        """Return None if the team's curator must make it. It alone examines a `checked` name."""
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
            # A trial on the draft, so that a refusal comes now and not in the curator's log.
            if not lifecycle.propose_requested(context, claim):
                return lifecycle.open_for(context, claim)
        self._request("propose", claim.subject, reach=claim.reach)
        if not self.curate():
            return None
        with self.context() as context:
            if made := lifecycle.open_for(context, claim):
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

    def end(self, verb: str, name: str, reason: str) -> Case:
        """Decline or revoke, after a trial as in `propose`."""
        name = self.case(name, "promoted" if verb == "revoke" else "open").proposal.id
        with self.context() as context:
            by = _person(context)
            stages.carry_out(context, stages.Request(verb, name, by=by, reason=reason))
        self._request(verb, name, by=by, reason=reason)
        self.curate()
        return self.case(name)

    def approve(self, name: str, key: Path | None) -> list[Case]:
        """Approve one proposal, with the removal of what it replaces; or a whole batch."""
        self.curate()
        with landing.editing(self.location, self.now) as draft, self.context(draft) as context:
            if not (chosen := [p for batch in _batches(context, name) for p in batch.waiting]):
                one = proposals.find_case(draft, name).proposal
                others = proposals.waiting(draft)
                chosen = [one, *(each for each in others if each.claim.rival == one.claim.subject)]
            _require_local_approval(context, signed=bool(key))
            for proposal in chosen:
                signature = approval.sign(proposal.id, key) if key else None
                approver = approval.LocalApprover(_person(context), signature)
                lifecycle.write_approval(context, proposal, approver)
                subject = f"Approve {proposal.id}: {wording.title(SUBJECTS.brief(proposal))}"
                draft.checkpoint(subject, trailers={commits.STAGE_TRAILER: "approve"})
        self.curate()
        return [self.case(proposal.id) for proposal in chosen]

    def sign_pull_request(self, name: str, key: Path) -> tuple[Case, list[str]] | None:
        """Return what to tell the signer, or None if it is to be approved in this clone instead."""
        with self.context() as context:
            if context.policy.local_approval and context.policy.review_in == "vault":
                return None
            batches = _batches(context, name)
            case = self.case(batches[0].waiting[0].id if batches else name)
            if context.policy.local_approval and "file" not in case.claim.sheet:
                return None
            case.require_open()
            batches = batches or singles_of([case]) or _batches(context, case.proposal.batch)
            batch = next((each for each in batches if _address(context, each)), batches[0])
            return case, publish.sign(context, batch, key)

    def open_pull_requests(self) -> dict[str, str]:
        """Open those that are missing, and return each open proposal's address."""
        self._offer_the_project()
        self.curate()
        with self.context() as context:
            policy, tree = context.policy, context.draft.base
            if policy.review_in == "vault" and not context.site.has_forge:
                raise VaultError(_APPROVE_HERE if policy.local_approval else NO_FORGE)
            self.reports.append(report := Report())
            for step in stages.publish_all(tree, policy, self.now, SUBJECTS):
                (report.warnings if step.warning else report.published).append(step.subject)
            batches = [*open_batches(tree), *singles_of(proposals.open_cases(tree))]
            found = [(batch, _address(context, batch)) for batch in batches]
        in_review = {batch.sheet for batch, url in found if url and not batch.is_single}
        return {
            proposal.id: url or (NEXT if batch.sheet in in_review else "")
            for batch, url in found
            for proposal in batch.waiting
        }

    def _offer_the_project(self) -> None:
        """A solo vault proposes rules for a project's own file only when its owner asks."""
        with self.context() as context, Reader(self.location, self.now) as reader:
            policy, site, is_solo = context.policy, context.site, context.policy.mode == "solo"
            # With no remote and nothing proposed, a solo vault can mean only the project's forge.
            is_implied = is_solo and not site.remote and not proposals.waiting(context.draft)
            if policy.review_in == "vault" and not is_implied:
                return
            here = identify(os.getcwd())
            project = policy.project(here.name)
            names = {rule["project"] for rule in reading.all_rules(reader, archived=True)}
            if project in names or policy.review_in == "vault":  # Its host will get the token.
                site.note_checkout(project, here.root)
            if policy.review_in == "vault" and not site.address(project):
                return
            located = list(filter(site.address, [project] if project in names else names))
        if policy.review_in == "vault":
            with landing.editing(self.location, self.now) as draft:
                old = draft.read(layout.POLICY)
                draft.write(layout.POLICY, policy_file.with_setting(old, "review_in", "project"))
                draft.checkpoint("Review each project's rules in its own repository")
            self.reports.append(Report(published=[f"Set `review_in: project` in {layout.POLICY}"]))
        if is_solo and names:
            if len(located) != 1:
                raise VaultError("run this in the checkout of the project whose rules you offer")
            self._request("open", located[0])

    def _request(self, verb: str, name: str, reason: str = "", **details: str | None) -> None:
        # `after` tells a request from the same one made earlier by a clock that stands still.
        data = {"request": verb, "name": name, "after": self.location.head(), **details}
        event = {"action": actions.REVIEW, "data": data, "text": reason or None}
        with Reader(self.location, self.now) as reader:
            capture_events(reader, [event])


def _batches(context: Context, name: str) -> list[Batch]:
    """The open batch with this id, or those of the project with this name."""
    project, every = context.policy.project(name), open_batches(context.draft)
    found = [b for b in every if name.lower() == b.id or project in (b.sheet.project, b.sheet.name)]
    if len({batch.sheet for batch in found}) > 1:
        raise VaultError(f"{name!r} fits {', '.join(b.id for b in found)}; name one of them")
    return found


def _require_local_approval(context: Context, *, signed: bool) -> None:
    if not context.policy.local_approval:
        with suppress(ForgeError):
            if not context.site.has_forge:
                raise VaultError(f"`local_approval` is off, and {NO_FORGE}")
        raise VaultError(f"{approval.NOT_LOCAL}; `vaultbrain review open` prints their addresses")
    if context.policy.approval_signers and not signed:
        raise VaultError("this vault takes only signed approvals; add `--key SSH_KEY`")


def _address(context: Context, batch: Batch) -> str:
    with suppress(ForgeError):  # Publishing or signing reports it.
        if pull := context.site.of(batch.sheet).find(batch.branch):
            return pull.url
    return ""


def _person(context: Context) -> str:
    repo = context.site.repo
    return repo.attempt("config", "user.name") or repo.attempt("config", "user.email") or "unnamed"
