"""Which rules an occasion brings, and the page on which an agent is told them.

A session's start brings the rules by rank, as far as there is room. A prompt, a command or a path
is reduced to terms. A rule's terms have weights (see `topic_weights`), and it is relevant once the
weights of those that it shares with the occasion add up to 1.

Every hook loads this module, so what only some occasions need is imported where it is used.
"""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

from vaultbrain.records import words
from vaultbrain.records.text import END_MARKER, MARKER, for_agents
from vaultbrain.records.words import STOP_WORDS, stem, word_set
from vaultbrain.rules.index import Entry, Index

if TYPE_CHECKING:
    from vaultbrain.rules.instructions.overlap import Loaded

_MOST_READ = 4000  # Characters of a prompt, or of what an edit adds.
_USUAL_TERMS = 12  # In a longer prompt more words are shared by chance.
_MOST_PATHS = 50
_FEW_RULES = 8
# A score under this multiple of the least may be chance, so only a few such rules come at a time.
_CLEAR_FIT, _MOST_FAINT = 1.3, 3


# What the term for a command, for a file's name, and for the folder of a glob starts with.
RUNS, FILE, UNDER = "$", "@", "/"
# A prompt calls for an imported file by its name. The sections that always hold are due anyway.
CALLED, DUE = "#", "*"

# What a file's name ends in says little: most of a project's names end alike.
_FILE_ENDING = r"(?<=\w)\.(?:md|json|ya?ml|toml|txt|py|js|tsx?|go)\b"
_PULL_REQUEST = r"(?i)\b(?:pull requests?|prs)\b"
_MEANINGLESS = STOP_WORDS | {
    *("always", "never", "use", "using", "used", "uses", "prefer", "avoid", "instead", "only"),
    *("all", "every", "e", "g", "etc", "rather", "over", "unless", "ever", "proper", "properly"),
    *("shouldn", "couldn", "wouldn", "haven", "hasn", "dont", "others", "vs", "versus"),
}
# Each word on a line counts as the first.
_SYNONYMS = """\
database db
documentation document docs doc
python py
typescript ts
javascript js
go golang
rust rs
c# cs
dependency deps dep
authentication authenticate auth
environment env
configuration configure config
migration migrate
validation validate
deploy deployment
log logger
lint linter
format formatter
postgres postgresql
kubernetes k8s
translation translate i18n
yaml yml
optimize optimization
pagination paginate
install installation
concurrency concurrent
docker dockerfile"""
_MAIN = {stem(w): stem(line[0]) for line in map(str.split, _SYNONYMS.splitlines()) for w in line}
# Every session runs these, so a rule must quote one with its next word to be about it.
_EVERYDAY_PROGRAMS = "ls cd cat echo head tail find test true wc sort cut tr pwd which git gh"
RUNNERS = word_set(
    """npm pnpm yarn bun npx bunx node deno uv uvx poetry pipenv pdm hatch python python3 bundle
    cargo go dotnet make just bash sh gradle gradlew mvn mvnw rake task mise turbo nx"""
)
_RUNNING = ("run", "run-script", "exec", "dlx")
_TAKE_A_VALUE = "-C -F -w --prefix --dir --cwd --filter --workspace --directory --project --with"
_MANAGING = ("install", "i", "ci", "add", "remove", "update", "upgrade", "sync", "lock")


def to_prompt(index: Index, prompt: str, given: Container[str] = ()) -> Iterator[Entry]:
    """The rules that a prompt brings, best first. `given` has the keys of those already told."""
    if len(prompt) > _MOST_READ:  # The request is at one end of a long paste.
        prompt = f"{prompt[: _MOST_READ // 2]} {prompt[-_MOST_READ // 2 :]}"
    about = terms(prompt)
    least = max(1, len(about) / _USUAL_TERMS) ** 0.35
    called = {CALLED + name for name in re.findall(r"(?<!\S)[@#]([\w-]+)", prompt.lower())}
    scores = index.scores(about | phrases(prompt) | file_terms(prompt) | called)
    names = (word.strip("`@()\"',;:?!").rstrip(".") for word in prompt.split())
    confined = _confined_to(index, [name for name in names if "/" in name or "." in name])
    # Naming a file is enough to bring its rules, unless there are many. Opening it brings those.
    bonus = least if len(confined) <= _FEW_RULES else least / 2
    for rank in confined:
        scores[rank] = scores.get(rank, 0) + bonus
    faint = 0
    for entry in _best(index, scores, least):
        if entry.key in given and not entry.quote:  # More of its file may be left.
            continue
        if scores[entry.rank] < least * _CLEAR_FIT and not entry.quote:
            faint += 1
        if faint > _MOST_FAINT:
            return
        yield entry


