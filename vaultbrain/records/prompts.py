"""Which lines of a prompt a person typed and which they pasted, and a fingerprint of both."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, Self
from zlib import crc32

from vaultbrain.records.text import END_MARKER, MARKER
from vaultbrain.records.words import plain_words

_FENCES = (("<!--", "-->"), ("```", "```"), ("~~~", "~~~"), ('"""', '"""'), ("/*\n", "*/"))
_OURS = ((MARKER, END_MARKER), ("<!-- vaultbrain", "vaultbrain:end -->"))
# These lines stand alone. After any other pasted line, the paste runs on to a blank line.
_SINGLE_LINES = (">", "vaultbrain:")
_HEADINGS = ("# ", "## ", "### ")
_OUTPUT_STARTS = (
    *("$ ", "% ", "➜", "❯", "PS ", "+ ", "++", "--- ", "@@ ", "==", "|", "{", "}", "//", "#!"),
    *("diff --", 'File "', "Traceback", "npm ERR", "npm WARN", "npm warn", "npm error", "\x1b"),
    *("WARN", "ERROR", "INFO", "DEBUG", "FAIL", "⎿", "⏺", "●"),
)
_OUTPUT_LABELS = (
    *("error", "errors", "warning", "warn", "info", "debug", "trace", "fatal", "hint", "help"),
    *("notice", "panic", "stderr", "stdout", "failed", "usage", "tip", "todo", "fixme", "remote"),
    *("user", "assistant", "system", "human", "subject", "from"),
)
# A line with one of these announces someone else's words. The second kind needs a colon too.
_HANDING_OVER = ("translate", "summarise", "summarize", "proofread", "pasted")
_ANNOUNCING = (
    *("says", "said", "wrote", "writes", "reads", "output", "log", "logs", "error", "errors"),
    *("printed", "got this", "review", "reviewer", "paste", "comment", "comments", "email"),
    *("message", "here's", "here is", "from"),
)
_LINES_AT_EACH_END = 500
_LONGEST_MENTION = 60
_OWN_LIST = ("rule", "remember", "convention", "from now on", "i said", "preference", "from me")
_WIDTH = 7  # Of a word's hash: six hex digits and a space.
_NEXT_SENTENCE = r"[.!?] +[A-Z]"
COMMA, FULL_STOP = _MARKS = ",", "."
_PAUSE = r"([.!?;:](?=[\s\"'”’)*]|$)|\n(?![a-z])|[。！？；：])|,\s|[，、—–]|\s-+\s|\s\("
_MOST_CHARACTERS = 20_000


def typed(prompt: str) -> str:
    """The prompt without what was pasted. A line of its own, "…", stands for each paste."""
    return parts(prompt)[0]


def parts(prompt: str) -> tuple[str, str]:
    """What was typed, and what was pasted. The product's own text is in neither."""
    own: list[str] = []
    pasted: list[str] = []
    text = _without(prompt.removeprefix("\ufeff").replace("\r\n", "\n"), _OURS, [])
    lines = _without(text, (*_tags(text), *_FENCES), pasted).splitlines()
    if len(lines) == 1:  # Neither a heading nor a block of code.
        lines = [lines[0].strip().removeprefix("# ")]
    if len(lines) > 2 * _LINES_AT_EACH_END:  # What lies between is surely a paste.
        lines[_LINES_AT_EACH_END:-_LINES_AT_EACH_END] = ["$ …"]
    lines = [piece for line in lines for piece in _apart_from_prose(line)]
    # Prose has blank lines of its own, so only what follows the last can be the person's again.
    last_blank = max((at for at, line in enumerate(lines[:-1]) if not line.strip()), default=0)
    in_paste = announced = in_prose = False
    for number, raw in enumerate(lines):
        line = raw.strip()
        if line.startswith(_HEADINGS):  # A document: its blank lines do not end it.
            pasted += lines[number:]
            break
        if not line:
            in_paste = in_prose = in_prose and number < last_blank
        elif line == "…":
            in_paste = announced = in_prose = False
        elif in_paste or announced or line.startswith(_SINGLE_LINES) or _is_output(raw):
            in_prose |= announced and not (line.startswith(_SINGLE_LINES) or _is_output(raw))
            in_paste, announced = in_paste or not line.startswith(_SINGLE_LINES), False
            pasted.append(line)
            line = "…"
        else:
            announced = _announces_paste(line)
        if not own or line != "…" or own[-1] != line:
            own.append(line)
    return "\n".join(own).strip(), "\n".join(pasted)


