"""Bare `vaultbrain` and `doctor`: how things stand here, and the next step."""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

import typer

from vaultbrain.clients.health import client_checks
from vaultbrain.clients.history.reading import has_history
from vaultbrain.commands import flags
from vaultbrain.commands.options import open_vault
from vaultbrain.commands.output import emit, print_table, say
from vaultbrain.curation import init
from vaultbrain.curation.context import imported_files, waiting_notice
from vaultbrain.curation.staleness import stale_notice
from vaultbrain.dashboard import waiting
from vaultbrain.dashboard.waiting import Action, Commands, Item, typed
from vaultbrain.errors import VaultBusy, VaultError
from vaultbrain.records import actions, layout
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import count
from vaultbrain.rules import project_rules, reading, usage, visibility
from vaultbrain.rules.instructions import places
from vaultbrain.rules.usage import Counts, in_words
from vaultbrain.store import files, landing, ledger, projects, spool, state, vetting, work_tree
from vaultbrain.store.checkouts import FOLDER
from vaultbrain.store.commits import Tree
from vaultbrain.store.location import CONFLICT, open_location, vault_of
from vaultbrain.store.projects import Project, identify
from vaultbrain.store.reader import Reader

_MOST_ITEMS = 3
_MOST_LINES = 6
_MOST_SET_ASIDE = 5
OK, WARN, FAIL = "ok", "warn", "fail"


@dataclass
class Status:
    project: str | None
    """None in the vault's own folder, where the status is that of all its projects."""
    next: Action
    vault: str | None = None
    mode: str | None = None
    clients: list[str] = field(default_factory=list)
    rules: int = 0
    checks: int = 0
    usage: Counts = field(default_factory=dict)
    waiting: list[Item] = field(default_factory=list)
    waiting_elsewhere: int = 0
    notes: list[str] = field(default_factory=list)


def show() -> None:
    status = _find_out()
    items = [
        item._asdict() | {"actions": [action._asdict() for action in item.actions]}
        for item in status.waiting
    ]
    emit(vars(status) | {"next": status.next._asdict(), "waiting": items})
    _print(status)


def _find_out() -> Status:
    here = identify(".", afresh=True)
    if not (root := projects.vault_if_any()):
        label = "Connect your agent client. That makes a vault, where its rules are kept"
        note = "If your team has a vault already, run `vaultbrain join URL` first."
        status = Status(here.name, Action(label, "vaultbrain connect"), notes=[note])
        status.next = _step_to_checks(here, status, []) or status.next
        return status
    try:
        location = open_location(root)
    except VaultError:
        label = "Name the vault's new place if it was moved, or where to make one"
        step = Action(label, "vaultbrain connect --vault PATH")
        return Status(here.name, step, notes=[f"There is no vault at {root}."])
    with Reader(location) as reader:
        return _read(reader, here, Commands(root, is_implied=not flags.vault))


def _read(reader: Reader, here: Project, run: Commands) -> Status:
    in_vault = os.path.samefile(here.root, run.root)
    project = None if in_vault else reader.policy.project(here.name)
    dashboard = Action("Nothing needs you. See more", run.vaultbrain("dashboard", "--open"))
    status = Status(project, dashboard, run.root, reader.policy.mode)
    rules, counts = reading.all_rules(reader, archived=True), usage.current(reader)
    with reader.tree() as tree:
        groups = waiting.groups(reader, tree, rules, counts, run, here)
    if visibility.is_screened() and (proposed := groups.get(waiting.APPROVAL)):
        listing = Action("In your own terminal", run.vaultbrain("review", "list"))
        groups[waiting.APPROVAL] = [
            Item(waiting.APPROVAL, [], [listing], item.project) for item in proposed
        ]
    items = [item for group in groups.values() for item in group]
    status.waiting = [item for item in items if in_vault or item.project in (None, project)]
    status.waiting_elsewhere = len(items) - len(status.waiting)
    given = [rule for rule in rules if not (rule["archived"] or rule.get("held"))]
    setup = checking = None
    if project:
        given = visibility.given_rules(reader, project, here.stacks, rules)
        status.notes = [*_unshared(reader, given), *projects.advice(here)]
        setup = _step_to_connect(reader, here, status, run)
        checking = _step_to_checks(here, status, given)
        sections = (each for files in imported_files(reader, project) for each in files.passages())
        status.rules = sum(not section.rule["archived"] for section in sections)
    status.rules += len(given)
    status.usage = {name: sum(counts.of(rule)[name] for rule in given) for name in actions.COUNTS}
    if setup and waiting.FAULTS not in groups:
        status.next = setup
    elif status.waiting and status.waiting[0].actions:
        first = status.waiting[0]
        status.next = Action(f"{first.title}. {first.actions[0].label}", first.actions[0].command)
    elif status.waiting:
        status.next = Action(f"{status.waiting[0].title}. See more", run.vaultbrain("doctor"))
    elif checking:
        status.next = checking
    elif project and not (status.rules or status.checks):
        status.next = _first_rule(here, run)
    if checking and status.next != checking:
        status.notes.append(f"{checking.label}: {checking.command}")
    return status


