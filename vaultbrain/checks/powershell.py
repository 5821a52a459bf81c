"""Read a PowerShell line into the calls that it makes, and say each cmdlet's work in sh's words.

It follows `about_Parsing`: a statement is a command, unless it opens like an expression.
"""

import re
from itertools import pairwise
from typing import NamedTuple

_QUOTES = str.maketrans("‘’‚‛“”„–—", "''''\"\"\"--")
_BLANKS = re.compile(r"(?:[ \t\xa0]|`\n|<#.*?(?:#>|\Z)|#[^\n]*)*", re.DOTALL)
_COMMA = re.compile(r",\s*")
_OPERATOR = re.compile(r"&&|\|\||[|&;\n]")
_REDIRECTION = re.compile(r"[\d*]?>(?:&\d|>)?")
_KEYWORD = re.compile(
    r"(?i)(?:if|elseif|else|for|foreach|while|do|until|try|catch|finally|return)(?=[\s({]|$)"
)
_NEVER_RUN = re.compile(r"(?i)(?:function|filter|class|enum|switch)(?=[\s(])")
_EXPRESSION = re.compile(r"""[$'"(\[@!+{-]|\d+(?![\w-])""")
_ASSIGNED = re.compile(r"(?i)(?:\[[\w.\[\]]+\])?\$([\w:.\[\]]+)(?:\s*[-+*/?]*=|\s+in\s)")
_WRITES_A_FILE = re.compile(r"(?i)\[(?:system\.)?io\.file\]::(?:write|append)all\w+(?=\()")
_HERE_STRING = re.compile(r"""@(['"])[ \t]*\n(.*?)(?:\n?(?<=\n)\1@|\Z)""", re.DOTALL)
_LITERAL = re.compile(r"'((?:[^']|'')*+)'")
_ENDS_A_WORD = frozenset(" \t\xa0\n,;&|(){}")
_ESCAPES = {"n": "\n", "t": "\t", "r": "", "\n": ""}
_UNKNOWN = "$()"  # In place of a value that only running the line would give.
_RUN_THEIR_BLOCK = """% foreach foreach-object ? where where-object invoke-command icm
    measure-command start-job pwsh powershell"""


class Call(NamedTuple):
    words: list[str]
    outputs: list[str]
    appends: bool
    operator: str


def calls(text: str) -> list[Call]:
    """In the order that they start. Raises `ValueError` if the line is not valid."""
    reader = _Reader(text.translate(_QUOTES))
    reader.read()
    return reader.found


def from_cmd(text: str) -> str:
    """A `cmd /c` line as PowerShell, in which much more is special. `del /q` loses its switch."""
    plain = re.sub(r"[;'#$`{}]", r"`\g<0>", re.sub(r"(?i)\s/[a-z](?!\S)|^@", "", text))
    return re.sub(r'(^|[&|])\s*(?=")', r"\1 call ", plain.replace("^", "`"))


