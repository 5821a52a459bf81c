"""What an agent could be told in a project, best first."""

from __future__ import annotations

from vaultbrain.learning.rules import reach
from vaultbrain.rules import reading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Any

    from vaultbrain.records.rule import Rule
    from vaultbrain.store.reader import Reader


def rules(
    reader: Reader, known: list[Rule], project: str, stacks: Collection[str], from_file: list[Rule]
) -> list[Rule]:
    stacks = stacks or reading.stacks_seen(known, project)
    given = reading.given_rules(reader, project, stacks, known)
    if from_file:
        # The vault wins, even where its word is that the rule is archived or overridden.
        ours = [rule for rule in known if reach.applies(rule, project, stacks)]
        names = {n for r in ours for n in (r["id"], r.get("original_id"), *r.get("merged", ()))}
        texts = {rule["rule"] for rule in ours}
        given += [
            rule | {"project": project}
            for rule in from_file
            if rule["confidence"] >= reader.policy.rule_archive_below
            and rule["id"] not in names
            and not reader.records("rule", name=rule["id"])  # Another project's, or revoked here.
            and (rule["id"] or rule["rule"] not in texts)
        ]
    return reach.ranked(given)


def within(rule: Rule, path: str) -> bool:
    """Whether an agent working at `path` can come upon the rule's paths: in them, or above them."""
    from fnmatch import fnmatchcase

    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]
    for pattern in rule["paths"]:
        wanted = [part for part in pattern.replace("\\", "/").split("/") if part not in ("", ".")]
        if len(wanted) == 1 and "*" in pattern:
            return True  # Such as *.sql, which may be anywhere.
        wanted = wanted[: wanted.index("**")] if "**" in wanted else wanted
        if all(map(fnmatchcase, parts, wanted)):
            return True
    return False


def by_relevance(found: list[Rule], task: str) -> list[Rule]:
    """Those that share words with the task come first; confidence orders the rest."""
    from vaultbrain.learning.words import words

    terms = words(task) - {"use"}

    def shared(rule: Rule) -> int:
        said = " ".join(
            [rule["rule"], rule.get("trigger", ""), *rule.get("tags", ()), rule["category"]]
        )
        lower = said.casefold()
        return len(terms & words(said)) if any(term[:-1] in lower for term in terms) else 0

    return sorted(found, key=lambda rule: -min(shared(rule), 3))


def seeds(
    reader: Reader, project: str, stacks: Collection[str], task: str | None, agent: str | None
) -> list[dict[str, Any]]:
    """With a task, only the seeds whose trigger shares words with it."""
    if not (stored := reader.records("instinct", shelves=["seed"])):
        return []
    from vaultbrain.instincts.clearance import Clearance
    from vaultbrain.learning.instincts.visibility import visible
    from vaultbrain.records.instinct import Instinct

    found = []
    for seed in filter(None, map(Clearance(reader).instinct, (Instinct(*row) for row in stored))):
        confidence = seed.fields["confidence"]
        shows = visible(seed, project, stacks, confidence, reader.policy)
        fit = _fit(seed.written, task) if task else 1
        if shows and fit and agent in (None, seed.agent):
            names = ("id", "god", "trigger", "action", "ecc_agent", "confidence")
            found.append((-fit, -confidence, seed.path, {n: seed.fields.get(n) for n in names}))
    return [fields | {"path": path} for _, _, path, fields in sorted(found, key=lambda f: f[:3])]


def _fit(phrases: list[str], task: str) -> float:
    from vaultbrain.learning.words import whole_words, words

    terms = words(task)
    wanted = filter(None, map(whole_words, phrases))
    return max((len(terms & phrase) / len(phrase) for phrase in wanted), default=0)
