"""What waits for a person, with the commands that clear it: for the page and bare `vaultbrain`."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vaultbrain.curation.kinds import SUBJECTS
from vaultbrain.curation.staleness import overdue
from vaultbrain.errors import VaultError
from vaultbrain.instincts import files as instinct_files
from vaultbrain.records import actions, formats, instinct_file, layout, policy_file
from vaultbrain.records.document import Document
from vaultbrain.records.policy import FORMAT, Policy
from vaultbrain.records.rule import Rule, told
from vaultbrain.records.text import count, cut, load_json
from vaultbrain.review import proposals
from vaultbrain.review.forges import split_remote
from vaultbrain.review.hosting import Site
from vaultbrain.review.proposals import Proposal
from vaultbrain.review.sheet import batches_of
from vaultbrain.rules.book import approved_words, may_be_exception, strength
from vaultbrain.rules.fold import approves_itself
from vaultbrain.rules.rulebook import Concern, concerns
from vaultbrain.rules.usage import Usage
from vaultbrain.store import ledger, spool
from vaultbrain.store.commits import Tree
from vaultbrain.store.location import DEFAULT_ROUTE, read_routes
from vaultbrain.store.projects import Project
from vaultbrain.store.reader import Reader

FAULTS = "The vault is stuck"
APPROVAL = "Waiting for approval"
_HEADINGS = {
    "declined": "Your rules that review declined",
    "reworded": "Your rules that review reworded",
    "conflict": "Rules in conflict",
    "suggested": "Suggested rules",
    "broken": "Rules that are not working",
    "restated": "Rules that are not working",
    "paths_gone": "Rules that may be out of date",
    "weak": "Rules that may be out of date",
}
MOST_SHOWN = 20  # Of one kind of item. Git is asked about no more files than these.
_LONGEST_LINE = 1500  # A rule's sentence always fits.
_REACH = {"universal": " (for every project)", "domain": " (for projects with its stacks)"}


class Action(NamedTuple):
    label: str
    command: str


class Item(NamedTuple):
    """Something that waits for a person. Its actions are the ways to clear it."""

    title: str
    lines: list[str]
    actions: list[Action]
    project: str | None = None
    link: str = ""


class Commands(NamedTuple):
    root: str = ""  # Empty on a page for other people, whose clones are elsewhere.
    is_implied: bool = False  # Whether a command finds this vault without being told.

    @classmethod
    def from_anywhere(cls, root: str) -> "Commands":
        routes = read_routes()
        is_only = DEFAULT_ROUTE in routes and set(routes.values()) == {root}
        return cls(root, is_only and os.environ.get("VAULTBRAIN_VAULT", root) == root)

    def vaultbrain(self, *words: str) -> str:
        named = f" --vault {typed(self.root)}" if self.root and not self.is_implied else ""
        return shlex.join(["vaultbrain", *words]) + named

    def git(self, *words: str) -> str:
        return f"git {f'-C {typed(self.root)} ' if self.root else ''}{shlex.join(words)}"


def typed(path: str) -> str:
    """With `~` for the home folder, which is shorter and keeps the user's name off the page."""
    home = os.path.expanduser("~")
    if os.name == "nt" or path == home or not Path(path).is_relative_to(home):
        return shlex.quote(path)
    return f"~/{shlex.quote(os.path.relpath(path, home))}"


def groups(
    reader: Reader,
    tree: Tree,
    rules: Sequence[Rule],
    usage: Usage,
    run: Commands,
    here: Project | None = None,
) -> dict[str, list[Item]]:
    """Return the groups that hold anything, by heading, the most pressing first."""
    by_id = {rule["id"]: rule for rule in rules}
    found = {
        FAULTS: [*_stoppages(reader, tree, run)],
        APPROVAL: [*_undecided(reader, tree, by_id, run)],
    }
    # Once its removal is asked for, a rule is the approvers' business.
    living = {n: r for n, r in by_id.items() if not (r["archived"] or r.get("removal_asked"))}
    for concern in concerns(reader, [*living.values()], usage, here):
        items = found.setdefault(_HEADINGS[concern.reason], [])
        if concern.reason == "conflict":
            items += _conflicts(concern.rule, living, reader.policy, run)
        else:
            items.append(_doubt(concern, reader.policy, run))
    found["Not yet proposed"] = [*_unproposed(reader, tree, living, run)]
    found["Unreadable files"] = [*_unreadable(reader, tree, run)]
    if run.root:  # The rest is about this clone alone.
        found["Upkeep"] = [*_upkeep(reader, run)]
        found["Set-aside input"] = [*_refused_input(reader)]
    return {heading: items for heading, items in found.items() if items}


