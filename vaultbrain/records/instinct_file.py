"""Reading an instinct's file, in any of the ways that people spell one."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from vaultbrain.errors import InvalidInput, Problem
from vaultbrain.records import clock, layout, schema, spelling
from vaultbrain.records.digest import slug
from vaultbrain.records.document import Document
from vaultbrain.records.instinct import NUMBERS, Instinct
from vaultbrain.records.spelling import normalise_project

_TIMES = ("last_used", "last_failure", "created", "restored", "counted_until")
_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("id", "god", "trigger", "action", "ecc_agent", "counted_for"), spelling.text),
    **dict.fromkeys(("skill", "mcp"), spelling.text),
    **dict.fromkeys(("aliases", "projects", "stacks", "supersedes"), spelling.texts),
    **dict.fromkeys(("confidence", "penalty", "samples", "successes", "failures"), spelling.number),
    **dict.fromkeys(("scope", "source"), spelling.keyword),
    "immutable": spelling.flag,
}


def read(path: str, data: bytes) -> Instinct:
    """Return the instinct, or raise the first thing that is wrong with it."""
    instinct, problems = examine(path, Document.parse(data))
    if problems:
        raise InvalidInput(problems[0].message, problems[0].line)
    return instinct


def examine(path: str, document: Document) -> tuple[Instinct, list[Problem]]:
    fields = fields_of(path, document)
    faults = [*schema.problems("instinct", fields)]
    for key in _TIMES:
        if fields.get(key):
            try:
                clock.parse(fields[key], key)
            except InvalidInput as error:
                faults.append(schema.Violation(key, str(error)))
    problems = [Problem(path, document.line_of(key), message) for key, message in faults]
    return Instinct(path, fields), problems


def fields_of(path: str, document: Document) -> dict[str, Any]:
    """Return the frontmatter in one spelling, with what is missing filled in."""
    given = spelling.folded_keys(document.fields)
    if "demigod" in given:
        given.setdefault("ecc_agent", given.pop("demigod"))
    if isinstance(given.get("trigger"), list) and given["trigger"]:
        given["trigger"], *others = given["trigger"]
        if isinstance(aliases := spelling.texts(given.get("aliases", [])), list):
            given["aliases"] = others + aliases
    given |= {key: read(given[key]) for key, read in _READERS.items() if key in given}
    folder, tier = path.split("/")[2:4]
    defaults = {"id": layout.stem(path), "god": folder, "aliases": [], "scope": "project"}
    fields: dict[str, Any] = defaults | {"projects": [], "stacks": []} | NUMBERS | given
    if tier == layout.SEED or (tier != layout.EMPIRICAL and given.get("source") == "seed"):
        fields["source"] = "seed"
        # A seed that names no project or stack was written for all of them.
        if not given.keys() & {"scope", "projects"}:
            fields["scope"] = "stack" if fields["stacks"] else "global"
    else:
        fields["source"] = "empirical"
    for key, respell in (("projects", normalise_project), ("stacks", str.lower)):
        if isinstance(fields[key], list):
            fields[key] = [respell(name) if isinstance(name, str) else name for name in fields[key]]
    for key in _TIMES:
        if fields.get(key):
            with suppress(InvalidInput):  # `examine` reports it.
                fields[key] = clock.stamp(clock.parse(fields[key]))
    return fields


def path_for(agent: str, name: str, tier: str = layout.EMPIRICAL) -> str:
    return f"{layout.INSTINCTS}/{slug(agent)}/{tier}/{slug(name)}.md"
