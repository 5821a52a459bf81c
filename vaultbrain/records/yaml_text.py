"""YAML in and out, without the guesses that turn `no` into false or `3.10` into 3.1.

A person's file is edited at its parsed positions, so that comments, quoting and line ends survive.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import yaml

from vaultbrain.errors import InvalidInput
from vaultbrain.records import limits
from vaultbrain.records.digest import canonical
from vaultbrain.records.text import newline_of

KEY = re.compile(r"""["']?([^\W\d][\w.-]*)["']?[ \t]*:(?:[ \t\xa0]+|$)""")

_CLOSERS = {'"': '"', "'": "'", "[": "]", "{": "}"}
_MOST_ALIASED_NODES = 100_000
_SAFE_TO_BUILD = 200  # With no anchor and so few openers, the parser cannot be harmed.
_WIDEST_INLINE = 100
_TAG = "tag:yaml.org,2002:"
_ODD = "\u00a0\u2002-\u200a\u202f\u3000"
_ODD_SPACES = rf"(?m)^[ {_ODD}]*(?:-(?: |[{_ODD}]+))*(?:[\w-]+:[{_ODD}]+)?"
_CURES = {
    "nesting depth": f"the limit for nesting is {limits.NESTING}",
    "mapping values are not allowed": "put a value that holds a colon in quotes",
    "expected alphabetic or numeric": "put a value that starts with * or & in quotes",
    "constructor for the tag": "put a value that starts with ! in quotes",
    "cannot start any token": "indent with spaces, and quote a value that starts with a symbol",
}


class Number(float):
    """A decimal that remembers its spelling, for a field that turns out to hold text."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: dict[str, list[Any]] = {}  # noqa: RUF012

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise InvalidInput("a key is a list or mapping; put the value in quotes", line)
            if key.value in seen:
                raise InvalidInput(f"the key {key.value!r} appears twice; keep one", line)
            seen.add(key.value)
            if key.tag != _TAG + "merge":
                key.tag = _TAG + "str"
        return super().construct_mapping(node, deep)

    def construct_number(self, node: yaml.ScalarNode) -> Number:
        number = Number(self.construct_yaml_float(node))
        number.spelling = node.value
        return number


for _name, _pattern, _first in [
    ("null", r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", r"(?i:true|false)", "tTfF"),
    ("int", r"[-+]?(0|[1-9][0-9]{0,17})", "-+0123456789"),
    ("float", r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", "-+.0123456789"),
    ("merge", r"<<", "<"),
]:
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})$"), list(_first))
_Loader.add_constructor(_TAG + "float", _Loader.construct_number)
for _name, _read_as in {"timestamp": "str", "binary": "str", "set": "map"}.items():
    _Loader.yaml_constructors[_TAG + _name] = _Loader.yaml_constructors[_TAG + _read_as]


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar(_TAG + "str", text, "|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(Number, lambda dumper, number: dumper.represent_float(float(number)))


def load_yaml(text: str, first_line: int = 1) -> Any:
    """Parse one document into JSON values. `first_line` is where the text starts in its file."""
    text = _with_plain_spaces(text)
    try:
        if "&" in text or sum(map(text.count, ("[", "{", "- ", "? "))) > _SAFE_TO_BUILD:
            _check_shape(text)
        limits.check_nesting(value := yaml.load(text, _Loader))
        return value
    except InvalidInput as error:
        raise InvalidInput(str(error), (error.line or 1) + first_line - 1) from None
    except RecursionError:  # From a long chain of `<<: *alias`.
        raise limits.too_deep(first_line) from None
    except yaml.MarkedYAMLError as error:
        unclosed = "end of stream" in str(error.problem) or "flow" in str(error.context)
        mark = error.context_mark if unclosed else error.problem_mark
        cure = next(
            (cure for cause, cure in _CURES.items() if cause in str(error.problem)),
            "check the quotes, brackets and indentation here",
        )
        line = (mark.line if mark else 0) + first_line
        raise InvalidInput(f"invalid YAML: {error.problem}; {cure}", line) from None
    except (yaml.YAMLError, ValueError, KeyError, IndexError) as error:
        cause = str(error).partition("\n")[0]
        raise InvalidInput(f"invalid YAML: {cause}; remove it", first_line) from None


def _with_plain_spaces(text: str) -> str:
    """Text pasted from a web page has no-break spaces where YAML wants a space. No place moves."""
    if text.isascii() or re.search(r"(?m) [|>][-+0-9]*\r?$", text):
        return text  # In a block of text they may be meant.
    return re.sub(_ODD_SPACES, lambda found: re.sub(f"[{_ODD}]", " ", found[0]), text)


def _check_shape(text: str) -> None:
    """Refuse deep nesting and alias bombs from the event stream, before anything is built."""
    anchored: dict[str | None, int] = {}  # How many nodes each anchor stands for.
    opened: list[tuple[str | None, int]] = []
    aliased = 0
    for written, event in enumerate(yaml.parse(text, _Loader)):
        if isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = 1 + len(event.value) // 16
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, written + aliased))
            anchored[event.anchor] = _MOST_ALIASED_NODES  # An alias inside it would never end.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchored[anchor] = written + aliased - start
        elif isinstance(event, yaml.AliasEvent):
            aliased += anchored.get(event.anchor, 0)
        line = event.start_mark.line + 1 if event.start_mark else 1
        if len(opened) > limits.NESTING:
            raise limits.too_deep(line)
        if aliased >= _MOST_ALIASED_NODES:
            raise InvalidInput("nesting by aliases goes too far; write the values out", line)


def compose(text: str) -> yaml.Node | None:
    """Return the nodes, with their positions, of text that `load_yaml` accepts."""
    node: yaml.Node | None = yaml.compose(_with_plain_spaces(text), _Loader)
    return node


def dump_yaml(value: object, *, inline: bool | None = False) -> str:
    """Write YAML in the given key order. With `inline=None` the innermost lists take one line."""
    return yaml.dump(
        value,
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        width=1 << 20,
        default_flow_style=inline,
    )


def entry(key: str, value: object) -> str:
    """One key and its value, with a short list on one line."""
    if isinstance(value, list):
        line = dump_yaml({key: value}, inline=None)
        if len(line) < _WIDEST_INLINE:
            return line
    return dump_yaml({key: value})


def entries(text: str) -> list[tuple[yaml.Node, yaml.Node]]:
    """The nodes of the top-level keys and values."""
    root = compose(text)
    return list(root.value) if isinstance(root, yaml.MappingNode) else []


def with_values_quoted(text: str, *, even_unclosed: bool = False) -> str:
    """Quote the one-line values that YAML refuses, as in `trigger: fix: lint`."""
    if _is_yaml(text):
        return text
    # A line that an indented one follows holds only the start of its value.
    whole_entry = r"(?m)^\S[^\r\n]*+(?!\r?\n[ \t]+\S)"
    return re.sub(whole_entry, lambda line: _quoted(line[0], even_unclosed), text)


def _quoted(line: str, even_unclosed: bool) -> str:
    if not (key := KEY.match(line)):
        return line
    value = line[key.end() :].strip()
    line = f"{key[0].rstrip()} {value}".rstrip()  # Pasted text may have a no-break space here.
    if _is_yaml(line):
        return line
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        value = value[1:-1]
    elif not even_unclosed and value[:1] in _CLOSERS and _CLOSERS[value[0]] not in value[1:]:
        return line  # Never closed: a slip that only its author can mend.
    quoted = "'" + value.replace("'", "''") + "'"
    if not _is_yaml(quoted):  # Only double quotes can hold a control character.
        quoted = json.dumps(value, ensure_ascii=False)
    return f"{key[0].rstrip()} {quoted}"


def _is_yaml(text: str) -> bool:
    try:
        load_yaml(text)
    except InvalidInput:
        return False
    return True


def spliced(
    text: str, fields: Mapping[str, Any], changes: Mapping[str, Any], newline: str = ""
) -> str | None:
    """Set top-level keys in `text`, which reads as `fields`. None if other bytes must change."""
    wanted = {**fields, **changes}
    attempts = _attempts(text, changes, newline or newline_of(text))
    return next((attempt for attempt in attempts if _reads_as(attempt, wanted)), None)


def with_keys(
    text: str, fields: Mapping[str, Any], changes: Mapping[str, Any], newline: str = ""
) -> str:
    """As `spliced`, but if that fails, as with anchors, write it all anew under its comments."""
    changes = {k: v for k, v in changes.items() if k not in fields or fields[k] != v}
    if not changes:
        return text
    if edited := spliced(text, fields, changes, newline):
        return edited
    lines = [f"{comment}\n" for comment in re.findall(r"(?:^|(?<=\s))#[^\r\n]*", text)]
    lines += [entry(key, value) for key, value in {**fields, **changes}.items()]
    return "".join(lines).replace("\n", newline or newline_of(text))


def _attempts(text: str, changes: Mapping[str, Any], newline: str) -> Iterator[str]:
    """Yield the text with its values replaced, and new keys at the end, or else at the start."""
    pairs = entries(text)
    first = pairs[0][0].start_mark.index if pairs else 0
    column = pairs[0][0].start_mark.column if pairs else 0
    indent = " " * column

    def written(key: str) -> list[str]:
        return entry(key, changes[key]).rstrip("\n").split("\n")

    for name, value in reversed(pairs):
        if name.value not in changes:
            continue
        start = name.start_mark.index
        end = start + len(text[start : _end(value)].rstrip())
        lines = written(name.value)
        if not isinstance(value, yaml.ScalarNode):
            lines = _comments(text[start:end]) + lines
        text = text[:start] + (newline + indent).join(lines) + text[end:]
    present = {name.value for name, _ in pairs}
    new = {key: value for key, value in changes.items() if key not in present}
    added = "".join(indent + line + newline for key in new for line in written(key))
    yield text + (newline if added and text and not text.endswith("\n") else "") + added
    if new:
        # Nothing can follow an end marker, an unfinished block scalar or a closing brace.
        yield text[: first - column] + added + text[first - column :]
        yield f"{text[:first]}{json.dumps(new, ensure_ascii=False)[1:-1]}, {text[first:]}"


def _end(node: yaml.Node) -> int:
    """Return where a value's own text ends: a block's end mark takes in the comments after it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style and node.value:
        last = node.value[-1]
        return _end(last[1] if isinstance(node, yaml.MappingNode) else last)
    return int(node.end_mark.index)


def _comments(text: str) -> list[str]:
    """Return the comments inside a list or mapping, which move above it when it is rewritten."""
    if "#" not in text:
        return []
    between, position = [], 0
    for token in yaml.scan(text, yaml.CSafeLoader):
        between.append(text[position : token.start_mark.index])
        position = max(position, token.end_mark.index)
    return re.findall(r"#[^\r\n]*", "\n".join(between))


def with_items(
    text: str, key: str, wanted: list[Any], added: list[Any], load: Callable[[str], Any] = load_yaml
) -> str:
    """Edit the list under a top-level key. In a block list, comments stay beside their items.

    `wanted` has a value for each present item, or None to drop it.
    """
    if text and not text.endswith("\n"):
        text += newline_of(text)
    listed = [item for item in wanted if item is not None] + added
    edited = _items_in_place(text, key, wanted, added, load)
    # An item that is gone may have held an anchor.
    if edited and _reads_as(edited, load(text) | {key: listed}, load):
        return edited
    return with_keys(text, load_yaml(text) or {}, {key: listed})


def _items_in_place(
    text: str, key: str, wanted: list[Any], added: list[Any], load: Callable[[str], Any]
) -> str | None:
    node = next((value for name, value in entries(text) if name.value == key), None)
    if not isinstance(node, yaml.SequenceNode) or node.flow_style:
        return None
    lines, dash = [line + "\n" for line in text.split("\n")[:-1]], node.start_mark.column
    starts = [
        number
        for number in range(node.start_mark.line, min(node.end_mark.line + 1, len(lines)))
        if lines[number][: dash + 2].rstrip() == " " * dash + "-"
    ]
    if len(starts) != len(wanted):
        return None
    parts, newline = lines[: starts[0]], newline_of(text)
    for start, limit, item in zip(starts, [*starts[1:], node.end_mark.line], wanted, strict=True):
        end = limit
        while not lines[end - 1].strip() or "#" in lines[end - 1][: dash + 1]:
            end -= 1
        if item is not None:
            parts.append(_edited_item("".join(lines[start:end]), item, dash, newline, load))
        parts += [_new_items(added, dash, newline)] if start == starts[-1] else []
        parts += lines[end:limit]
    return "".join(parts + lines[node.end_mark.line :])


def _edited_item(text: str, item: Any, dash: int, newline: str, load: Callable[[str], Any]) -> str:
    as_mapping = f"{text[:dash]} {text[dash + 1 :]}"
    try:
        before = load(as_mapping)
    except InvalidInput:
        return text  # It uses another item's anchor; the check of the whole sees what is missing.
    if before == item:
        return text
    if not isinstance(before, dict) or before.keys() - item.keys() or "{" in text[: dash + 3]:
        return _new_items([item], dash, newline)
    changes = {k: v for k, v in item.items() if k not in before or before[k] != v}
    edited = with_keys(as_mapping, load_yaml(as_mapping), changes, newline)
    return f"{edited[:dash]}-{edited[dash + 1 :]}"


def _new_items(items: list[Any], dash: int, newline: str) -> str:
    lines = dump_yaml(items).split("\n")[:-1] if items else []
    return "".join((" " * dash + line if line else "") + newline for line in lines)


def _reads_as(text: str, wanted: Mapping[str, Any], load: Callable[[str], Any] = load_yaml) -> bool:
    try:
        read = load(text)
    except InvalidInput:
        return False
    return read == wanted or canonical(read) == canonical(wanted)  # NaN is not equal to itself.
