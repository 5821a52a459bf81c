"""Parse a shell line into the commands that it runs. Nothing is expanded.

`commands` is the entry. `_Script` reads words, operators and redirections, which `shlex` cannot do
for here-documents or substitutions. Then wrappers such as `sudo` and `bash -c` are taken off.
"""

import re

from vaultbrain.checks.wrappers import Arguments, PowerShell, script_of, wrapped

CAPTURED = "$("  # In place of an operator: the output goes into a word, and the status is lost.

_OPERATORS = ("&&", "||", "|&", "|", "&", ";", "\n")
_REDIRECTIONS = ("&>>", "<<<", "<<-", "&>", ">>", ">|", ">&", "<<", "<&", "<>", ">", "<")
_WRITING = ("&>>", "&>", ">>", ">|", ">")
_ENDS_A_WORD = frozenset(" \t\n;&|<>()")
_KEYWORDS = "if then elif else fi while until do done case esac"
_CLOSERS = {"(": ")", "{": "}"}
_FUNCTION = r"(?:function\s+([\w:-]+)(?:\s*\(\))?|([\w:-]+)\s*\(\))\s*([{(])"
_IN_PLACE = ("eval", "invoke-expression", "iex")  # They start no other shell.

PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
GIT_VALUES = "-C -c --git-dir --work-tree"  # Its options before the verb that take a value.
PUSH_VALUES = "-o --push-option --repo --receive-pack --exec"
LONGEST_LINE = 100_000
_MOST_COMMANDS = 1000
_DEEPEST = 8  # Of shells within shells, and of wrappers around one command.


class Command:
    """One simple command."""

    def __init__(self) -> None:
        self.typed: list[str] = []  # Its words, without their quotes or any redirection.
        self.operator = ""  # What follows: `&&`, `||`, `|`, `&`, `;`, `CAPTURED`, or "" at the end.
        self.negated = False  # After `!`.
        self.in_a_loop = False  # Or in a `case` or a function: it may run many times, or never.
        self.outputs: list[str] = []  # The files that `>` and `>>` write.
        self.appends = False
        self.input = ""  # Its here-document.
        self.shells: tuple[object, ...] = ()  # The subshells that it is in, outermost first.
        self.words: list[str] = []  # What runs in the end: `npm i` for `sudo npm i`.
        self.wrappers: list[list[str]] = []  # The commands that start it, outermost first.
        self.spellings: list[list[str]] = []  # Other commands that do part or all of the same.
        self.scripts: tuple[str, ...] = ()  # The package scripts that it is in, outermost first.


def commands(line: str) -> list[Command] | None:
    """Return the simple commands in the order that they start, or None if that is unclear.

    For `CI=1 sudo /usr/bin/npm i | tail`, the first has the `words` `npm i`, the `wrappers`
    `[sudo /usr/bin/npm i]` and the `operator` `|`. `words` is empty where no program runs, as in
    `A=1`. A function's commands stand before its first call.
    """
    if len(line) > LONGEST_LINE:
        return None
    try:
        return _read(line, [])
    except (ValueError, RecursionError):  # It is not valid, or uses what this reader leaves alone.
        return None


def name_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def program_name(word: str) -> str:
    """In lower case, since Windows and macOS find `NPM` too."""
    name = word.replace("\\", "/").rpartition("/")[2].lower()
    return name[:-4] if name.endswith((".exe", ".cmd", ".bat", ".ps1")) else name


def git_words(command: Command) -> list[str]:
    """From the verb on: `stash pop` for `git -C api stash pop`. Empty for another program."""
    if command.words[:1] != ["git"]:
        return []
    return Arguments(command.words[1:], GIT_VALUES, in_order=True).operands


def moment_of(command: Command) -> str | None:
    """`commit` or `push`, if the command makes one."""
    verb, *arguments = git_words(command) or [""]
    rehearsals = {"--dry-run", "--help", "-h", "-n" if verb == "push" else "--short"}
    return verb if verb in ("commit", "push") and rehearsals.isdisjoint(arguments) else None


def echoed(command: Command) -> str:
    """What `echo` or `printf` prints. Empty for another program."""
    program, *arguments = command.words or [""]
    text = " ".join(arguments) if program in ("echo", "printf") else ""
    return text.replace("\\n", "\n") if program == "printf" or "-e" in arguments else text