class _Reader:
    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0
        self.found: list[Call] = []

    def read(self, closer: str = "") -> None:
        operator = ""
        while True:
            self._take(_BLANKS)
            if (char := self._next()) in ("", ")", "}"):
                if char != closer or operator in ("&&", "||", "|"):
                    raise ValueError(char)
                self.at += 1
                return
            if char == "\n":
                self.at += 1
                continue
            start = self.at
            words, outputs = self._statement(is_piped=operator == "|")
            appends = self.text.find(">>", start, self.at) >= 0
            operator = self._take(_OPERATOR).replace("\n", ";")
            if words:
                words[0] = _NAMES.get(words[0].lower(), words[0])
                self.found.append(Call(words, outputs, appends, operator or (closer and ";")))

    def _statement(self, is_piped: bool) -> tuple[list[str], list[str]]:
        if self._take(_NEVER_RUN):
            self._skip_definition()
            return [], []
        if not is_piped and self._take(_KEYWORD):
            self._read_clauses()
            return [], []
        if assigned := _ASSIGNED.match(self.text, self.at):
            self.at = assigned.end()
            self._take(_BLANKS)
            words, outputs = self._statement(is_piped=False)
            is_literal = words[:1] == ["echo"] and len(words) == 2
            if assigned[1].isidentifier():
                value = words[1] if is_literal else _UNKNOWN
                self.found.append(Call([f"{assigned[1]}={value}"], [], False, ";"))
            return words, outputs
        if method := self._take(_WRITES_A_FILE).lower():
            path, *values = self._value_of_group()[1:] or [_UNKNOWN]
            return ["add-content" if "append" in method else "set-content", path, *values[1:2]], []
        is_called = self._next() == "&" or self.text.startswith((". ", ".{"), self.at)
        self.at += is_called
        if not is_called and _EXPRESSION.match(self.text, self.at):
            words, outputs = self._arguments(["echo"])  # Its value goes to the pipe, or a file.
            # Of `$text -replace 'old', 'new'`, only the last is known to be written.
            return ["echo", words[-1]] if "-replace" in words and "," in words else words, outputs
        return self._arguments([])

    def _skip_definition(self) -> None:
        """A function or a `switch`: what it holds may never run."""
        while self._next() not in ("{", ""):
            self.at += 1
        self._group(runs=False)

    def _read_clauses(self) -> None:
        """The condition and the block after a keyword."""
        while True:
            self._take(re.compile(r"(?:\s|\[[\w.]+\])*"))  # `catch` may name a type.
            if (char := self._next()) not in ("(", "{"):
                return
            self._group()
            if char == "{":
                return

    def _arguments(self, words: list[str]) -> tuple[list[str], list[str]]:
        outputs: list[str] = []
        while True:
            self._take(_BLANKS)
            if self._next() in ("", ")", "}") or _OPERATOR.match(self.text, self.at):
                return words, outputs
            if mark := self._take(_REDIRECTION):
                self._take(_BLANKS)
                outputs += [] if "&" in mark else [self._word().replace("\\", "/")]
            elif self._take(_COMMA):
                words.append(",")
            elif self._next() == "{":
                self._group(runs=not words or words[0].lower() in _RUN_THEIR_BLOCK.split())
            elif (word := self._word()) == "--%":
                words += self._take(re.compile(r"[^\n|]*")).split()
            else:
                words.append(word)

    def _word(self) -> str:
        if here := _HERE_STRING.match(self.text, self.at):
            self.at = here.end()
            return here[2]
        if self._next() == "(" or self.text.startswith(("@(", "@{"), self.at):
            self.at += self._next() == "@"
            program, *given = self._value_of_group() or [""]
            names = (word for word in given if word[:1] != "-")
            return "/".join(names) if program.lower() == "join-path" else _UNKNOWN
        parts, quoted = [], False
        while char := self._next():
            pair = self.text[self.at : self.at + 2]
            if pair == "$(":
                self.at += 1
                self._group()
                parts.append(_UNKNOWN)
            elif pair == "${":
                parts.append(self._take(re.compile(r"[^}]*\}?")))
            elif char == "`" or (quoted and pair == '""'):
                self.at += 2
                parts.append(_ESCAPES.get(pair[1:], pair[1:]))
            elif char == '"':
                self.at += 1
                quoted = not quoted
            elif char == "'" and not quoted:
                if not (literal := self._take(_LITERAL)):
                    raise ValueError(char)
                parts.append(literal[1:-1].replace("''", "'"))
            elif quoted or char not in _ENDS_A_WORD:
                self.at += 1
                parts.append("/" if char == "\\" and not quoted else char)
            else:
                break
        if quoted:
            raise ValueError('"')
        return "".join(parts)

    def _value_of_group(self) -> list[str]:
        """Read a group, and return the words of the last call in it."""
        first = len(self.found)
        self._group(runs=self._next() == "(")
        return self.found[-1].words if self.found[first:] else []

    def _group(self, runs: bool = True) -> None:
        closer, first = ")" if self._next() == "(" else "}", len(self.found)
        self.at += 1
        self.read(closer)
        if not runs:
            del self.found[first:]

    def _next(self) -> str:
        return self.text[self.at : self.at + 1]

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found[0] if found else ""


class _Cmdlet(NamedTuple):
    aliases: str
    places: str  # Its parameters that need no name, in their order.
    program: str  # In sh, with the parameters that are its operands there.
    operands: str


