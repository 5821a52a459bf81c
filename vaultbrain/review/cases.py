"""Proposals together with their outcomes. File names give the state, so few files are read."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, get_args

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import layout
from vaultbrain.records.instinct import SCOPES
from vaultbrain.review import model
from vaultbrain.review.model import Outcome, Proposal, Result
from vaultbrain.store.tree import Files

RESULTS: tuple[Result, ...] = get_args(Result)


@dataclass(frozen=True)
class Case:
    proposal: Proposal
    outcomes: tuple[Outcome, ...]

    @property
    def state(self) -> str:
        return self.outcomes[-1].result if self.outcomes else "open"

    def outcome(self, result: Result) -> Outcome | None:
        return next((outcome for outcome in self.outcomes if outcome.result == result), None)

    def summary(self) -> dict[str, Any]:
        return self.proposal.to_dict() | {
            "path": self.proposal.path,
            "state": self.state,
            "outcomes": [outcome.to_dict() for outcome in self.outcomes],
        }


def read(tree: Files, proposal_id: str) -> Case:
    """Raise InvalidInput, naming the file, if a record is missing or cannot be trusted."""
    path = layout.proposal_path(proposal_id)
    try:
        if (content := tree.read(path)) is None:
            raise InvalidInput("there is no such proposal")
        proposal = model.parse_proposal(path, content)
        outcomes = []
        for result in RESULTS:
            path = layout.outcome_path(proposal_id, result)
            if (content := tree.read(path)) is not None:
                outcomes.append(model.parse_outcome(path, content))
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None
    return Case(proposal, tuple(outcomes))


def every(tree: Files) -> list[Case]:
    return _readable(tree, _proposal_ids(tree))


def open_cases(tree: Files) -> list[Case]:
    return _readable(tree, _proposal_ids(tree) - set(map(model.id_in, tree.paths(model.OUTCOMES))))


def ended(tree: Files, *results: Result) -> list[Case]:
    return _readable(tree, ids_with(tree, *results))


def ids_with(tree: Files, *results: Result) -> set[str]:
    endings = tuple(f".{result}.json" for result in results)
    return {model.id_in(path) for path in tree.paths(model.OUTCOMES) if path.endswith(endings)}


def find(tree: Files, name: str, state: str = "open") -> Case:
    """A case by its id, the start of its id, or its subject: one in `state`, else the latest."""
    name = name.strip()
    prefix = "p-" + name.lower().removeprefix("p-")
    ids = sorted(i for i in _proposal_ids(tree) if len(prefix) > 5 and i.startswith(prefix))
    if len(ids) > 1:
        raise VaultError(f"{name!r} fits {', '.join(ids)}; give more of the id")
    if ids:
        return read(tree, ids[0])
    about = [case for case in every(tree) if _answers_to(case.proposal.claim.subject, name)]
    if len(subjects := sorted({case.proposal.claim.subject for case in about})) > 1:
        raise VaultError(f"{name!r} fits {', '.join(subjects)}; name one of them")
    if not about:
        raise VaultError(f"No proposal is called {name!r}; see `vaultbrain review list --all`")
    return _choose(about, name, state)


def _answers_to(subject: str, name: str) -> bool:
    """An instinct, `agent/id`, answers to its id alone, and a rule to the digits that end it."""
    short = name.lower()
    is_digits = len(short) == 6 and not short.strip("0123456789abcdef")
    names = (subject, subject.split("/", 1)[-1])
    return name in names or short in names or (is_digits and subject.endswith(f"-{short}"))


def _choose(about: list[Case], name: str, state: str) -> Case:
    waiting = [case for case in about if case.state == "open"]
    promoted = [c for c in about if c.state == "promoted" and not c.proposal.claim.is_revocation]
    if promoted and (state == "promoted" or not waiting):
        return max(promoted, key=lambda case: precedence(case.proposal, case.outcomes[-1]))
    if len(waiting) > 1:
        # To guess would be to approve a reach that the person may not have read.
        listed = ", ".join(f"{each.proposal.id} ({each.proposal.claim.reach})" for each in waiting)
        raise VaultError(f"{name!r} has several open proposals: {listed}; name one of them")
    return (waiting or [c for c in about if not c.proposal.claim.is_revocation] or about)[-1]


def precedence(proposal: Proposal, promoted: Outcome) -> tuple[datetime, int, int]:
    """Orders promotions as they took effect. Within one instant, the wider came later."""
    reach = proposal.claim.reach
    return promoted.at, SCOPES.index(reach) if reach in SCOPES else 0, proposal.claim.weight


def _proposal_ids(tree: Files) -> set[str]:
    return {model.id_in(path) for path in tree.paths(model.PROPOSALS) if path.endswith(".json")}


def _readable(tree: Files, ids: Iterable[str]) -> list[Case]:
    """Oldest first. A broken record blocks nothing else; `validate` and `audit` report it."""
    found = []
    for proposal_id in ids:
        try:
            found.append(read(tree, proposal_id))
        except InvalidInput:
            continue
    return sorted(found, key=lambda case: (case.proposal.created, case.proposal.id))