def _conflicts(
    newer: Rule, living: Mapping[str, Rule], policy: Policy, run: Commands
) -> Iterator[Item]:
    """Each pair is named once, under the rule that contradicted the other."""
    for older in filter(None, map(living.get, newer["conflicts_with"])):
        if {older["id"], *older.get("merged", ())}.isdisjoint(newer.get("overrides", ())):
            continue
        both, old = _review(run, "--keep-both", newer), _review(run, "--keep", older)
        if older["conflicts_with"] != [newer["id"]]:  # To keep it would remove its other rivals.
            old = _review(run, "--remove", newer)
        elif older["confidence"] < policy.rule_start_approved:  # Or it would come back as weak.
            both += f" && {old}"
        actions = [
            Action("Keep the new one", _review(run, "--keep", newer)),
            Action("Keep the old one", old),
            Action("Keep both", both),
        ]
        lines = [f"It contradicts the older “{older['rule']}”.", _winner(newer, older, policy)]
        if may_be_exception(newer, older):
            lines.append("Keeping the new one changes this project alone.")
        elif older.get("promoted"):
            lines.append("Keeping the new one removes the old one from every project.")
        yield Item(newer["rule"], lines, actions, newer["project"])


def _winner(newer: Rule, older: Rule, policy: Policy) -> str:
    if newer.get("held"):
        return "Agents are given the old one."
    if policy.mode == "team" and not (newer.get("approved") or newer.get("personal")):
        given = "the old one" if older.get("approved") else "neither"
        return f"The team's agents are given {given}; the new one reaches only its author's."
    return "Agents are given the new one."


def _doubt(concern: Concern, policy: Policy, run: Commands) -> Item:
    reason, detail, rule = concern
    keep = _review(run, "--keep", rule)
    actions = [Action("Keep it", keep), Action("Remove it", _review(run, "--remove", rule))]
    if reason in ("declined", "reworded"):
        actions = [
            Action("Drop your words", _review(run, "--drop", rule)),
            Action("Keep them as personal", _review(run, "--personal", rule)),
        ]
    if reason in ("broken", "restated") and rule.get("check") and not rule.get("guard"):
        label = "Stop the next breach"
        steps = [run.vaultbrain("rules", "edit", rule["id"], "--guard"), keep]
        if rule.get("promoted") and not rule.get("personal"):  # Elsewhere it is as approved.
            steps.append(_proposing(rule["id"], rule["approved"]["reach"], policy, run).command)
            if "by" not in rule["approved"]:  # The approval of `--everywhere` is not yet recorded.
                steps.insert(0, run.vaultbrain("heartbeat"))
            label += "" if approves_itself(policy) else ", once that is approved"
        actions.insert(0, Action(label, " && ".join(steps)))
    why = {
        "suggested": "No agent is given it until a person keeps it.",
        "weak": f"Its confidence is only {rule['confidence']:.2f}.",
    }
    line = why.get(reason, f"{detail[0].upper()}{detail[1:]}.")
    return Item(rule["rule"], [line], actions, rule["project"])


def _unproposed(
    reader: Reader, tree: Tree, living: Mapping[str, Rule], run: Commands
) -> Iterator[Item]:
    """What holds only where it was said, though nobody has been asked to approve it."""
    policy, cases = reader.policy, proposals.all_cases(tree)
    asked = _requested_here(reader, "propose") | {
        case.proposal.claim.subject for case in cases if case.state == "open"
    }
    claims = [case.proposal.claim for case in cases if case.state in ("declined", "revoked")]
    turned_down = [(claim.subject, claim.text) for claim in claims]
    for name, rule in living.items():
        if name in asked or rule.get("personal") or (name, told(rule)) in turned_down:
            continue
        if why := _why_to_propose(rule, policy):
            reach = (rule.get("approved") or {}).get("reach", "project")
            yield Item(rule["rule"], [why], [_proposing(name, reach, policy, run)], rule["project"])
    promoted = (case.proposal.claim for case in cases if case.state == "promoted")
    for name, reach in {c.subject: c.reach for c in promoted if c.kind == "instinct"}.items():
        instinct = None if name in asked else instinct_files.find(reader, name)
        if instinct and instinct_files.pending_edit(instinct):
            lines = ["It was edited after it was approved."]
            yield Item(name, lines, [_proposing(name, reach, policy, run)])


