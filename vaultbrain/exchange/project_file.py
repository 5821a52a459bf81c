"""Bring `.agents/instincts.yaml` up to date, and keep what people wrote in it.

An exported entry has a checksum of its words. When the entry and its rule differ, that shows which
of them changed.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from vaultbrain.errors import InvalidInput
from vaultbrain.records import foreign, yaml_text
from vaultbrain.records.foreign import CHECKSUM, SYNTAX_CHECK, Entry, Record, checksum, to_record
from vaultbrain.records.rule import PROVENANCE, PUBLIC_FIELDS, WORDS, Rule, is_rule_id

_BANNER = "# Written by `vaultbrain export`. Edit freely; `vaultbrain import` takes edits back.\n"
# An export sets these even in an entry whose words a person has edited.
_FIGURES = ("id", "confidence", "created", "last_reinforced", "reinforcement_count", "promoted")
_WHEN_SET = ("trigger", "paths", "stacks", "check", *PROVENANCE)
_ASSUMED = ("scope", "category", "stacks")


def exported_fields(rule: Rule) -> dict[str, Any]:
    fields = {name: rule.get(name) for name in PUBLIC_FIELDS}
    fields |= {name: rule.get(name) for name in _WHEN_SET if rule.get(name) not in foreign.EMPTY}
    fields |= {"guard": True} if rule.get("guard") and rule.get("check") else {}
    fields |= {key: value for key, value in rule.get("extra", {}).items() if key not in fields}
    return fields | ({"body": rule["body"]} if rule.get("body") else {})


def rule_checksum(rule: Rule) -> str:
    """The checksum of a rule's words, as they are read back from an export."""
    return checksum(to_record(Entry(exported_fields(rule))))


def is_outdated(record: Record, rule: Rule) -> bool:
    """Whether the entry is as an export left it, and the rule has other words by now."""
    return record.get(CHECKSUM) == checksum(record) != rule_checksum(rule)


class Edited(NamedTuple):
    text: str
    warnings: tuple[str, ...]  # One for each edit that was left.


def with_rules(
    text: str,
    rules: Sequence[Rule],
    gone: Sequence[Rule],
    force: bool,
    elsewhere: Collection[str] = (),
) -> Edited:
    """Add and update `rules`, and drop the entries of those that are `gone` from the vault.

    An entry that the vault does not know stays. So do edited words, unless `force` is set.
    `elsewhere` holds the ids of the rules that do not reach this project.
    """
    data = _load(text) or {}
    if not _is_project_file(data):
        raise InvalidInput("not a project file; it needs `version: 1` and a list of `instincts:`")
    items, waiting, warnings = data.get("instincts") or [], list(rules), []
    wanted: list[Any] = []
    for item in items:
        record = _record(item)
        if rule := _match(record, waiting):
            waiting.remove(rule)
            overwrite = force or is_outdated(record, rule)
            edited = not overwrite and _differs(record, rule)
            updated = _updated(item, rule, overwrite, edited)
            wanted.append(updated if edited else _completed(updated, rule))
            if edited:
                warnings.append(
                    f"{rule['id']} is worded differently here and was left so; `vaultbrain import` "
                    "takes the edit into the vault, `export --force` overwrites it"
                )
        else:
            # Another project's rule came here by its promotion, unless a person copied it in.
            revoked = record.get("id") in elsewhere and item.get("promoted") is True
            goes = revoked or _is_gone(record, gone, force)
            wanted.append(None if goes and not _syntax_check(item) else item)
    added = [_completed(exported_fields(rule), rule) for rule in waiting]
    if "version" not in data:
        text = yaml_text.with_keys(text or _BANNER, yaml_text.load_yaml(text) or {}, {"version": 1})
    if added or wanted != data.get("instincts"):
        text = yaml_text.with_items(text, "instincts", wanted, added, _load)
    return Edited(text, tuple(warnings))


def _is_project_file(data: Any) -> bool:
    """A file with only `version` counts. Any other mapping is another tool's configuration."""
    if not isinstance(data, dict):
        return False
    if "instincts" not in data:
        return data.keys() <= {"version"}
    return isinstance(data["instincts"] or [], list)


def _record(item: Any) -> dict[str, Any]:
    try:
        return to_record(Entry(item))
    except InvalidInput:
        return {"id": item.get("id")} if isinstance(item, dict) else {}


def _match(record: Record, rules: Sequence[Rule]) -> Rule | None:
    """The rule that an entry stands for: by its id, or else by its sentence and trigger."""
    if name := record.get("id"):
        named = [rule for rule in rules if name in (rule["id"], rule.get("original_id"))]
        # A team's rule is given without its `original_id`.
        if named or is_rule_id(name) or "check" not in record:
            return min(named, key=lambda rule: _differs(record, rule), default=None)
    said = (record.get("rule"), record.get("trigger"))
    return next((rule for rule in rules if said == (rule["rule"], rule.get("trigger"))), None)


def _is_gone(record: Record, gone: Sequence[Rule], force: bool) -> bool:
    if not (rule := _match(record, gone)):
        return False
    unedited = is_outdated(record, rule) or not _differs(record, rule)
    return bool(force or rule.get("removed") or unedited)


def _differs(record: Record, rule: Rule) -> bool:
    exported = _record(exported_fields(rule))
    # Only an export has written all the words, so only there does a missing one mean an edit.
    names = {*record, "check", "guard"} if record.get(CHECKSUM) == checksum(exported) else record
    return any((record.get(n) or None) != exported.get(n) for n in WORDS if n in names)


def _updated(item: Any, rule: Rule, overwrite: bool, edited: bool) -> dict[str, Any]:
    fields = exported_fields(rule)
    if not isinstance(item, dict):
        return fields
    written = foreign.with_folded_keys(item)
    if written.get("check") and written.get("id"):
        fields["id"] = written["id"]  # Waivers in the code name it.
        fields.pop("original_id", None)
    if syntax := _syntax_check(item):
        fields["check"] = fields.get("check", {}) | syntax
        fields |= {"guard": written["guard"]} if "guard" in written else {}
    if overwrite:
        return {key: value for key, value in item.items() if key not in WORDS} | fields
    to_set = [*_FIGURES, "original_id", "original_confidence"]
    if not edited and "check" in fields:
        to_set += [name for name in ("paths", "check", "guard") if name not in written]
    spelled = {key.casefold(): key for key in item}
    return item | {spelled.get(key, key): fields[key] for key in to_set if key in fields}


def _syntax_check(item: Any) -> dict[str, Any]:
    """The part of an entry's check that the vault never had, and so cannot replace or take away."""
    check = foreign.with_folded_keys(foreign.with_folded_keys(item).get("check"))
    return {SYNTAX_CHECK: check[SYNTAX_CHECK]} if SYNTAX_CHECK in check else {}


def _completed(item: dict[str, Any], rule: Rule) -> dict[str, Any]:
    """Fill in what an import would assume; an entry with all the rule's words gets a checksum."""
    record = _record(item)
    assumed = {name: rule.get(name) for name in _ASSUMED if name not in record}
    item = item | {name: value for name, value in assumed.items() if value}
    words = checksum(_record(item))
    return item | {CHECKSUM: words} if words == rule_checksum(rule) else item


def _load(text: str) -> Any:
    return foreign.load_with_node(text)[0]
