"""The review records, and how they are looked up.

A *claim* is what is asked for, such as "give this rule to every project". A *proposal* freezes a
claim with an expiry, and its id is their hash. An *outcome* says what became of it, and a *case* is
a proposal with its outcomes.
"""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple, get_args

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import clock, layout, schema
from vaultbrain.records.digest import as_digests, digest, has_forgotten
from vaultbrain.records.instinct import SCOPES
from vaultbrain.records.text import load_json
from vaultbrain.store.commits import Draft, Files

PROPOSALS = f"{layout.REVIEWS}/proposals"
APPROVALS = f"{layout.REVIEWS}/approvals"
OUTCOMES = f"{layout.REVIEWS}/outcomes"
BRANCHES = "vaultbrain/review/"
MUCH_NEW_EVIDENCE = 2  # times what a reviewer last saw
REVOCATION = "revocation"  # The kind of a claim that asks to take promotions back.
PROPOSAL_ID = re.compile("p-[0-9a-f]{24}")
Result = Literal["declined", "expired", "withdrawn", "promoted", "refused", "revoked"]
RESULTS: tuple[Result, ...] = get_args(Result)


@dataclass(frozen=True)
class Claim:
    """What is asked for. Free text belongs in `text` and `samples` only, where it can be blanked.

    `subject` is the record's id, `reach` how widely it is to apply, and `weight` the amount of
    evidence. `text` is what agents would be told; `samples` are only shown to the reviewer.
    With a `sheet` it is asked for as one line there, and otherwise in a pull request of its own.
    """

    kind: str
    subject: str
    reach: str
    scope: Mapping[str, Any]
    effect: str
    text: Mapping[str, Any]
    evidence: Mapping[str, Any]
    weight: int = 1
    samples: Mapping[str, Any] = field(default_factory=dict)
    requested: bool = False
    sheet: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_revocation(self) -> bool:
        return self.kind == REVOCATION

    @property
    def is_forgotten(self) -> bool:
        return has_forgotten([self.text, self.samples])

    @property
    def changes(self) -> bool:
        """Whether it would alter or end something that is approved."""
        return bool(self.evidence.get("changes"))

    @property
    def rival(self) -> str | None:
        """Of a revocation: the record that is proposed in this one's place."""
        return self.evidence.get("rival")

    def same_advice(self, other: "Claim") -> bool:
        return (self.kind, self.subject, self.reach) == (other.kind, other.subject, other.reach)


@dataclass(frozen=True)
class Proposal:
    claim: Claim
    created: datetime
    expires: datetime
    batch: str = ""

    @cached_property
    def id(self) -> str:
        hashed = {"text": as_digests(self.claim.text), "samples": as_digests(self.claim.samples)}
        return "p-" + digest(self._frozen() | hashed)[:24]

    @property
    def path(self) -> str:
        return layout.proposal_path(self.id)

    @property
    def approval_path(self) -> str:
        return approval_path(self.id)

    def why_expired(self, now: datetime) -> str | None:
        return f"the proposal expired on {self.expires:%Y-%m-%d}" if now > self.expires else None

    def to_dict(self) -> dict[str, Any]:
        return {"id": self.id, **self._frozen()}

    def _frozen(self) -> dict[str, Any]:
        times = {"created": clock.stamp(self.created), "expires": clock.stamp(self.expires)}
        # Fields that are newer than format 1 are left out when empty, so its ids stay the same.
        fields = asdict(self.claim) | times | {"batch": self.batch}
        return {k: v for k, v in fields.items() if v or k not in ("sheet", "batch")}


@dataclass(frozen=True)
class Outcome:
    proposal: str  # Its id, or for a stray approval a name made from its path.
    result: Result
    at: datetime
    reason: str = ""
    by: str | None = None
    pull_request: Mapping[str, Any] | None = None
    signature: str | None = None
    read_from: Mapping[str, Any] | None = None
    """The file and commit that held the approved words, if that was not the approval's own."""

    @property
    def path(self) -> str:
        return layout.outcome_path(self.proposal, self.result)

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self) | {"at": clock.stamp(self.at)}
        return {name: value for name, value in fields.items() if value or name != "read_from"}


class Case(NamedTuple):
    proposal: Proposal
    outcomes: tuple[Outcome, ...]

    @property
    def claim(self) -> Claim:
        return self.proposal.claim

    @property
    def state(self) -> str:
        return self.outcomes[-1].result if self.outcomes else "open"

    def outcome(self, result: Result) -> Outcome | None:
        return next((outcome for outcome in self.outcomes if outcome.result == result), None)

    def require_open(self) -> None:
        if self.outcomes:
            reason = self.outcomes[-1].reason and f": {self.outcomes[-1].reason}"
            raise InvalidInput(f"{self.proposal.id} is already {self.state}{reason}")

    def summary(self) -> dict[str, Any]:
        outcomes = [outcome.to_dict() for outcome in self.outcomes]
        ending = {"path": self.proposal.path, "state": self.state, "outcomes": outcomes}
        return self.proposal.to_dict() | ending


def approval_path(proposal_id: str) -> str:
    return f"{APPROVALS}/{proposal_id[2:4]}/{proposal_id}.yaml"


