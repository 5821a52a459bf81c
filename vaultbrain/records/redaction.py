"""Take secrets out of text before it is written anywhere.

`redact` is quick enough for client hooks: a pattern is compiled only when the text holds one of
its cues. `scrub` and `find_secrets` add a scanner's patterns, for what is committed or sent.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from vaultbrain.records import secret_patterns as patterns
from vaultbrain.records.secret_patterns import MARK as MARK

Span = tuple[int, int, str]

_BY_PLACE = (patterns.SHAPE, patterns.PLACE, patterns.SETTING, patterns.PROSE, patterns.CHOSEN)
_BY_LOOK = (patterns.NEARBY, patterns.PREFIXED, patterns.LOOK)


def redact(text: str) -> str:
    """Replace each secret in the text by a mark. Doing it again changes nothing."""
    return _without(text, _quick_spans)


def scrub(text: str) -> str:
    from vaultbrain.records.secret_values import scanner_spans

    return _without(text, lambda text: _quick_spans(text) or scanner_spans(text))


def scrubbed(value: Any) -> Any:
    """`scrub` each text inside lists and mappings, all of which `redact` has been through."""
    if isinstance(value, dict):
        return {key: scrubbed(child) for key, child in value.items()}
    if isinstance(value, list):
        return [scrubbed(child) for child in value]
    return scrub(value) if isinstance(value, str) and _has_long_run(value) else value


def is_secret_name(name: str) -> bool:
    """Ids are generated too, so a name is not judged by its look."""
    return any(_spans(name, _BY_PLACE))


def find_secrets(text: str) -> list[tuple[int, str]]:
    """The number of each line that holds a secret, and the kind of its first one."""
    from vaultbrain.records.secret_values import scanner_spans

    found: dict[int, str] = {}
    line, position = 1, 0
    # This refuses a person's commit, so it takes more than a look: a note may hold a signature.
    spans = [*_spans(text, (*_BY_PLACE, patterns.NEARBY, patterns.PREFIXED)), *scanner_spans(text)]
    for start, end, kind in sorted(spans, key=lambda span: span[0]):
        line += text.count("\n", position, start)
        position = start
        if kind != "secret in prose" or end - start >= 7:
            found.setdefault(line, kind)
    return list(found.items())


def _without(text: str, find: Callable[[str], Iterable[Span]]) -> str:
    # Taking one secret out can bring a name and its value within a pattern's reach.
    while spans := sorted(find(text)):
        parts, position = [], 0
        for start, end, _ in spans:
            if start >= position:
                parts += [text[position:start], MARK]
            position = max(position, end)
        text = "".join(parts) + text[position:]
    return text


def _quick_spans(text: str) -> list[Span]:
    """A secret's place says best where it starts, so looks are judged only afterwards."""
    found = list(_spans(text, _BY_PLACE))
    return found or (list(_spans(text, _BY_LOOK)) if _has_long_run(text) else [])


def _spans(text: str, tests: tuple[str, ...]) -> Iterator[Span]:
    lowered = text.lower()
    for kind, cues, pattern, test in patterns.PATTERNS:
        if test not in tests or not _holds(lowered, cues):
            continue
        if test == patterns.PROSE and _is_plain_prose(text):
            continue
        search, position = re.compile(pattern).search, 0
        while match := search(text, position):
            # Slow to load, and most cues are chance, as "log" is in "acme/blog".
            from vaultbrain.records.secret_values import secret_length

            group = "quoted" if match.groupdict().get("quoted") else "bare"
            start, end = match.span(group)
            if length := secret_length(test, match, group):
                yield start, start + length, kind
                position = max(start + length, end - 512)
            else:
                # A harmless value may hold the next name: "secret db_password: ...".
                position = end if test in _BY_LOOK else max(start, end - 512, match.start() + 1)


def _holds(text: str, cues: list[list[str]]) -> bool:
    """Whether the text has a cue from each list. Generators would make redaction 3 times slower."""
    for side in cues:
        for cue in side:
            if cue in text:
                break
        else:
            return False
    return True


def _has_long_run(text: str) -> bool:
    """Whether some word could be generated. Paths, times and the vault's own ids cannot."""
    if not text.strip("0123456789abcdef-"):
        return False
    for word in (word for word in text.split() if len(word) >= 20):
        runs = "".join(char if char.isalnum() else " " for char in word).split()
        longest = max(runs, key=len, default="")
        if len(longest) >= 9 and not (longest.isalpha() and longest.islower()):
            return True
    return False


def _is_plain_prose(text: str) -> bool:
    """Whether no part of the text could look chosen or generated."""
    odd = any(char.isdigit() or char in patterns.SYMBOLS for char in text)
    return not odd and sum(map(str.isupper, text)) < 5