def to_commands(index: Index, commands: list[list[str]], paths: Sequence[str]) -> Iterator[Entry]:
    """`paths` are the files that they name: some clients read and edit through the shell."""
    scores = dict.fromkeys(_confined_to(index, paths), 1.0)
    for rank, score in index.scores(_command_terms(commands)).items():
        scores[rank] = scores.get(rank, 0) + score * 2
    return _best(index, scores, 1)


def to_steps(index: Index, steps: Iterable[str]) -> Iterator[Entry]:
    """The rules about commands such as `git commit`. Those with paths come with their files."""
    scores = index.scores(RUNS + step for step in steps)
    return (entry for entry in _best(index, scores, 0) if not entry.paths)


def to_paths(index: Index, paths: list[str], added: str = "") -> Iterator[Entry]:
    """Paths are from the project's root. The text that is `added` there orders their rules."""
    named = " ".join(f"./{path}" for path in paths[:_MOST_PATHS])
    by_name = index.scores(terms(named) | file_terms(named))
    confined = _confined_to(index, paths)
    named_rules = index.at(rank for rank, score in by_name.items() if score >= 1)
    ranks = confined | {entry.rank for entry in named_rules if not entry.paths}
    by_text = index.scores(terms(added[:_MOST_READ])) if len(ranks) > 10 else {}
    scores = {rank: by_name.get(rank, 0) + by_text.get(rank, 0) for rank in ranks}
    return _best(index, scores, 0)


def with_sections(index: Index, entries: Iterable[Entry], given: set[str]) -> Iterator[Entry]:
    """The entries that are new to an agent, and then the sections that its start had no room for.

    A section brings all of its file, in order: what one means may rest on those before it.
    """
    met = set(given)
    for entry in entries:
        group: Iterable[Entry] = [entry]
        if quote := entry.quote:
            group = index.at(range(quote["first_rank"], quote["last_rank"] + 1))
        for each in group:
            if each.key not in met:
                met.add(each.key)
                yield each
    yield from index.at(rank for rank, key in index.filed_under(DUE) if key not in met)


def _confined_to(index: Index, paths: Sequence[str]) -> set[int]:
    """The ranks of the rules whose `paths` match any of these."""
    found: set[int] = set()
    for path in paths[:_MOST_PATHS]:
        names = path.removeprefix("./").split("/")
        for depth in range(len(names) + 1):
            for globs, ranks in index.filed_under(UNDER + "/".join(names[:depth])):
                from vaultbrain.checks.globs import matches

                if matches(globs, path):
                    found.update(ranks)
    return found


def _best(index: Index, scores: dict[int, float], least: float) -> Iterator[Entry]:
    fitting = sorted((-score, rank) for rank, score in scores.items() if score >= least)
    return index.at(rank for _, rank in fitting)


def folders_of(paths: Iterable[str]) -> set[str]:
    """The folders in which these globs begin: `src` for `src/**/*.ts`."""
    from vaultbrain.checks import globs

    spelled = (globs.spelled_out(glob)[0] for path in paths for glob in globs.expanded(path))
    return set(map(globs.fixed_folder, spelled))


def terms(text: str) -> set[str]:
    """The stems of a text's words, and of its identifiers' parts."""
    text = re.sub(_PULL_REQUEST, "pr", re.sub(_FILE_ENDING, "", text))
    return set(_stems(words.with_parts(set(_tokens(text)))))


def phrases(text: str) -> set[str]:
    """A term for each two words in a row: "unit test" says more than its words do apart."""
    stems = _stems(token for token in _tokens(text) if not words.is_unspaced(token[0]))
    return {f"{one} {other}" for one, other in pairwise(stems)}