def _apart_from_prose(line: str) -> list[str]:
    """Several sentences in quotation marks, or after "she wrote:", are someone else's."""
    for quoted in re.finditer(r'(?<!\S)["“]\w[^"“”]*+["”]', line):
        if re.search(_NEXT_SENTENCE, quoted[0]):
            return [line[: quoted.start()], f"> {quoted[0]}", line[quoted.end() :].strip()]
    lead, colon, rest = line.partition(": ")
    if colon and re.search(_NEXT_SENTENCE, rest) and _announces_paste(f"{lead}:"):
        return [f"{lead}:", rest]
    return [line]


def _tags(text: str) -> list[tuple[str, str]]:
    """The elements that clients wrap things in, such as <hook_context> and <log>."""
    names = dict.fromkeys(part[:40].partition(">")[0] for part in text.split("</")[1:100])
    wrapping = (n for n in names if "_" in n or "-" in n or f"<{n}>\n" in text)
    return [(f"<{name}", f"</{name}>") for name in wrapping]


def _without(text: str, fences: tuple[tuple[str, str], ...], removed: list[str]) -> str:
    for opening, closing in fences:
        kept, position, search = [], 0, 0
        while (start := text.find(opening, search)) >= 0:
            end = text.find(closing, start + len(opening))
            search = len(text) if end < 0 else end + len(closing)
            if not _is_mentioned(text, start, search, opening):
                kept.append(text[position:start])
                removed.append(text[start:search])
                position = search
        text = "\n…\n".join([*kept, text[position:]])
    return text


def _is_mentioned(text: str, start: int, end: int, opening: str) -> bool:
    """Whether a fence is part of a sentence, as in "run ```make test``` first" or "dist/*"."""
    if opening == "/*\n":
        return bool(text[start - 1 : start].strip())
    is_short = end - start <= _LONGEST_MENTION and "\n" not in text[start:end]
    return is_short and opening in ("```", '"""') and text[start - 1 : start] == " "


def _is_output(raw: str) -> bool:
    line = raw.strip()
    label, colon, _ = line.partition(":")
    name = label.lower().replace("[", " ").split()[:1]
    first = line.split()[0]
    indented = raw.startswith(("    ", "\t")) and not line.startswith(("- ", "* "))
    return (
        indented
        or line.startswith(_OUTPUT_STARTS)
        or line.endswith(("{", ");", "\\"))
        or (bool(colon) and label.count(" ") < 2 and bool(name) and name[0] in _OUTPUT_LABELS)
        or first.endswith(("Error:", "Warning:", "Exception:"))
        or (first[:1] == "[" and first[-1] == "]" and line != first)  # [ERROR], [12:00:01]
        or (first[:4].isdigit() and first[4:5] == "-")  # A date.
        or (first.endswith(":") and first[-2:-1].isdigit() and "." in label)  # app.py:12:
    )


def _announces_paste(line: str) -> bool:
    cues = _HANDING_OVER + (_ANNOUNCING if line.endswith((":", "：")) else ())
    last = line.lower().replace("’", "'").rpartition(". ")[2]
    said = f" {last.rstrip(':：?.').replace(',', ' ')} "
    announces = any(f" {cue} " in said for cue in cues)
    return announces and not any(cue in last for cue in _OWN_LIST)


