"""Find the instincts in another tool's YAML or JSON, and read each as the fields of a rule."""

import math
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from vaultbrain.errors import InvalidInput
from vaultbrain.records import advice, limits, spelling
from vaultbrain.records.digest import canonical, digest, mapped
from vaultbrain.records.rule import CATEGORIES, CHECK_KEYS, LONGEST_SENTENCE, WORDS, checked
from vaultbrain.records.text import cut, one_line, with_line_feeds
from vaultbrain.records.yaml_text import compose, load_yaml

Record = dict[str, Any]

PROJECT_FILE = ".agents/instincts.yaml"
CHECKSUM = "vaultbrain_checksum"
EMPTY: tuple[object, ...] = (None, "", [], {})  # Unlike these, 0 and false say something.
SYNTAX_CHECK = "never_match"  # A vault does not hold it: it stays in the project's file.

_BAN_KEY = re.compile(
    r"(?:forbidden|prohibited|disallowed|banned)(?:_\w+)?|prohibitions|never(?:_do)?|avoid"
    r"|do_?nots?|don'?ts?|must_not|anti_?patterns?|禁止(?:事项|事項)?"
)
_SAYS_NO = re.compile(r"(?i)\W*(?:never|no|not|don['’]?t|do not|avoid)\b|[❌🚫⛔]|不|禁止")
ADVICE_KEYS = (
    *("rule", "action", "actions", "behavior", "behaviour", "guidance", "advice"),
    *("instruction", "instructions", "response", "solution", "lesson", "then", "do"),
)
_TRIGGER_KEYS = ("trigger", "triggers", "when", "condition")
_BAN_CONFIDENCE = 0.9  # Of a prohibition that stands beside the list, with no rating.
_LIST_KEY = re.compile(r"(?:\w+_)?instincts")
_HASH_WORD = re.compile(r"[ \t]+#[^\s#][^\r\n]*")
_DESCRIPTION_KEYS = ("instinct", "statement", "text", "description", "summary", "pattern", "title")
_RETIRED = {"archived", "deprecated", "disabled", "inactive", "rejected", "retired", "deleted"}
_RATINGS = {
    **dict.fromkeys(("very high", "certain", "near certain"), 0.9),
    **dict.fromkeys(("high", "strong", "高"), 0.7),
    **dict.fromkeys(("medium", "moderate", "med", "中"), 0.5),
    **dict.fromkeys(("low", "very low", "weak", "tentative", "低"), 0.3),
}
_SCOPES = {
    **dict.fromkeys(("project", "local", "repo", "repository"), "project"),
    **dict.fromkeys(("domain", "stack"), "domain"),
    **dict.fromkeys(("universal", "global"), "universal"),
}
_DOMAINS = {
    **{category: category for category in CATEGORIES},
    **dict.fromkeys(("code_style", "coding_style", "naming", "formatting"), "style"),
    **dict.fromkeys(("test", "tests", "tdd", "e2e"), "testing"),
    **dict.fromkeys(("tools", "build", "ci", "ci_cd", "devops", "dependencies"), "tooling"),
    **dict.fromkeys(("git", "workflow", "conventions", "documentation", "release"), "convention"),
}


class NotInUse(InvalidInput):
    """An entry that its own file has switched off. Leaving it out is no fault."""


class Entry(NamedTuple):
    """One instinct as it was written. `key` is its name, where the file maps names to entries."""

    fields: Any
    line: int | None = None
    body: str = ""
    key: str | None = None
    node: yaml.Node | None = None


def folded(key: str) -> str:
    """Return one spelling for `lastReinforced`, `Last reinforced` and `last-reinforced`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", key.strip()).lower()


def load_with_node(text: str, first_line: int = 1) -> tuple[Any, yaml.Node | None]:
    data, node = load_yaml(text, first_line), compose(text)
    _keep_hash_words(data, node, text)
    return data, node


def entries_in(data: Any, node: yaml.Node | None = None, first_line: int = 1) -> list[Entry]:
    """What lies under `instincts`; with no such key, whatever has an instinct's fields."""
    found = _search(Entry(data, node=node), listed=False)
    for name, value, where in children(data, node) if holds_list(data) else ():
        for ban in _prohibitions_in(folded(name), value):
            found.append(Entry({"rule": ban, "confidence": _BAN_CONFIDENCE}, node=where))
    return [e._replace(line=line_of(e.node) + first_line - 1) if e.node else e for e in found]