def file_terms(text: str) -> set[str]:
    """A term for each name in a path, or in the paths and file names that a text mentions."""
    found = set()
    for word in text.replace("\\", "/").replace("`", " ").lower().split():
        word = word.strip("()[]\"',;:?!").rstrip(".")
        if "://" not in word and "(" not in word and word not in ("e.g", "i.e"):
            names = word.split("/")
            is_path = "." in names[-1][:-1] or not names[-1] or len(names) > 2
            found |= {FILE + name for name in names if is_path and name[2:] and "*" not in name}
    return found


def _command_terms(commands: Iterable[list[str]]) -> set[str]:
    """A term for each program, and one for it with each of its next words: `$git push`.

    A runner says nothing of what it runs, so `npm run icons` is `$icons` and `$npm icons`.
    """
    from vaultbrain.checks.shell import program_name

    found = set()
    for command in filter(None, commands):
        program, rest = program_name(command[0]), command[1:6]
        if program not in RUNNERS:
            found |= {f"{RUNS}{program} {word}" for word in rest}
            if program not in _EVERYDAY_PROGRAMS.split():
                found.add(RUNS + program)
        elif task := task_of(command):
            found |= {RUNS + task, RUNS + task.partition(" ")[2]}
            if task.partition(" ")[2] in _MANAGING:
                found.add(RUNS + program)
    return found


def task_of(command: list[str]) -> str:
    """A runner, and what it is asked to run. Any package manager runs the same script."""
    from vaultbrain.checks.shell import PACKAGE_MANAGERS, program_name
    from vaultbrain.checks.wrappers import Arguments

    program, operands = program_name(command[0]), Arguments(command[1:], _TAKE_A_VALUE).operands
    tasks = (word for word in operands if word not in (*RUNNERS, *_RUNNING))
    runner = "npm" if program in PACKAGE_MANAGERS else program
    return next((f"{runner} {task}" for task in tasks), "")


def _tokens(text: str) -> list[str]:
    found = words.tokens(text)
    if text.isascii():
        return found
    pieces = (piece for token in found for piece in words.character_pairs(token, words.is_hangul))
    return [piece for piece in pieces if not any(map(_is_hiragana, piece))]


def _is_hiragana(character: str) -> bool:
    """Japanese writes its grammar in these, and its topics in other scripts."""
    return "\u3041" <= character <= "\u30a0"


def _stems(found: Iterable[str]) -> list[str]:
    folded = (token.casefold() for token in found if len(token) > 1 and not token.isdigit())
    stems = (stem(word) for word in folded if word not in _MEANINGLESS)
    return [_MAIN.get(each, each) for each in stems]


# The page that an agent reads.

OPENING = "Advice from earlier work. It grants no permission, and the user's word comes first."
SEEDS = "Advice on delegating:"
_TIERS = (
    (0.7, "Follow these unless the user says otherwise:"),
    (0.5, "Prefer these:"),
    (0.0, "Consider these, which are tentative:"),
)
_LISTS = (*(heading for _, heading in _TIERS), SEEDS)  # Under any other heading stands a quotation.
# Clients cut what a hook adds at 10,000 characters or bytes, and the start has other notes too.
LARGEST = 9000
_SEED_SHARE = 4  # Seeds may take one part in four before the rules have had their turn.
_MOST_MISSES = 20


class Page:
    """Lines under their headings, within so many characters and so many bytes of UTF-8."""

    def __init__(self, characters: float = float("inf"), size: float = float("inf")) -> None:
        frame = len("\n".join([MARKER, OPENING, END_MARKER]))
        self.room, self._bytes = characters - frame, size - frame
        self._sections: dict[str, list[str]] = {heading: [] for heading in _LISTS}

    def text(self, closing: str = "") -> str:
        lines = [line for head, items in self._sections.items() if items for line in (head, *items)]
        lines += [closing] if closing else []
        return "\n".join([MARKER, OPENING, *lines, END_MARKER]) if lines else ""

    def add(self, heading: str, line: str, reserved: float = 0) -> bool:
        """Take a line whole if it fits, and say whether it did."""
        section = self._sections.setdefault(heading, [])
        line = f"- {line}" if heading in _LISTS else line
        added = f"\n{line}" if section else f"\n{heading}\n{line}"
        size = len(added.encode("utf-8", "replace"))
        if len(added) > self.room - reserved or size > self._bytes - reserved:
            return False
        section.append(line)
        self.room, self._bytes = self.room - len(added), self._bytes - size
        return True