def _step_to_checks(here: Project, status: Status, given: list[Rule]) -> Action | None:
    """Note the number of checks, and return the step that would give the project some, if any."""
    own = project_rules.in_checkout(here.root)
    status.checks = len(project_rules.to_check(own.rules, given))
    if own.problems:
        return Action("The project's checks cannot be read. See why", "vaultbrain check-instincts")
    if status.checks or here.checkout.kind == FOLDER or not places.in_project(here.root):
        return None
    label = "Turn your written rules into checks. Ask your agent to follow"
    return Action(label, "vaultbrain check --guide")


def _step_to_connect(reader: Reader, here: Project, status: Status, run: Commands) -> Action | None:
    """Note the connected clients, and return the step that would make them work, if any."""
    clients = [client for client in client_checks(here.directory) if client.connected]
    status.clients = [client.client for client in clients]
    routed = vault_of(here.name)
    is_routed = routed and os.path.realpath(routed) == os.path.realpath(run.root)
    if not clients or not (is_routed or run.is_implied):
        return Action("Connect your agent client to this vault", run.vaultbrain("connect"))
    if problems := [f"{each.client}: {problem}" for each in clients for problem in each.problems]:
        status.notes += problems
        return Action("A client has trouble. See how to mend it", run.vaultbrain("doctor"))
    if refusal := reader.policy.refusal(actions.RULE, here.name):
        status.notes.append(f"Nothing is learned here: {refusal}.")
        return Action("Change the policy, or use another vault", "vaultbrain connect --vault PATH")
    return None


def _unshared(reader: Reader, given: list[Rule]) -> list[str]:
    is_team = reader.policy.mode == "team"
    counted = {
        "Personal, and kept on this machine": sum(bool(rule.get("personal")) for rule in given),
        "Given only to your agents until approved": sum(
            is_team and not (rule.get("approved") or rule.get("personal")) for rule in given
        ),
    }
    return [f"{label}: {count(number, 'rule')}." for label, number in counted.items() if number]


def _first_rule(here: Project, run: Commands) -> Action:
    if has_history(here):
        return Action("Find the rules in your past sessions", run.vaultbrain("learn"))
    command = run.vaultbrain("rules", "add", "Use pnpm, not npm")
    return Action("Correct your agent as you work, or state a rule", command)


def _print(status: Status) -> None:
    facts = {"Project": status.project, "Checks": status.checks, "Vault": "none"}
    if status.vault:
        here = " given to agents here" if status.project else ""
        facts |= {
            "Vault": f"{typed(status.vault)} ({status.mode})",
            "Clients": status.project and (", ".join(status.clients) or "none connected"),
            "Rules": f"{status.rules:,}{here}" if status.rules else "none yet",
            "Usage": in_words(status.usage),
        }
    say(*(f"{label:<9}{text}" for label, text in facts.items() if text))
    say(*status.notes)
    if status.waiting:
        say("", f"Needs a person: {len(status.waiting):,}")
    for item in status.waiting[:_MOST_ITEMS]:
        say("", f"  {item.title}")
        told = [*item.lines, *filter(None, [item.link])]
        for lines in (told, [f"{action.label}: {action.command}" for action in item.actions]):
            say(*(f"    {line}" for line in lines[:_MOST_LINES]))
            if len(lines) > _MOST_LINES:
                say(f"    and {len(lines) - _MOST_LINES:,} more")
    unseen = {
        "more here": len(status.waiting[_MOST_ITEMS:]),
        "in other projects": status.waiting_elsewhere,
    }
    if rest := " and ".join(f"{number:,} {where}" for where, number in unseen.items() if number):
        say("", f"Also waiting: {rest}, which the dashboard shows.")
    say("", f"Next: {status.next.label}:")
    say(f"  {status.next.command}")
    say("", "`vaultbrain --help` lists the commands.")


class Check(NamedTuple):
    """One finding of `doctor`. Unless its status is `ok`, the detail names the cure."""

    name: str
    status: str
    detail: str