def _why_to_propose(rule: Rule, policy: Policy) -> str | None:
    if rule["flagged"] or rule.get("held"):
        return None
    if approved := approved_words(rule):
        edited = f"This edit awaits approval. What is approved is still “{approved['rule']}”."
        return edited if approved != told(rule) else None
    is_shared = policy.mode == "team" or policy.review_in == "project"
    was_chosen = rule.get("stated") or rule.get("contradictions")
    if is_shared and was_chosen and strength(rule) < policy.rule_propose_project:
        return "A conflict left it too weak to be proposed unasked, so teammates are not given it."
    return None


def _proposing(name: str, reach: str, policy: Policy, run: Commands) -> Action:
    propose = run.vaultbrain("review", "propose", name, "--scope", reach)
    if approves_itself(policy) and (reach != "project" or policy.review_in != "project"):
        return Action("Approve it", f"{propose} && {run.vaultbrain('review', 'approve', name)}")
    return Action("Propose it", propose)


def _review(run: Commands, flag: str, rule: Rule) -> str:
    return run.vaultbrain("rules", "review", flag, rule["id"])


def _stoppages(reader: Reader, tree: Tree, run: Commands) -> Iterator[Item]:
    if reader.policy.format > FORMAT:
        yield Item("This vault needs a later release", [str(reader.policy_problem)], [])
    elif problem := reader.policy_problem:
        lines = [problem, "No heartbeat runs until it is mended. Agents keep their rules."]
        yield Item("The policy cannot be read", lines, _mending(reader, tree, layout.POLICY, run))
    if commit := ledger.reverting_commit(tree.repo, tree.commit):
        lines = [f"Commit {commit} undid a run, whose events no longer count."]
        revert = _pushed(reader, run, run.git("revert", "--no-edit", commit))
        yield Item("A heartbeat was reverted", lines, [Action("Bring it back", revert)])


def _unreadable(reader: Reader, tree: Tree, run: Commands) -> Iterator[Item]:
    for at, problem in enumerate(reader.unreadable()):
        actions = _mending(reader, tree, problem.path, run) if at < MOST_SHOWN else []
        yield Item(f"{problem.path}:{problem.line or 1}", [problem.message], actions)


def _upkeep(reader: Reader, run: Commands) -> Iterator[Item]:
    if late := overdue(reader):
        cause, command = late
        action = Action("Catch up", run.vaultbrain(command))
        if not command:
            curate = f"{run.vaultbrain('heartbeat', '--push')} && {run.vaultbrain('sync')}"
            action = Action("Check the vault's curation workflow, or curate from here", curate)
        yield Item("Upkeep is overdue", [f"{cause.capitalize()}."], [action])


def _refused_input(reader: Reader) -> Iterator[Item]:
    """In a team a reason may name a project that the others must not see."""
    for entry in reversed(spool.set_aside_entries(reader.location)):
        reason = "" if reader.policy.mode == "team" else f": {entry['reason']}"
        lines = [f"Set aside {formats.moment(entry['ts'])}. To take it in, mend its file's `line`."]
        drop = Action("Drop it", f"rm {typed(os.path.abspath(entry['file']))}")
        yield Item(entry["where"] + reason, lines, [drop])


def _mending(reader: Reader, tree: Tree, path: str, run: Commands) -> list[Action]:
    def then_commit(*before: str) -> str:
        commit = run.git("commit", "-m", f"Mend {os.path.basename(path)}", "--", path)
        return _pushed(reader, run, *before, commit)

    if sound := _last_sound(tree, path):
        back = run.git("checkout", sound[:12], "--", path)
        undo = Action("Or go back to the last version that could be read", then_commit(back))
    else:
        undo = Action("Or delete it", then_commit(run.git("rm", "--", path)))
    mend = Action("Mend the file, then", then_commit())
    return [mend, undo] if sound or path != layout.POLICY else [mend]


def _pushed(reader: Reader, run: Commands, *steps: str) -> str:
    return " && ".join([*steps, *([run.git("push")] if reader.policy.mode == "team" else [])])


def _last_sound(tree: Tree, path: str) -> str | None:
    for commit in tree.repo.text("rev-list", tree.commit, "--", path).split()[1:]:
        if (data := tree.repo.blob_at(commit, path)) and _is_sound(path, data):
            return commit
    return None