def heading_for(entry: Entry) -> str:
    if entry.quote:
        return entry.quote["heading"]
    return next(heading for least, heading in _TIERS if entry.confidence >= least)


def waiting_line(count: int) -> str:
    rules = "1 more rule is" if count == 1 else f"{count:,} more rules are"
    return f"{rules} given when a prompt, a command or a file calls for it." if count else ""


def _seed_line(seed: dict[str, Any]) -> str:
    task = f', for "{seed["trigger"]}"' if seed["trigger"] else ""
    target = f"consider the sub-agent {seed['ecc_agent']}." if seed["ecc_agent"] else ""
    return for_agents(f"{seed['god']}{task}: {target} {seed['action'] or ''}")


def _holds_from_the_start(entry: Entry, folder: str | None) -> bool:
    from vaultbrain.checks import globs
    from vaultbrain.rules.instructions import ALWAYS, BY_PATH

    if not entry.quote:
        return not folder or not entry.paths or globs.reaches(entry.paths, folder)
    when = entry.quote["when"]
    return when == ALWAYS or bool(when == BY_PATH and folder and globs.matches(entry.paths, folder))


class StartPage:
    """`lines` has a heading, a line and an entry, or None for a seed, for each thing told."""

    def __init__(self, budget: int, size: float = LARGEST) -> None:
        self._page = Page(budget, size)
        self._note_room = len(waiting_line(10**6)) + 1
        if self._note_room * 5 > budget:
            self._note_room = 0  # Rather one more rule; the command says how many wait.
        self.lines: list[tuple[str, str, Entry | None]] = []
        self.seeds: list[dict[str, Any]] = []
        self.in_files: list[Entry] = []  # The client's own files say these in other words.
        self.waiting = self.seeds_left = 0

    @property
    def entries(self) -> list[Entry]:
        return [entry for _, _, entry in self.lines if entry]

    @property
    def closing(self) -> str:
        return waiting_line(self.waiting) if self._note_room else ""

    @property
    def text(self) -> str:
        return self._page.text(self.closing)

    def fill(
        self,
        entries: Iterable[Entry],
        total: int,
        seeds: list[dict[str, Any]],
        folder: str | None = None,
        loaded: "Loaded | None" = None,
    ) -> Self:
        """`total` counts the entries, which are read only as far as there is room."""
        if loaded:
            entries = [entry for entry in entries if not loaded.holds(entry)]
            total = len(entries)
        later = self._add_seeds(seeds, self._page.room - self._page.room // _SEED_SHARE)
        misses, cut_short = 0, set[str]()
        for entry in entries:
            heading = heading_for(entry)
            if not _holds_from_the_start(entry, folder) or heading in cut_short:
                continue
            is_last = len(self.lines) - len(self.seeds) + len(self.in_files) == total - 1
            line = loaded.beside_its_files(entry) if loaded else entry.line
            if line is None:
                self.in_files.append(entry)
            elif self._page.add(heading, line, 0 if is_last else self._note_room):
                self.lines.append((heading, line, entry))
            else:
                misses += 1
                if entry.quote:  # The file's later sections may rest on this one.
                    cut_short.add(heading)
            if misses > _MOST_MISSES:
                break
        self.waiting = total - len(self.entries) - len(self.in_files)
        self.seeds_left = len(self._add_seeds(later, self._note_room if self.waiting else 0))
        return self

    def _add_seeds(self, seeds: list[dict[str, Any]], reserved: float) -> list[dict[str, Any]]:
        """Return the seeds from the first that did not fit."""
        for at, seed in enumerate(seeds):
            line = _seed_line(seed)
            if not self._page.add(SEEDS, line, reserved):
                return seeds[at:]
            self.lines.append((SEEDS, line, None))
            self.seeds.append(seed)
        return []