def doctor() -> None:
    """Check the vault, its hook, its input and each agent client, and say how to mend them."""
    checks, clients = list(_vault_checks()), client_checks(os.getcwd())
    if any(client.is_shared for client in clients) and not projects.vault_if_any(flags.vault):
        checks = [Check("vault", "-", "none here, and shared hooks need none")]
    for client in clients:
        checks.append(Check(client.client, OK if client.connected else "-", client.summary))
        checks += [Check(client.client, FAIL, problem) for problem in client.problems]
        checks += [Check(client.client, WARN, warning) for warning in client.warnings]
    failed = any(check.status == FAIL for check in checks)
    found = {"checks": [c._asdict() for c in checks], "clients": [asdict(c) for c in clients]}
    emit({"ok": not failed} | found)
    print_table(("status", "check", "detail"), [(c.status, c.name, c.detail) for c in checks])
    raise typer.Exit(1 if failed else 0)


def _vault_checks() -> Iterator[Check]:
    try:
        here = identify(".", afresh=True)
        yield from (Check("project", WARN, line) for line in projects.advice(here, flags.vault))
        with open_vault() as reader, reader.tree() as tree:
            yield Check("vault", OK, f"{reader.location.root} ({reader.policy.mode})")
            yield from _repository(reader, tree)
            yield from _input(reader, here)
            yield from _curation(reader, tree)
    except (VaultError, OSError) as error:
        yield Check("vault", FAIL, str(error))


def _repository(reader: Reader, tree: Tree) -> Iterator[Check]:
    repo, location = tree.repo, reader.location
    if tree.read(layout.POLICY) is None:
        raise VaultError(
            "no commit with a policy can be read; see `git fsck`, or clone the vault again"
        )
    vetting.load_policy(tree)
    repo.branch()
    if work_tree.edited_paths(repo, layout.POLICY):
        yield Check("policy", WARN, f"{layout.POLICY} has edits that count only once committed")
    if init.has_hook(repo):
        yield Check("hook", OK, "commits are validated")
    else:
        yield Check("hook", WARN, "commits are not validated; run `vaultbrain init` in the vault")
    if reader.policy.mode == "team" and not repo.remote():
        yield Check("remote", WARN, "a team vault needs one: `git remote add origin URL`")
    if branch := init.renamed_branch(tree):
        cure = "run `vaultbrain init` in the vault, and push"
        yield Check("workflow", WARN, f"it does not name the main branch, {branch}; {cure}")
    try:
        with landing.exclusive(location, wait=0):
            pass
    except VaultBusy as error:
        yield Check("lock", WARN, str(error))


def _input(reader: Reader, here: Project) -> Iterator[Check]:
    location = reader.location
    places = (location.spool, os.path.dirname(location.spool), location.root)
    if not os.access(place := next(filter(os.path.exists, places)), os.W_OK):
        yield Check("capture", FAIL, f"{place} is read-only, so nothing can be captured")
    in_project = not os.path.samefile(here.root, location.root)
    if in_project and (reason := reader.policy.refusal(actions.RULE, here.name)):
        yield Check("project", WARN, f"nothing is captured here: {reason}")
    elif in_project and (notice := waiting_notice(reader, here.name, here.stacks)):
        yield Check("rules", OK, notice)
    if refused := spool.set_aside_entries(location):
        cure = (
            f"in {spool.set_aside_folder(location)}, delete a file, or mend its `line` and the "
            "next heartbeat or sync takes it in"
        )
        yield Check("input", WARN, f"{count(len(refused), 'line')} set aside; {cure}")
    for entry in refused[-_MOST_SET_ASIDE:]:
        yield Check("input", WARN, f"{entry['ts']} {entry['where']}: {entry['reason']}")
    for problem in reader.unreadable():
        yield Check("records", FAIL, str(problem))


def _curation(reader: Reader, tree: Tree) -> Iterator[Check]:
    last = state.summary(tree)
    ran = f"run {last['run']} was at {last['clock']}" if last else "no heartbeat yet"
    yield Check("curation", OK, f"{ran}; {count(len(reader.pending()), 'event')} waiting")
    if problem := ledger.reverted_run(tree.repo, tree.commit):
        yield Check("curation", FAIL, problem)
    if conflict := files.read_if_present(reader.location.local(CONFLICT)):
        yield Check("sync", WARN, os.fsdecode(conflict))
    if notice := stale_notice(reader):
        yield Check("curation", WARN, notice)