def unread_lists(data: Any) -> list[str]:
    """The keys beside `instincts` whose lists may hold advice, and are not read."""
    return [
        key
        for key, value in (data.items() if holds_list(data) else ())
        if isinstance(value, list)
        and any(isinstance(item, str) and " " in item for item in value)
        and not (_LIST_KEY.fullmatch(folded(key)) or _prohibitions_in(folded(key), value))
    ]


def holds_list(data: Any) -> bool:
    return isinstance(data, dict) and any(
        _LIST_KEY.fullmatch(folded(key)) and isinstance(value, list | dict)
        for key, value in data.items()
    )


def children(data: Any, node: yaml.Node | None) -> Iterator[tuple[Any, Any, yaml.Node | None]]:
    """Yield each key or index of a collection, with its value and the value's node."""
    if isinstance(data, dict):
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        nodes = {key.value: value for key, value in pairs}
        yield from ((key, value, nodes.get(key)) for key, value in data.items())
    elif isinstance(data, list):
        items = node.value if isinstance(node, yaml.SequenceNode) else [None] * len(data)
        yield from zip(range(len(data)), data, items, strict=True)


def line_of(node: yaml.Node | None, *path: str | int) -> int:
    """The line of what these keys and indexes lead to, or as far as they lead."""
    line = node.start_mark.line if node else 0
    for step in path:
        places = []  # Each as the node at which it starts, and its value.
        if isinstance(node, yaml.MappingNode):
            places = [pair for pair in node.value if folded(pair[0].value) == folded(str(step))]
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            places = [(item, item) for item in node.value[step:]]
        if not places:
            break
        start, node = places[0]
        line = start.start_mark.line
    return int(line) + 1


def _search(within: Entry, listed: bool) -> list[Entry]:
    """The entries at any depth. Under `instincts` (`listed`), fewer keys make one."""
    data, found = within.fields, []
    has_list, is_list = holds_list(data), isinstance(data, list)
    if not has_list and _is_entry(data, listed):
        return [within]
    # Among instincts, an item that is not one is passed on too, so that its fault is reported.
    all_count = is_list and (listed or any(_is_entry(item, listed) for item in data))
    for name, value, node in children(data, within.node):
        if not has_list or _LIST_KEY.fullmatch(folded(name)):
            child = Entry(value, key=None if is_list or has_list else name, node=node)
            found += _search(child, listed or has_list) or ([child] if all_count else [])
    return found


def _is_entry(data: Any, listed: bool) -> bool:
    if not isinstance(data, dict):
        return False
    keys = {folded(key) for key, value in data.items() if not _holds_entries(value)}
    advises, triggered = bool(keys & {*ADVICE_KEYS}), bool(keys & {*_TRIGGER_KEYS})
    if listed:
        return advises or triggered or bool(keys & {"id", "confidence"})
    # Logs and workflows have an `action` too, and CI files a `trigger`.
    rated = "confidence" in keys
    return (
        isinstance(data.get("rule"), str)
        or (advises and (triggered or rated or {"id", "domain"} <= keys))
        or ("trigger" in keys and (rated or "id" in keys))
    )


def _holds_entries(value: Any) -> bool:
    """Tell a group or an entry that happens to be called `actions` from a field of that name."""
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, dict) and item.keys() & {"trigger", "rule"} for item in items)


def _keep_hash_words(data: Any, node: yaml.Node | None, text: str) -> None:
    """YAML would cut `rule: link issues as #12` short. A comment is `#` and then a space."""
    for key, value, child in children(data, node):
        if not isinstance(child, yaml.ScalarNode):
            _keep_hash_words(value, child, text)
        elif isinstance(key, str) and isinstance(value, str) and not child.style:
            rest = _HASH_WORD.match(text, child.end_mark.index)
            if rest and folded(key) in ADVICE_KEYS + _TRIGGER_KEYS:
                data[key] = value + rest.group().rstrip()


class _Fields:
    """An entry's fields, taken one by one. What nobody takes is kept as `extra`."""

    def __init__(self, entry: Entry) -> None:
        fields = {"rule": entry.fields} if isinstance(entry.fields, str) else entry.fields
        if not isinstance(fields, dict):
            raise InvalidInput("not an instinct; write it as `- rule: ...`")
        self.left = {key: mapped(value, _number_or_text) for key, value in fields.items()}
        self._spelled = {folded(key): key for key in reversed(fields)}

    def peek(self, name: str) -> Any:
        return self.left.get(self._spelled.get(name, name))

    def take(self, *names: str) -> Any:
        """The first of these that is not empty. An empty one under the first name is dropped."""
        for name in names:
            if _line(self.peek(name)):
                return self.left.pop(self._spelled[name])
            if name == names[0]:
                self.left.pop(self._spelled.get(name, name), None)
        return None