def _is_sound(path: str, data: bytes) -> bool:
    try:
        if path == layout.POLICY:
            policy_file.load(data)
        elif layout.kind_of(path) == "instinct":
            instinct_file.read(path, data)
        else:
            (load_json if path.endswith(".json") else Document.parse)(data)
    except VaultError:
        return False
    return True


def _undecided(
    reader: Reader, tree: Tree, rules: Mapping[str, Rule], run: Commands
) -> Iterator[Item]:
    """A project's rules are one item, as they are one pull request."""
    declined = _requested_here(reader, "decline")
    found = [
        case
        for case in proposals.open_cases(tree)
        if reader.now <= case.proposal.expires
        and case.proposal.id not in declined
        and tree.read(case.proposal.approval_path) is None
        and not _is_moot(case.proposal, rules)
    ]
    site, batches = Site(tree, reader.policy), batches_of(found)
    for batch in batches:
        project, asked = batch.sheet.project, batch.waiting
        is_plain = sum(project in (b.sheet.project, b.sheet.name) for b in batches) == 1
        name = project if is_plain and not project.startswith("-") else batch.id
        is_local = reader.policy.local_approval and not batch.sheet.file
        yield Item(
            f"{count(len(asked), 'rule')} to approve",
            [*map(_line, asked), _expiry(asked)],
            _decisions(site, name, asked, is_local, run),
            project,
            "" if is_local or batch.sheet.file else _pull_requests(site),
        )
    for each in (case.proposal for case in found if not case.proposal.batch):
        brief, is_local = SUBJECTS.brief(each), reader.policy.local_approval
        lines = [_short(brief.told), f"Where: {brief.where}", _expiry([each])]
        decisions = _decisions(site, each.id, [each], is_local, run)
        yield Item(brief.title, lines, decisions, link="" if is_local else _pull_requests(site))


def _decisions(
    site: Site, name: str, asked: Sequence[Proposal], is_local: bool, run: Commands
) -> list[Action]:
    policy, is_team = site.policy, site.policy.mode == "team"
    if is_local:
        approve = run.vaultbrain("review", "approve", name)
        approve += " --key ~/.ssh/id_ed25519" if policy.approval_signers else ""
        pushed = f" && {run.git('push')}" if is_team else ""
        found = [Action("Approve all" if asked[1:] else "Approve", approve + pushed)]
    else:
        settle = run.vaultbrain("sync") if is_team else run.vaultbrain("review", "settle")
        after = "Once it is merged and the vault's workflow has run" if is_team else "Once merged"
        find = "Find its pull request, and merge that to approve"
        found = [Action(find, run.vaultbrain("review", "open")), Action(after, settle)]
        if asked[0].batch:
            return found  # A line is declined by deleting it there.
    for each in asked:
        label = f"Decline “{_short(SUBJECTS.brief(each).told)}”" if asked[1:] else "Decline"
        found.append(Action(label, run.vaultbrain("review", "decline", each.id[:10])))
    return found


def _requested_here(reader: Reader, request: str) -> set[str]:
    """A member's decision waits for the curator, and not for a person."""
    asked = (event.get("data") for event in reader.pending(actions.REVIEW))
    return {
        str(d.get("name")) for d in asked if isinstance(d, dict) and d.get("request") == request
    }


def _is_moot(proposal: Proposal, rules: Mapping[str, Rule]) -> bool:
    """The next heartbeat withdraws what was proposed for a rule that has since gone."""
    rule = rules.get(proposal.claim.subject)
    return bool(rule and rule["archived"] and not proposal.claim.is_revocation)


def _line(proposal: Proposal) -> str:
    claim = proposal.claim
    verb = "Remove" if claim.is_revocation else "Change to" if claim.changes else "Add"
    return f"{verb}: {_short(SUBJECTS.brief(proposal).told)}{_REACH.get(claim.reach, '')}"


def _expiry(asked: Sequence[Proposal]) -> str:
    return f"Open until {min(each.expires for each in asked):%Y-%m-%d}."


def _short(lines: Sequence[str]) -> str:
    return cut(" · ".join(lines), _LONGEST_LINE)


def _pull_requests(site: Site) -> str:
    """The page that lists them, which is the same on GitHub and Gitea. No forge is asked."""
    address, repository = split_remote(site.url)
    return f"{address}/{repository}/pulls" if address and site.expects_forge else ""