_CMDLETS = {
    "set-location": _Cmdlet("cd sl chdir", "path", "cd", "path"),
    "push-location": _Cmdlet("pushd", "path", "pushd", "path"),
    "pop-location": _Cmdlet("popd", "", "popd", ""),
    "remove-item": _Cmdlet("rm ri del erase rd rmdir", "path", "rm", "path"),
    "copy-item": _Cmdlet("cp cpi copy", "path destination", "cp", "path destination"),
    "move-item": _Cmdlet("mv mi move", "path destination", "mv", "path destination"),
    "rename-item": _Cmdlet("ren rni", "path newname", "mv", "path newname"),
    "write-output": _Cmdlet("write", "value", "echo", "value"),
    "get-content": _Cmdlet("gc type", "path", "cat", "path"),
    "out-file": _Cmdlet("", "path", "tee", "path"),
    "tee-object": _Cmdlet("tee", "path", "tee", "path"),
    "set-content": _Cmdlet("", "path value", "tee", "path"),
    "add-content": _Cmdlet("ac", "path value", "tee -a", "path"),
    "clear-content": _Cmdlet("clc", "path", "truncate", "path"),
    "new-item": _Cmdlet("ni", "path", "touch", "path"),
    "start-process": _Cmdlet("saps start", "path argumentlist", "", "path argumentlist"),
}
_NAMES = {alias: name for name, cmdlet in _CMDLETS.items() for alias in cmdlet.aliases.split()}
# A parameter may be cut short, so each of these stands for its own beginnings too.
_SWITCHES = {"recurse": "-r", "force": "-f", "whatif": "--dry-run", "append": "-a"}
_VALUED = """path destination value newname name inputobject argumentlist literalpath filepath
    itemtype type encoding erroraction ea filter include exclude variable workingdirectory"""
_SAME = {"literalpath": "path", "filepath": "path", "inputobject": "value", "type": "itemtype"}


def in_sh(words: list[str]) -> tuple[list[str], str]:
    """The sh command that does a cmdlet's work, and the text that it writes. Others give none."""
    name = words[0].lower()
    if not (cmdlet := _CMDLETS.get(name)):
        return [], ""
    flags, given = _bound(words[1:], cmdlet.places.split())
    for place in given.keys() & {"path", "destination", "name"}:
        given[place] = [path.replace("\\", "/") for path in given[place]]
    path = "".join(given.get("path", ())[:1])
    if given.keys() & {"filter", "include"}:
        given["path"] = [f"{each}/{{}}" for each in given.get("path", ())]  # Some of what it holds.
    if name == "new-item" and "name" in given:
        given["path"] = [f"{path or '.'}/{each}" for each in given["name"]]
    given["newname"] = [path[: path.rfind("/") + 1] + each for each in given.get("newname", ())]
    given["argumentlist"] = " ".join(given.get("argumentlist", ())).split()
    rest = [word for place in cmdlet.operands.split() for word in given.get(place, ())]
    if "--dry-run" in flags or "".join(given.get("itemtype", ())).lower().startswith("d"):
        return [], ""
    same = [*cmdlet.program.split(), *flags, *rest] if cmdlet.program else rest
    return same, "\n".join(given.get("value", ()))


def _bound(arguments: list[str], places: list[str]) -> tuple[list[str], dict[str, list[str]]]:
    """A cmdlet's switches as sh spells them, and the values of each other parameter."""
    lists: list[list[str]] = []
    for before, word in pairwise(["", *arguments]):
        if before == "," and lists:
            lists[-1].append(word)
        elif word != ",":
            lists.append([word])
    flags, given, unnamed, rest = [], dict[str, list[str]](), [], iter(lists)
    for word, *more in rest:
        typed, _, value = word[1:].partition(":")
        names = (name for name in (*_SWITCHES, *_VALUED.split()) if name.startswith(typed.lower()))
        if not (word.startswith("-") and typed.isalpha()):
            unnamed.append([word, *more])
        elif (name := next(names, None)) is None:
            flags += [word] if typed in ("rf", "fr") else []  # The real `rm`, outside Windows.
        elif name in _SWITCHES:
            flags += [] if value.lower() == "$false" else [_SWITCHES[name]]
        else:
            given[_SAME.get(name, name)] = [value, *more] if value else next(rest, [])
    free = [place for place in places if place not in given] or places[-1:]
    for at, values in enumerate(unnamed if free else ()):
        given.setdefault(free[min(at, len(free) - 1)], []).extend(values)
    return flags, given