def to_record(entry: Entry) -> Record:
    """Read one entry, and keep what has no field of its own. Only given fields are returned."""
    size = len((canonical(entry.fields) + entry.body).encode("utf-8", "replace"))
    limits.check_size(size, limits.RECORD_BYTES, "a record")
    fields = _Fields(entry)
    if (status := as_text(fields.peek("status")).lower()) in _RETIRED:
        raise NotInUse(f"its status is {status}")
    if any(spelling.flag(fields.peek(name)) is False for name in ("enabled", "active")):
        raise NotInUse("it is switched off")
    record = _words(fields, entry.body) | _confidences(fields)
    record |= {"scope": _scope(fields), "category": _category(fields)}
    for name in ("id", "original_id", "origin", "source", "created", "last_reinforced", CHECKSUM):
        record[name] = _line(fields.take(name))
    record["id"] = record["id"] or entry.key
    for name in ("tags", "stacks", "paths"):
        record[name] = as_names(fields.take(name))
    record["reinforcement_count"] = spelling.number(fields.take("reinforcement_count"))
    fields.take("promoted")  # Only an approval promotes.
    record |= _check(fields)
    record["extra"] = {
        f"original_{key}" if folded(key) in record else key: value
        for key, value in fields.left.items()
    }
    return {name: value for name, value in record.items() if value not in EMPTY}


def checksum(record: Record) -> str:
    """A digest of an entry's words. The `w` keeps YAML from reading it as a number."""
    words = {name: record.get(name) for name in WORDS if name not in ("check", "guard")}
    words |= {name: record[name] for name in ("check", "guard") if record.get(name)}
    return "w" + digest(words)[:8]


def with_folded_keys(value: Any) -> dict[str, Any]:
    return {folded(key): child for key, child in value.items()} if isinstance(value, dict) else {}


def unmet(entry: Entry, record: Record) -> list[str]:
    """What an entry asks for that its rule will not do."""
    fields, found = _Fields(entry), []
    keys = with_folded_keys(fields.peek("check")).keys()
    if SYNTAX_CHECK in keys:
        found.append(f"its {SYNTAX_CHECK} is not copied, and holds where the project's file has it")
    if "check" in record and (unknown := sorted(keys - {*CHECK_KEYS, SYNTAX_CHECK})):
        found.append(f"a check has no key {unknown[0]!r}, so that part is left out")
    if lost := [ban for ban in _bans(fields, entry.body) if ban not in record["rule"]]:
        found.append(f"agents are not told {len(lost)} forbidden things here; list fewer an entry")
    return found


def rating(value: object) -> float:
    if isinstance(value, float) and 0 <= value <= 1:
        return round(float(value), 6)
    typed = " ".join(str(value).lower().replace("_", " ").split())
    if word := _RATINGS.get(typed.replace("-", " ")):
        return word
    number = spelling.number(typed.replace(",", ".").replace(" %", "%"))
    # 70 is a percentage. 7 may be one too, or seven out of ten, so it is refused.
    if isinstance(number, int) and 10 < number <= 100 and "%" not in typed:
        return number / 100
    if isinstance(number, int | float) and 0 <= number <= 1:
        return round(float(number), 6)
    raise InvalidInput(
        f"confidence is {typed[:40]!r}; write a number from 0 to 1, a percentage, "
        "or high, medium or low"
    )


def as_text(value: Any) -> str:
    """Write any value as text. An unquoted `- use this: not that` comes back as it was typed."""
    if isinstance(value, dict):
        return "\n".join(f"{key}: {as_text(child)}" for key, child in value.items())
    if isinstance(value, list):
        return "\n".join(f"- {as_text(item)}" for item in value)
    return "" if value is None else str(value)


def trimmed(body: str) -> str:
    """Drop the blank lines around a body, and keep the indentation of its first line."""
    return re.sub(r"\A\s*\n", "", with_line_feeds(body).rstrip())


def _number_or_text(value: Any) -> Any:
    """3.10 may be a version, so a spelling that the number would lose stays text."""
    if not isinstance(value, float):
        return value
    is_exact = str(value) == repr(value) or "e" in repr(value)
    return float(value) if math.isfinite(value) and is_exact else str(value)


