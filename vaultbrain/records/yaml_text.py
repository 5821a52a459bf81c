"""YAML in and out, without the guesses that turn `no` into false or `3.10` into 3.1."""

import re
from typing import Any

import yaml

from vaultbrain.errors import InvalidInput
from vaultbrain.records import limits

_MOST_ALIASED_NODES = 100_000
_SAFE_TO_BUILD = 200  # With no anchor and so few openers, the parser cannot be harmed.
_TAG = "tag:yaml.org,2002:"
_ODD = "\u00a0\u2002-\u200a\u202f\u3000"
_ODD_SPACES = rf"(?m)^[ {_ODD}]*(?:-(?: |[{_ODD}]+))*(?:[\w-]+:[{_ODD}]+)?"
_CURES = {
    "nesting depth": f"the limit for nesting is {limits.NESTING}",
    "mapping values are not allowed": "put a value that holds a colon in quotes",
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


def _with_plain_spaces(text: str) -> str:
    """Text pasted from a web page has no-break spaces where YAML wants a space. No place moves."""
    if text.isascii() or re.search(r"(?m) [|>][-+0-9]*\r?$", text):
        return text  # In a block of text they may be meant.
    return re.sub(_ODD_SPACES, lambda found: re.sub(f"[{_ODD}]", " ", found[0]), text)


def _check_shape(text: str) -> None:
    """Refuse deep nesting and alias bombs from the event stream, before anything is built."""
    anchored: dict[str, tuple[int, int]] = {}
    opened: list[tuple[str | None, int]] = []
    heights = [0]
    nodes = aliased = 0
    for event in yaml.parse(text, _Loader):
        nodes += 1
        if isinstance(event, yaml.ScalarEvent):
            if event.anchor:
                anchored[event.anchor] = (1 + len(event.value) // 16, 0)
            continue
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
            heights.append(0)
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, start), height = opened.pop(), heights.pop() + 1
            heights[-1] = max(heights[-1], height)
            if anchor:
                anchored[anchor] = (nodes - start, height)
        elif isinstance(event, yaml.AliasEvent):
            recursive = any(anchor == event.anchor for anchor, _ in opened)
            size, height = anchored.get(str(event.anchor), (0, limits.NESTING * recursive))
            nodes, aliased = nodes + size, aliased + size
            heights[-1] = max(heights[-1], height)
        line = event.start_mark.line + 1 if event.start_mark else 1
        if len(opened) + heights[-1] > limits.NESTING:
            raise limits.too_deep(line)
        if aliased > _MOST_ALIASED_NODES:
            cause = "aliases expand too far; write the values out"
            raise InvalidInput(cause, line)
