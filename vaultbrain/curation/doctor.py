"""What `doctor` finds out about a vault. Each finding that is not `ok` names its cure."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from vaultbrain.curation import context, init
from vaultbrain.curation.staleness import stale_notice
from vaultbrain.errors import VaultBusy, VaultError
from vaultbrain.records import actions, layout
from vaultbrain.records.text import count
from vaultbrain.store import (
    files,
    history,
    landing,
    projects,
    spool,
    state,
    vetting,
    work_tree,
)
from vaultbrain.store.location import CONFLICT, open_location
from vaultbrain.store.projects import Project, find_vault, identify
from vaultbrain.store.reader import Reader
from vaultbrain.store.tree import Tree

OK, WARN, FAIL = "ok", "warn", "fail"
_SHOWN = 5


class Check(NamedTuple):
    name: str
    status: str
    detail: str


def vault_checks(given: str | None) -> Iterator[Check]:
    try:
        here = identify(os.getcwd(), afresh=True)
        yield from (Check("project", WARN, line) for line in projects.advice(here, given))
        with Reader(open_location(find_vault(given))) as reader, reader.tree() as tree:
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
    elif in_project:
        root = context.checkout_of(reader, here.name)
        if waiting := context.waiting_notice(reader, here.name, here.stacks, root):
            yield Check("rules", OK, waiting)
    if refused := spool.set_aside_entries(location):
        cure = (
            f"in {spool.set_aside_folder(location)}, delete a file, or mend its `line` and the "
            "next heartbeat or sync takes it in"
        )
        yield Check("input", WARN, f"{count(len(refused), 'line')} set aside; {cure}")
    for entry in refused[-_SHOWN:]:
        yield Check("input", WARN, f"{entry['ts']} {entry['where']}: {entry['reason']}")
    for problem in reader.unreadable():
        yield Check("records", FAIL, str(problem))


def _curation(reader: Reader, tree: Tree) -> Iterator[Check]:
    last = state.summary(tree)
    ran = f"run {last['run']} was at {last['clock']}" if last else "no heartbeat yet"
    yield Check("curation", OK, f"{ran}; {count(len(reader.pending()), 'event')} waiting")
    if problem := history.reverted_run(tree.repo, tree.commit):
        yield Check("curation", FAIL, problem)
    if conflict := files.read_if_present(reader.location.local(CONFLICT)):
        yield Check("sync", WARN, os.fsdecode(conflict))
    if notice := stale_notice(reader):
        yield Check("curation", WARN, notice)