def _check(fields: _Fields) -> Record:
    given, guard = with_folded_keys(fields.peek("check")), spelling.flag(fields.take("guard"))
    check = checked(given)
    if check or SYNTAX_CHECK in given:
        # Kept out of `extra`: the quote and the examples stay in the project's own file.
        for name in ("check", "quote", "examples"):
            fields.take(name)
    return {"check": check, "guard": guard if check and isinstance(guard, bool) else None}


def _words(fields: _Fields, body: str) -> Record:
    """The sentence, its trigger, and a body that holds whatever the sentence leaves out."""
    body = trimmed(body) or trimmed(as_text(fields.take("body", "content")))
    given = trimmed(as_text(fields.take(*ADVICE_KEYS)))
    trigger = fields.take(*_TRIGGER_KEYS)
    in_body = "" if given else advice.stated_advice(body) or advice.likely_advice(body)
    if not given and not in_body:
        given = trimmed(as_text(fields.take(*_DESCRIPTION_KEYS)))
    if in_body or "\n" in given:
        rule = advice.sentence(in_body or given)
    else:
        rule = cut(_line(given), LONGEST_SENTENCE)
    if not rule:
        raise InvalidInput("it holds no advice; give it a `rule`, an `action` or an `## Action`")
    if given and ("\n" in given or given.split() != rule.split()) and given not in body:
        body = trimmed(f"{body}\n\n## Action\n\n{given}")
    for ban in _bans(fields, body if in_body else ""):
        longer = f"{rule}{'' if rule.endswith(('.', '。')) else '.'} {ban}"
        rule = longer if ban not in rule and len(longer) <= LONGEST_SENTENCE else rule
    trigger = trigger if trigger is not None else advice.stated_trigger(body)
    return {"rule": rule, "trigger": _line(trigger), "body": body}


def _bans(fields: _Fields, body: str) -> list[str]:
    """What fields and sections such as `forbidden` list, to be added to the rule's sentence."""
    named = [*fields.left.items(), *advice.lists(body)]
    return [ban for key, value in named for ban in _prohibitions_in(folded(key), value)]


def _prohibitions_in(key: str, value: Any) -> list[str]:
    """What a field such as `forbidden:` lists, each worded to stand alone. `key` is `folded`."""
    if not _BAN_KEY.fullmatch(key) or not isinstance(value, list | str):
        return []
    opening = "Avoid" if key.startswith(("avoid", "anti")) else "Forbidden"
    lines = map(_line, value if isinstance(value, list) else value.splitlines())
    items = [line.removeprefix("- ") for line in lines if line]
    return [item if _SAYS_NO.match(item) else f"{opening}: {item}" for item in items]


def _line(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(_line(f"{key}: {_line(child)}") for key, child in value.items())
    if isinstance(value, list):
        return "; ".join(filter(None, map(_line, value)))
    return one_line(as_text(value))


def _confidences(fields: _Fields) -> Record:
    given, original = fields.take("confidence"), fields.take("original_confidence")
    original = given if original is None else original
    if re.fullmatch(r"[0-9]\.[0-9]+", as_text(original)):  # Such as 0.70, which was kept as text.
        original = float(original)
    return {"confidence": None if given is None else rating(given), "original_confidence": original}


def _scope(fields: _Fields) -> str | None:
    given = fields.take("scope")
    scope = _SCOPES.get(as_text(given).strip().lower())
    if given is not None and not scope:
        fields.left["original_scope"] = given
    return scope


def _category(fields: _Fields) -> str | None:
    given, domain = fields.take("category"), fields.peek("domain")
    category = _DOMAINS.get(folded(as_text(given)))
    if given is not None and not category:
        fields.left["original_category"] = given
    category = category or _DOMAINS.get(folded(as_text(domain)))
    if category and domain == category:
        fields.take("domain")
    return category


def as_names(value: Any) -> list[str]:
    """Read a list, or `a, b`. The comma in a glob such as `*.{js,ts}` parts nothing."""
    if isinstance(value, str):
        value = re.split(r"[,，](?![^{},]*(?:,[^{},]*){0,20}\})", value)
    names = map(_line, value if isinstance(value, list) else [value])
    return list(dict.fromkeys(filter(None, names)))


def read_limited(path: str | os.PathLike[str]) -> bytes:
    with open(path, "rb") as file:
        data = file.read(limits.IMPORT_BYTES + 1)
    limits.check_size(len(data), limits.IMPORT_BYTES, "an import")
    return data