def id_in(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def is_placeholder(path: str) -> bool:
    """Whether a file only explains its folder or keeps it in Git."""
    return path.rpartition("/")[2].lower() in (".gitkeep", "readme.md", ".ds_store")


def encode(record: Proposal | Outcome) -> bytes:
    return (json.dumps(record.to_dict(), indent=2, ensure_ascii=False) + "\n").encode()


def write(draft: Draft, record: Proposal | Outcome) -> None:
    draft.write(record.path, encode(record))


@lru_cache(maxsize=4096)
def parse_proposal(path: str, content: bytes) -> Proposal:
    data = _load("proposal", content)
    named, batch = data.pop("id"), data.pop("batch", "")
    created, expires = clock.parse(data.pop("created")), clock.parse(data.pop("expires"))
    proposal = Proposal(Claim(**data), created, expires, batch)
    if (named, path) != (proposal.id, proposal.path):
        raise InvalidInput("its content does not match its id, so it was edited or moved")
    return proposal


@lru_cache(maxsize=4096)
def parse_outcome(path: str, content: bytes) -> Outcome:
    data = _load("review-outcome", content)
    outcome = Outcome(at=clock.parse(data.pop("at")), **data)
    if outcome.path != path:
        raise InvalidInput(f"by its content it belongs at {outcome.path}")
    return outcome


def _load(kind: str, content: bytes) -> Any:
    if found := schema.problems(kind, data := load_json(content)):
        raise InvalidInput(found[0].message)
    return data


def read_case(tree: Files, proposal_id: str) -> Case:
    """Raise InvalidInput, naming the file, if a record is missing or cannot be trusted."""
    path = layout.proposal_path(proposal_id)
    try:
        if (content := tree.read(path)) is None:
            raise InvalidInput("there is no such proposal")
        proposal, outcomes = parse_proposal(path, content), []
        for path in (layout.outcome_path(proposal_id, result) for result in RESULTS):
            if (content := tree.read(path)) is not None:
                outcomes.append(parse_outcome(path, content))
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None
    return Case(proposal, tuple(outcomes))


def all_cases(tree: Files) -> list[Case]:
    return _readable(tree, _proposal_ids(tree))


def open_cases(tree: Files) -> list[Case]:
    return _readable(tree, _proposal_ids(tree) - set(map(id_in, tree.paths(OUTCOMES))))


def waiting(tree: Files) -> list[Proposal]:
    return [case.proposal for case in open_cases(tree)]


def ended_cases(tree: Files, *results: Result) -> list[Case]:
    return _readable(tree, ids_with(tree, *results))


def history(tree: Files, kind: str, subject: str) -> list[Case]:
    return [c for c in all_cases(tree) if (c.claim.kind, c.claim.subject) == (kind, subject)]


def ids_with(tree: Files, *results: Result) -> set[str]:
    endings = tuple(f".{result}.json" for result in results)
    return {id_in(path) for path in tree.paths(OUTCOMES) if path.endswith(endings)}


def find_case(tree: Files, name: str, state: str = "open") -> Case:
    """A case by its id, the start of its id, or its subject: one in `state`, else the latest."""
    name = name.strip()
    prefix = "p-" + name.lower().removeprefix("p-")
    if ids := {each for each in _proposal_ids(tree) if len(prefix) > 5 and each.startswith(prefix)}:
        return read_case(tree, _only_one(name, ids))
    if not (about := [case for case in all_cases(tree) if _is_named(case.claim.subject, name)]):
        raise VaultError(f"No proposal is called {name!r}; see `vaultbrain review list --all`")
    _only_one(name, {case.claim.subject for case in about})
    undecided = [case for case in about if case.state == "open"]
    grants = [case for case in about if not case.claim.is_revocation]
    promoted = [case for case in grants if case.state == "promoted"]
    if promoted and (state == "promoted" or not undecided):
        return max(promoted, key=lambda case: precedence(case.proposal, case.outcomes[-1]))
    if undecided:  # To guess would be to approve a reach that the person may not have read.
        _only_one(name, {f"{case.proposal.id} ({case.claim.reach})" for case in undecided})
    return (undecided or grants or about)[-1]


def precedence(proposal: Proposal, promoted: Outcome) -> tuple[datetime, int, int]:
    """Orders promotions as they took effect. Within one instant, the wider came later."""
    reach = proposal.claim.reach
    return promoted.at, SCOPES.index(reach) if reach in SCOPES else 0, proposal.claim.weight


def _only_one(name: str, fitting: set[str]) -> str:
    if len(fitting) > 1:
        raise VaultError(f"{name!r} fits {', '.join(sorted(fitting))}; name one of them")
    return fitting.pop()


def _is_named(subject: str, name: str) -> bool:
    """A subject is named whole, by what follows its slash, or by the six digits that end it."""
    if re.fullmatch("[0-9a-f]{6}", name.lower()) and subject.endswith(f"-{name.lower()}"):
        return True
    return bool({name, name.lower()} & {subject, subject.split("/", 1)[-1]})


def _proposal_ids(tree: Files) -> set[str]:
    return {id_in(path) for path in tree.paths(PROPOSALS) if path.endswith(".json")}


def _readable(tree: Files, ids: Iterable[str]) -> list[Case]:
    """Oldest first. A broken record blocks nothing else; `validate` and `audit` report it."""
    found = []
    for proposal_id in ids:
        with suppress(InvalidInput):
            found.append(read_case(tree, proposal_id))
    return sorted(found, key=lambda case: (case.proposal.created, case.proposal.id))
