"""A candidate: an untrusted claim, bound to one exact evidence subject."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from vaultbrain.errors import InvalidInput
from vaultbrain.experience import adapters, kinds
from vaultbrain.experience.adapters import Evidence
from vaultbrain.experience.index import Archive
from vaultbrain.experience.record import Record, build
from vaultbrain.experience.scope import Scope, name, sentence
from vaultbrain.records.events import FAILURE, SUCCESS

MOST_CITED = 16


@dataclass(frozen=True)
class Lesson:
    """What a person claims. With no `outcome`, they claim whatever the evidence shows."""

    scope: Scope
    text: Mapping[str, str]
    outcome: str | None
    supersedes: Sequence[str]

    @classmethod
    def given(
        cls,
        scope: Scope,
        strategy: str,
        problem: str | None = None,
        outcome: str | None = None,
        supersedes: Iterable[str] = (),
    ) -> "Lesson":
        text = {"strategy": sentence("the strategy", strategy)}
        if problem:
            text["problem"] = sentence("the problem", problem)
        if outcome not in (None, SUCCESS, FAILURE):
            raise InvalidInput("the claimed outcome must be success or failure")
        return cls(scope, text, outcome, _distinct("superseded assertion", supersedes))


def draft_candidate(
    archive: Archive,
    lesson: Lesson,
    cited: Iterable[str],
    provenance: Mapping[str, str],
    subject: str | None = None,
) -> Record:
    """Bind to `subject`, else to that of the first receipt cited."""
    references = [_reference(each) for each in _distinct("evidence", cited)]
    if not references:
        raise InvalidInput("a candidate needs evidence; cite a receipt's id with --evidence")
    first = _first_readable(archive, references)
    fields = {
        **provenance,
        "trust": "untrusted",
        "scope": dict(lesson.scope),
        "claimed_outcome": lesson.outcome
        or (FAILURE if first and first.outcome == FAILURE else SUCCESS),
        "subject": subject or (first.subject if first else None),
        "evidence": [
            {"id": i, "kind": kind}
            for i, kind in sorted({(r["id"], r["kind"]) for r in references})
        ],
        "supersedes": sorted(lesson.supersedes),
        "text": dict(lesson.text),
    }
    return build(kinds.CANDIDATE, fields)


def cited_project(archive: Archive, cited: Iterable[str]) -> str | None:
    first = _first_readable(archive, map(_reference, cited))
    return first.receipt["project"] if first else None


def _distinct(what: str, ids: Iterable[str]) -> list[str]:
    found = list(dict.fromkeys(name(f"the {what} id", each) for each in ids))
    if len(found) > MOST_CITED:
        raise InvalidInput(f"too many {what} ids: the limit is {MOST_CITED}")
    return found


def _reference(cited: str) -> dict[str, str]:
    """Read `ID` or `KIND:ID`. Any kind may be cited; assessment decides what counts."""
    label, _, named = cited.partition(":")
    if label and named:
        return {"id": named, "kind": label}
    kind = kinds.kind_of_id(cited)
    return {"id": cited, "kind": kind.name if kind else "unknown"}


def _first_readable(archive: Archive, references: Iterable[Mapping[str, str]]) -> Evidence | None:
    for reference in references:
        with suppress(InvalidInput):
            return adapters.resolve(archive, reference)
    return None