def _read(text: str, around: list[list[str]]) -> list[Command]:
    plain = text.removeprefix("\ufeff").replace("\r\n", "\n")
    read = _in_powershell if isinstance(text, PowerShell) else _in_sh
    found, piped = [], ""
    for command in read(plain, around):
        inner = script_of(command.words, command.input or piped)
        piped = (echoed(command) or command.input) if command.operator == "|" else ""
        if inner and (within := _read(inner, [*command.wrappers, command.words])):
            last = within[-1]
            last.operator = last.operator or command.operator
            last.negated ^= command.negated
            last.outputs += command.outputs
            last.appends |= command.appends
            _put_in_a_subshell(within if command.words[0] not in _IN_PLACE else [])
            for each in within:
                each.shells = (*command.shells, *each.shells)
                each.in_a_loop |= command.in_a_loop
            found += within
        else:
            found.append(command)
    return found


def _in_sh(text: str, around: list[list[str]]) -> list[Command]:
    script = _Script(text)
    script.read()
    for command in script.found:
        _unwrap(command, command.typed, around)
    return script.found


def _in_powershell(text: str, around: list[list[str]]) -> list[Command]:
    """A cmdlet counts as a wrapper around the sh command that does the same."""
    from vaultbrain.checks import powershell

    found = []
    for call in powershell.calls(text):
        found.append(command := Command())
        command.typed, command.outputs, command.appends, command.operator = call
        same, command.input = powershell.in_sh(call.words)
        cmdlet = [[program_name(call.words[0]), *call.words[1:]]] if same else []
        _unwrap(command, same or call.words, [*around, *cmdlet])
    return found


def _unwrap(command: Command, rest: list[str], around: list[list[str]]) -> None:
    command.wrappers = list(around)
    while len(command.wrappers) <= _DEEPEST:
        start = next((at for at, word in enumerate(rest) if not _assigns(word)), len(rest))
        command.words = [*map(program_name, rest[start : start + 1]), *rest[start + 1 :]]
        if not (rest := wrapped(command.words)):
            return
        command.wrappers.append(command.words)
    raise ValueError


def _assigns(word: str) -> bool:
    name, equals, _ = word.partition("=")
    return bool(equals) and name.removesuffix("+").isidentifier()


def _put_in_a_subshell(found: list[Command]) -> None:
    shell = object()
    for command in found:
        command.shells = (shell, *command.shells)