class Fingerprint:
    """A prompt as one short hash a word: enough to recognise a quote, with none of its text."""

    def __init__(self, kept: dict[str, Any]) -> None:
        self.kept = kept  # As it is stored.
        self.typed: str = kept["typed"]
        self._marks: str = kept["marks"]  # For each typed word, the pause after it or a space.
        self.length = len(self._marks)

    @classmethod
    def of(cls, prompt: str) -> Self:
        typed, pasted = map(_ends, parts(prompt))
        # A word that nobody can type stands for each paste, so that no quote reaches across one.
        said, *after_pastes = map(punctuated, typed.split("\n…\n"))
        for stretch in after_pastes:
            said += ["…", FULL_STOP, *stretch]
        words = [(word, after) for word, after in pairwise(said) if word not in _MARKS]
        kept = {"typed": "".join(_hash(word) for word, _ in words), "pasted": _hashed(pasted)}
        kept["marks"] = "".join(after if after in _MARKS else " " for _, after in words)
        return cls(kept | {"places": "".join(map(_hash, _places(f"{typed} {pasted}")))})

    def span(self, quote: str) -> tuple[int, int] | None:
        """The number of the quote's first typed word, and of the word after its last."""
        wanted = _hashed(quote)
        start = self.typed.find(wanted) if wanted else -1
        return None if start < 0 else (start // _WIDTH, (start + len(wanted)) // _WIDTH)

    def holds(self, text: str) -> bool:
        """Whether these words stand together anywhere in the prompt, typed or pasted."""
        wanted = _hashed(text)
        return wanted in self.typed or wanted in self.kept["pasted"]

    def sentences(self, quote: str, known: Iterable[str]) -> list[str]:
        """The typed sentences that a quote is from, `punctuated`. A word not `known` is empty."""
        start, end = self.span(quote) or (0, 0)
        start = self._marks.rfind(FULL_STOP, 0, start) + 1
        end = self._marks.find(FULL_STOP, end - 1) + 1 or self.length
        words, found = {_hash(word): word for word in known}, []
        for at in range(start, end):
            hashed = self.typed[at * _WIDTH : (at + 1) * _WIDTH]
            found += [words.get(hashed, ""), *self._marks[at].strip()]
        return found

    def names(self, text: str) -> bool:
        """Whether the prompt spells each host, and each path that leaves the project, just so."""
        return all(_hash(place) in self.kept["places"] for place in _places(text))


def punctuated(text: str) -> list[str]:
    """The `plain_words`, with a FULL_STOP after each sentence and a COMMA after each clause."""
    found: list[str] = []
    pieces = re.split(_PAUSE, text)
    for clause, stop in zip(pieces[::2], [*pieces[1::2], FULL_STOP], strict=True):
        if words := plain_words(clause):
            found += [*words, COMMA]
        if stop and found:
            found[-1] = FULL_STOP
    return found


def _hashed(text: str) -> str:
    return "".join(map(_hash, plain_words(text)))


def _hash(word: str) -> str:
    return f"{crc32(word.encode()) >> 8:06x} "


def _places(text: str) -> list[str]:
    """Where punctuation counts: a-b.io is not a.b.io, and /etc is not etc/."""
    chunks = " ".join(chunk for chunk in text.lower().split() if "." in chunk or "/" in chunk)
    kept = (c if c.isascii() and (c.isalnum() or c in ".-_~/") else " " for c in chunks)
    found = set()
    for path in "".join(kept).split():
        steps = [step if step == ".." else step.rstrip(".") for step in path.split("/")]
        found |= {step for step in steps if "." in step}
        if steps[0] in ("", "~", "..") and steps[1:2] != [""]:
            found.add("/".join(steps[:2]))
    return sorted(found)


def _ends(text: str) -> str:
    """In a very long text, people speak at the start and at the end."""
    half = _MOST_CHARACTERS // 2
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:half]}\n…\n{text[-half:]}"
