"""`show` and `why`: finding a record of any kind, and telling how it came about."""

from typing import Any

from vaultbrain.curation.context import imported_files
from vaultbrain.errors import VaultError
from vaultbrain.experience import snapshots as experience
from vaultbrain.experience import why as chain
from vaultbrain.instincts import files
from vaultbrain.instincts.counts import Live
from vaultbrain.records import events, layout
from vaultbrain.records.document import Document
from vaultbrain.records.instinct import ADOPTION, Instinct, moved
from vaultbrain.records.rule import shown
from vaultbrain.records.text import count
from vaultbrain.review import proposals
from vaultbrain.rules import rulebook as rules
from vaultbrain.rules.instructions import SOURCE, followed
from vaultbrain.rules.visibility import is_screened
from vaultbrain.store import commits as log
from vaultbrain.store import ledger, state
from vaultbrain.store.commits import Tree
from vaultbrain.store.reader import Reader

_LATEST = 50


def record(reader: Reader, name: str) -> dict[str, Any]:
    if instinct := files.find(reader, name):
        if is_screened() and not instinct.is_seed:
            cure = "see it in your own terminal"
            raise VaultError(f"{instinct.id} was learned from teammates' words; {cure}")
        with reader.tree() as tree:
            body = Document.parse(tree.read(instinct.path) or b"").body
        return files.described(Live(reader), instinct) | {"body": body}
    if rule := rules.story(reader, name):
        return dict(rule["record"])
    if section := followed.find(imported_files(reader), name):
        return dict(shown(section.rule))
    for path, fields in reader.records("pattern", name=name):
        return fields | {"path": path}
    if found := experience.show(reader, name):
        return found
    for problem in reader.unreadable():
        if layout.stem(problem.path) == name:
            raise VaultError(str(problem))
    cure = "see `vaultbrain list` or `vaultbrain rules list`"
    raise VaultError(f"no record is called {name!r}; {cure}")


def tell(reader: Reader, name: str) -> dict[str, Any]:
    """Return the `record`, its story in `lines`, and its `commits`; an instinct's `events` too."""
    found = record(reader, name)
    paths = [found["path"]] if found.get("path") else []
    with reader.tree() as tree:
        if instinct := files.find(reader, name):
            told = _of_instinct(tree, instinct, found)
            paths += [moved(instinct.path, tier) for tier in (layout.EMPIRICAL, layout.ARCHIVE)]
        elif links := chain.story(reader, name):
            told = links | {"lines": chain.story_lines(links)}
        elif rule := rules.story(reader, name):
            reviews = [case.summary() for case in proposals.history(tree, "rule", found["id"])]
            lines = [f"{found['id']}: {found['rule']}", *rule["lines"], *map(_review_line, reviews)]
            told = {"lines": lines, "reviews": [] if is_screened() else reviews}
        elif found.get("source") == SOURCE:
            about = f"A section of {found['origin']}, given {found['extra']['given']}."
            told = {"lines": [f"{found['id']}: {found['rule']}", about]}
        else:
            record_so_far = f"{found['successes']} of {found['samples']} succeeded."
            told = {"lines": [f"{found['body'].strip()} {record_so_far}"]}
        entries = log.read_log(tree.repo, tree.commit, *paths)[-_LATEST:] if paths else []
    commits = []
    for e in entries:
        date, author = e.author["GIT_AUTHOR_DATE"], e.author["GIT_AUTHOR_NAME"]
        commits.append({"commit": e.commit, "date": date, "author": author, "subject": e.subject})
    return {"id": name, "record": found} | told | {"commits": commits}


def _of_instinct(tree: Tree, instinct: Instinct, now: dict[str, Any]) -> dict[str, Any]:
    advice = f"dispatch to {instinct.target}" if instinct.target else now.get("action")
    lines = [f'{instinct.id}: for "{now.get("trigger")}", {instinct.agent} should {advice}.']
    if instinct.is_seed:
        origin = f"A person wrote this seed, at confidence {now['confidence']}. It only advises."
        return {"lines": [*lines, origin], "events": [], "reviews": []}
    lines.append(
        f"{now['successes']} of {count(now['samples'], 'dispatch')} succeeded: confidence "
        f"{now['confidence']}, less a penalty of {now['penalty']}, is {now['effective']}."
    )
    for project, tally in now["evidence"].items():
        lines.append(f"In {project}: {tally['successes']} succeeded, {tally['failures']} failed.")
    lines += [f"Learned in {p}: {'; '.join(phrases)}." for p, phrases in instinct.learned.items()]
    for manifest in ledger.manifests(tree):
        decided = manifest["decisions"].get("instincts", {}).get(instinct.agent, {})
        lines += _turning_points(manifest["run"], decided.get(instinct.id, {}))
    cases = proposals.history(tree, "instinct", f"{instinct.agent}/{instinct.id}")
    reviews = [case.summary() for case in cases]
    edit = files.pending_edit(instinct)
    lines += [_reach(instinct), *filter(None, [edit]), *map(_review_line, reviews)]
    return {"lines": lines, "events": _events(tree, instinct), "reviews": reviews}


def _turning_points(run: int, entry: dict[str, Any]) -> list[str]:
    points = []
    if balance := entry.get("opening"):
        successes, failures = balance["successes"], balance["failures"]
        points.append(f"opened with {successes} successes and {failures} failures")
    if entry.get("reset"):
        points.append("a person had changed its target, so its counts started again")
    if entry.get("merged"):
        points.append(f"took in the record of {', '.join(entry['merged'])}")
    if entry.get("challenged"):
        points.append("a verification chose another target, which succeeded")
    return [f"Run {run}: {point}." for point in points]


def _reach(instinct: Instinct) -> str:
    basis = "never promoted"
    if by := instinct.approved.get("by"):
        basis = "as adopted" if by == ADOPTION else f"approved by {by}"
    return f"Scope: {instinct.scope}, {basis}{'; archived' if instinct.archived else ''}."


def _review_line(review: dict[str, Any]) -> str:
    steps = []
    for outcome in review["outcomes"]:
        by = f" by {outcome['by']}" if outcome.get("by") else ""
        where = f" in {outcome['pull_request']['url']}" if outcome.get("pull_request") else ""
        steps.append(f"{outcome['result']}{by}{where}")
    return f"Proposal {review['id']}: {', then '.join(steps) or 'open'}."


def _events(tree: Tree, instinct: Instinct) -> list[dict[str, Any]]:
    """Return the latest credited dispatches, from those that are still in the agent's window."""
    recent = state.load(tree).scores.dispatches.values()
    credited = [d for d in recent if (d.agent, d.credited) == (instinct.agent, instinct.id)]
    credited = credited[-_LATEST:]
    found = ledger.events_at(tree, (dispatch.place for dispatch in credited))
    return [
        {key: found[d.place].get(key) for key in ("id", "ts", "project", "contributor", "witness")}
        | {"outcome": d.outcome, "task": events.signature(found[d.place]) or "(forgotten)"}
        for d in credited
    ]