class _Script:
    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0
        self.found: list[Command] = []
        self._awaited: list[tuple[str, Command]] = []  # Here-documents, by their last line.
        self._loops: list[int] = []  # Where in `found` each open loop began.
        self._functions: dict[str, list[Command]] = {}  # Those that have not been called.

    def read(self, closer: str = "") -> Command | None:
        """Read up to `closer` or the end, and return the command whose status that part has."""
        text, command, wants_more = self.text, Command(), False
        last: Command | None = None
        while True:
            self._skip_blanks()
            char = text[self.at : self.at + 1]
            begun = bool(command.typed or command.outputs)
            if char in ("", ")") or (closer == char == "}" and not begun):
                if char != closer or (wants_more and not begun):
                    raise ValueError
                self.at += 1
                if begun:
                    self._add(last := command)
                elif last and last.operator == ";":
                    last.operator = ""
                return last
            if text.startswith("((", self.at):
                self._skip_past("))")
                wants_more = False
            elif not begun and self._read_function():
                last, wants_more = None, False
            elif char == "(" or (not begun and text.startswith(("{ ", "{\n"), self.at)):
                if begun and command.typed != ["time"]:
                    raise ValueError
                self.at, first = self.at + 1, len(self.found)
                if last := self.read(_CLOSERS[char]):
                    last.negated ^= command.negated
                _put_in_a_subshell(self.found[first:] if char == "(" else [])
                command, wants_more = Command(), False
            elif not text.startswith(("<(", ">("), self.at) and (mark := self._take(_REDIRECTIONS)):
                self._redirect(last if last and not (last.operator or begun) else command, mark)
            elif operator := self._take((";;", *_OPERATORS)):
                if begun:
                    self._add(last := command)
                    command = Command()
                if operator == "\n":
                    self._read_here_documents()
                elif operator == ";;":
                    self._skip_pattern()
                elif wants_more and not begun:
                    raise ValueError
                if last and not last.operator:
                    last.operator = {"\n": ";", ";;": ";", "|&": "|"}.get(operator, operator)
                if begun or operator != "\n":
                    wants_more = operator in ("&&", "||", "|", "|&")
            elif self._add_word(command):
                last, wants_more = None, False

    def _add(self, command: Command) -> None:
        body = self._functions.pop("".join(command.typed[:1]), [])
        self.found += [*body, command]
        if len(self.found) > _MOST_COMMANDS:
            raise ValueError
        for each in (*body, command) if body else ():
            each.in_a_loop = True

    def _read_function(self) -> bool:
        may_be_one = "()" in self.text or "function" in self.text
        if not (header := may_be_one and re.compile(_FUNCTION).match(self.text, self.at)):
            return False
        self.at, first = header.end(), len(self.found)
        self.read(_CLOSERS[header[3]])
        self._functions[header[1] or header[2]] = self.found[first:]
        del self.found[first:]
        return True

    def _skip_pattern(self) -> None:
        """Pass over what opens an arm of a `case`, unless the `case` ends here."""
        if not re.compile(r"\s*esac\b").match(self.text, self.at):
            self._skip_past(")")

    def _add_word(self, command: Command) -> bool:
        """Return whether it was one of the shell's own words, such as `then`."""
        start, word = self.at, self._word()
        bare = not command.typed and self.text[start : self.at] == word
        if bare and word == "case":
            self._skip_past(" in")
            self._skip_pattern()
        if bare and word == "[[":
            self._skip_past(" ]]")
        if bare and word == "!":
            command.negated = True
        elif bare and word in _KEYWORDS.split():
            self._follow_loops(word)
            return True
        elif not (word.isdigit() and self.text.startswith(("<", ">"), self.at)):
            command.typed.append(word)
        return False

    def _follow_loops(self, keyword: str) -> None:
        if keyword in ("do", "case"):
            self._loops.append(len(self.found))
        elif keyword in ("done", "esac") and self._loops:
            for command in self.found[self._loops.pop() :]:
                command.in_a_loop = True

    def _redirect(self, command: Command, mark: str) -> None:
        self._skip_blanks()
        target = self._word()
        if mark in ("<<", "<<-"):
            self._awaited.append((target, command))
        elif mark == "<<<":
            command.input = target
        elif mark in _WRITING:
            command.outputs.append(target)
            command.appends |= ">>" in mark

    def _read_here_documents(self) -> None:
        for last_line, command in self._awaited:
            lines = []
            while self.at < len(self.text):
                line = self.text[self.at : (end := self._line_end())]
                self.at = min(end + 1, len(self.text))
                if line.lstrip("\t") == last_line:
                    break
                lines.append(line)
            command.input = "\n".join(lines)
        self._awaited = []

    def _word(self) -> str:
        text, start, parts, quoted = self.text, self.at, [], False
        while self.at < len(text):
            char, pair, begin = text[self.at], text[self.at : self.at + 2], self.at
            if char == '"':
                self.at += 1
                quoted = not quoted
            elif char == "\\":
                self.at = min(self.at + 2, len(text))
                kept = quoted and pair[1:] not in '"\\$`'
                parts.append("" if pair == "\\\n" else pair if kept else pair[1:])
            elif not quoted and (char == "'" or pair == "$'"):
                self.at = begin = text.index("'", begin) + 1
                self._skip_past("'", escapes=char == "$")
                parts.append(text[begin : self.at - 1])
            elif char in "$`=<>" and self._skip_expansion(quoted):
                parts.append(text[begin : self.at])
            elif quoted or char not in _ENDS_A_WORD:
                self.at += 1
                parts.append(char)
            else:
                break
        if quoted or self.at == start:
            raise ValueError
        return "".join(parts)

    def _skip_expansion(self, quoted: bool) -> bool:
        """Pass over `$(...)` and its kin, keeping the commands that they run."""
        mark = self._take(("$((", "${", "$(", "`", *(() if quoted else ("=(", "<(", ">("))))
        start, last, first = self.at, None, len(self.found)
        if mark in ("$((", "${", "=("):
            self._skip_past({"$((": "))", "${": "}", "=(": ")"}[mark])
        elif mark == "`":
            self._skip_past("`", escapes=True)
            inner = _Script(self.text[start : self.at - 1])
            last = inner.read()
            self.found += inner.found
        elif mark:
            last = self.read(")")
        if last:
            last.operator = CAPTURED
        _put_in_a_subshell(self.found[first:])
        return bool(mark)

    def _take(self, marks: tuple[str, ...]) -> str:
        if not self.text.startswith(marks, self.at):
            return ""
        mark = next(mark for mark in marks if self.text.startswith(mark, self.at))
        self.at += len(mark)
        return mark

    def _skip_blanks(self) -> None:
        while self._take((" ", "\t", "\\\n")):
            pass
        if self.text.startswith("#", self.at):
            self.at = self._line_end()

    def _skip_past(self, closer: str, *, escapes: bool = False) -> None:
        while not self.text.startswith(closer, self.at):
            if self.at >= len(self.text):
                raise ValueError
            self.at += 2 if escapes and self.text[self.at] == "\\" else 1
        self.at += len(closer)

    def _line_end(self) -> int:
        end = self.text.find("\n", self.at)
        return len(self.text) if end < 0 else end
