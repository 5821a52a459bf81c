"""Whether one sentence repeats or contradicts another. In doubt, they are unrelated.

This knows only negations, contrasts ("X instead of Y") and tools that are rivals. An agent can say
more with `repeats` and `replaces`, and a person with `rules reinforce` and `rules contradict`.
"""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

from vaultbrain.records.rule import APPROVAL, CORRECTION, INFERRED, Rule, applies, as_approved
from vaultbrain.records.words import as_typed, stem, word_set
from vaultbrain.rules.book import RuleBook, is_archived

REPEATS, CONTRADICTS = "repeats", "contradicts"
FROM_A_PERSON = (CORRECTION, INFERRED, APPROVAL)

Words = tuple[str, ...]

# A project chooses one from each line.
_CHOICES = """\
npm pnpm yarn bun
pip uv poetry pipenv pdm conda
jest vitest mocha jasmine ava
pytest unittest nose
playwright cypress selenium puppeteer
rspec minitest
maven gradle
webpack vite parcel rollup
docker podman
mypy pyright
axios fetch ky
httpx requests aiohttp
moment dayjs date-fns luxon
zod yup joi valibot
redux zustand mobx jotai
tabs spaces
single double
snake_case camelcase pascalcase kebab-case
british american"""
RIVALS = [line.split() for line in _CHOICES.splitlines()]

_TOOLS = """
    npm npx pnpm yarn bun deno pip pip3 uv poetry pipenv pdm conda venv virtualenv cargo maven mvn
    gradle bazel cmake makefile webpack vite parcel rollup esbuild docker podman kubectl helm
    terraform ansible eslint prettier biome ruff black yapf flake8 pylint isort mypy pyright clippy
    rustfmt gofmt rubocop grep ripgrep rg sed curl wget sudo brew apt python3"""
TOOLS = frozenset(_TOOLS.split())

# The earlier one wins a tie. A rule with none of these words is a "convention".
_CATEGORY_WORDS = {
    "testing": "test tests testing pytest jest vitest playwright mock mocks fixtures coverage",
    "tooling": f"{_TOOLS} lint linter formatter lockfile dependency dependencies ci",
    "style": "tabs spaces indent quotes semicolons comments docstrings naming names imports",
    "api": "api apis endpoint endpoints graphql grpc openapi http json",
    "architecture": "layer layers services modules components classes inheritance migrations",
}

NEGATIONS = word_set(
    """not never don't dont doesn't doesnt no stop avoid shouldn't shouldnt mustn't mustnt cannot
    can't cant isn't isnt aren't arent won't wont nicht nie niemals kein keine keinen nunca jamás
    não pas jamais non mai niet nooit geen inte ikke aldrig nigdy jangan не нельзя никогда
    不 别 別 勿"""
)
NEGATIVE_ENDINGS = ("ない", "ません", "禁止")
_CHOOSING = frozenset(("use", "using", "prefer", "favour", "favor", "用"))
# A rule says the same without these.
FILLERS = _CHOOSING | word_set(
    """always ever do does is are be can should must will please we you the a an here directly
    immer verwende benutze siempre sempre usa toujours utilise ne всегда используй
    要 请 使"""
)
_INSTEAD = re.compile(
    r" (?:instead of|rather than|in place of|and not|(?:an)?statt|e[nm] vez de|en lugar de"
    r"|au lieu de|invece di|вместо|而 不 是) "
)
_ASIDES = re.compile(r" (?:from now on|going forward|in this (?:repo|project)|以 后 都)(?= )")
_CLAUSE_END = re.compile(r"[,;.:] | - |，| but ")
_OPPOSITE_PAIRS = word_set(
    """before/after with/without enable/disable enabled/disabled on/off true/false include/exclude
    allowed/forbidden allowed/banned allowed/disallowed required/optional required/forbidden
    if/unless above/below inside/outside first/last vor/nach mit/ohne con/sin com/sem avec/sans
    avant/après antes/después antes/depois до/после 前/後 前/后"""
)
OPPOSITES = {frozenset(pair.split("/")) for pair in _OPPOSITE_PAIRS}
# What stands on each side of these can change places and mean the same.
_JOINING = word_set("and or nor then und oder y o et ou e и или 和 或 と")
_LONGEST_CHOICE = 5  # Words.
# A project has one amount or one version of each of these.
_MEASURED = frozenset(map(stem, ("spaces", "characters", "columns", "python", "node", "java")))
_RIVALS_OF = {stem(name): frozenset(map(stem, group)) for group in RIVALS for name in group}


class Meaning:
    """A sentence as the stems of what it asks for (`wanted`) and forbids (`shunned`), in order."""

    def __init__(self, sentence: str) -> None:
        sentence = re.sub(r"(?i)^no[,.!] ", "", sentence)
        sentence = re.sub(r"(?i)^(do not|don['’]?t):", r"\1", sentence)  # A heading over its item.
        self.words = as_typed(sentence)
        rule, _, reason = sentence.replace("force-push", "force push").partition(" because ")
        self.reason = as_typed(reason)
        wanted: list[str] = []
        shunned: list[str] = []
        is_contrast = False
        for clause in map(as_typed, _CLAUSE_END.split(rule)):
            asked, forbidden = _sides(clause)
            if shunned and not wanted and (len(asked) == 1 or asked[1:2] == ("or",)):
                asked, forbidden = (), asked  # "Never use npm, yarn or bun" goes on with the ban.
            wanted += _stems(asked)
            if forbidden is not None:
                shunned += _stems(forbidden) or ["not"]
                is_contrast |= bool(asked) or clause[:1] == ("not",)
        self.wanted = tuple(wanted)
        # "Use single quotes, not double quotes" does not forbid quotes.
        self.shunned = tuple([word for word in shunned if word not in wanted] or shunned)
        # "Use pnpm" rules out npm whether it says so or not.
        self.also_shunned = tuple(word for word in self.shunned if word not in rivals_of(wanted))
        # "Use Kysely, not Knex" bans Knex, but "In tests, never use Knex" does so only there.
        is_outright = is_contrast or not wanted or not self.also_shunned
        self.banned = self.shunned if is_outright else ()
        self.stems = {*_stems(self.words), *wanted, *shunned, *rivals_of(wanted)}

    @property
    def key(self) -> tuple[Words, ...]:
        """Equal for sentences that say just the same, and give the same reason."""
        if not (self.wanted or self.shunned):
            return (self.words,)
        return self.wanted, self.also_shunned, self.reason


meaning_of = lru_cache(maxsize=32768)(Meaning)


def compare(sentence: str, earlier: str) -> str | None:
    """REPEATS, CONTRADICTS or None. Half of `earlier` can repeat it, but not the other way."""
    new, old = meaning_of(sentence), meaning_of(earlier)
    if new.words == old.words:
        return REPEATS
    if new.stems.isdisjoint(old.stems):
        return None
    if _says_again(new, old):
        # The same words in another order may mean something that the stems do not show.
        return None if sorted(new.words) == sorted(old.words) else REPEATS
    if _negated(new.words, old.words) or _exchanged(new.words, old.words):
        return CONTRADICTS
    if _forbids(new, old) or _forbids(old, new) or _chooses_otherwise(new, old):
        return CONTRADICTS
    return None


def rivals_of(stems: Iterable[str]) -> set[str]:
    """The stems of all that is an alternative to any of these: npm, pnpm, yarn and bun for npm."""
    return {rival for each in stems for rival in _RIVALS_OF.get(each, ())}


def guess_category(sentence: str) -> str:
    """A category only groups rules in lists, and `rules edit` changes it."""
    words = set(as_typed(sentence))
    counts = {name: len(words.intersection(its.split())) for name, its in _CATEGORY_WORDS.items()}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] else "convention"


def _stems(words: Words) -> list[str]:
    return [stem(word) for word in words if word not in FILLERS]


def _sides(clause: Words) -> tuple[Words, Words | None]:
    """The words of a clause that ask for something, and those that forbid something, if any do."""
    text = _ASIDES.sub("", f" {' '.join(clause)} ")
    if clause[:1] in (("prefer",), ("favour",), ("favor",)):
        text = re.sub(" (?:over|to) ", " instead of ", text, count=1)
    elif not _CHOOSING.isdisjoint(clause[:2]) and NEGATIONS.isdisjoint(clause[:2]):
        text = text.replace(" not ", " instead of ", 1)  # "Use pnpm not npm"
    chosen, *others = _INSTEAD.split(text, maxsplit=1)
    words, rest = tuple(chosen.split()), tuple(" ".join(others).split())
    opening = next((at for at, word in enumerate(words) if word not in FILLERS), len(words))
    if not NEGATIONS.isdisjoint(words[opening : opening + 1]):
        return rest, words[opening + 1 :]
    return words, rest if others else None


def _says_again(new: Meaning, old: Meaning) -> bool:
    """The new sentence asks for nothing more than the old."""
    if not new.wanted:
        return bool(new.banned) and new.banned == old.banned
    # "Use Kysely" repeats "Use Kysely, not Knex".
    left_unsaid = not new.also_shunned and len(old.banned) == 1
    return new.wanted == old.wanted and (left_unsaid or new.also_shunned == old.also_shunned)


def _forbids(one: Meaning, other: Meaning) -> bool:
    """One forbids all that the other asks for."""
    asked, banned = set(other.wanted), set(one.banned) - {"or"}
    among_rivals = asked <= banned <= _RIVALS_OF.keys()  # "Never use npm or yarn", "Use yarn"
    return bool(asked) and (asked == banned or among_rivals)


def _chooses_otherwise(new: Meaning, old: Meaning) -> bool:
    """They ask for the same but for one tool, or one number."""
    ours, theirs = _differing(new.wanted, old.wanted)
    # In "Use tabs, not spaces in Go" the condition may be the whole sentence's.
    if len(ours) != 1 or len(theirs) != 1 or max(len(new.shunned), len(old.shunned)) > 1:
        return False
    if ours[0][0].isdigit() and theirs[0][0].isdigit():
        return not _MEASURED.isdisjoint(new.wanted)
    return theirs[0] in rivals_of(ours)


def _exchanged(one: Words, other: Words) -> bool:
    """Two things have changed places, as in "tabs to spaces" and "spaces to tabs"."""
    one, other = _differing(one, other)
    if sorted(one) != sorted(other):
        return False
    for first in range(1, _LONGEST_CHOICE + 1):
        for last in range(1, _LONGEST_CHOICE + 1):
            between = one[first:-last]
            if not _JOINING.issuperset(between) and other == one[-last:] + between + one[:first]:
                return True
    return False


def _negated(one: Words, other: Words) -> bool:
    """All that differs is a "not", or one word for its opposite."""
    one, one_ends_in_not = _without_ending(one)
    other, other_ends_in_not = _without_ending(other)
    if one_ends_in_not != other_ends_in_not:
        return one == other
    fewer, more = sorted(_differing(_without_fillers(one), _without_fillers(other)), key=len)
    if not fewer:
        return bool(more) and NEGATIONS.issuperset(more)
    pair = frozenset((*fewer, *more))
    is_one_flag = len({word.replace("--no-", "--") for word in pair}) == 1
    return len(more) == 1 and (pair in OPPOSITES or is_one_flag)


def _without_fillers(words: Words) -> Words:
    bare = (word.removeprefix("n'") for word in words)
    return tuple(word for word in bare if word not in FILLERS)


def _without_ending(words: Words) -> tuple[Words, bool]:
    """Japanese says "not" in the kana that end a sentence."""
    end = len(words)
    while end and ("\u3041" <= words[end - 1] <= "\u309f" or words[end - 1] in ("禁", "止")):
        end -= 1
    ending = "".join(words[end:])
    return words[:end], any(mark in ending for mark in NEGATIVE_ENDINGS)


def _differing(one: Words, other: Words) -> tuple[Words, Words]:
    """What is left of each without the words that both start with, and that both end with."""
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    while one and other and one[-1] == other[-1]:
        one, other = one[:-1], other[:-1]
    return one, other


def match(
    book: RuleBook,
    words: Mapping[str, Any],
    project: str,
    now: datetime,
    given: Mapping[str, Rule] | None = None,
) -> tuple[Rule | None, list[str]]:
    """Return the best rule that a signal repeats, and the ids of those it contradicts.

    "Use Kysely" repeats "Use Kysely, not Knex" only for someone whose agents are given that rule.
    In a team, `given` has those rules, in the words that the agents get. A rule is compared by
    those words, or by its approved ones: a teammate's waiting edit must not decide the match.
    """
    given = given or {}
    repeated, opposed, meaning = [], [], meaning_of(words["rule"])
    for stored in book.rules.values():
        is_protected = book.protects(stored) and stored.get("approved")
        rule = given.get(stored["id"]) or (as_approved(stored) if is_protected else stored)
        is_relevant = applies(rule, project, words["stacks"]) and _paths(rule) == _paths(words)
        if not (is_relevant and (found := compare(words["rule"], rule["rule"]))):
            continue
        archived, theirs = is_archived(rule, now, book.policy), meaning_of(rule["rule"])
        if found == REPEATS and rule.get("removed") not in ("merged", "forgotten"):
            exact = theirs.words == meaning.words
            shared = book.policy.mode != "team" or rule.get("approved") or rule.get("personal")
            familiar = (shared or rule["id"] in given) and not (archived or rule.get("held"))
            if exact or familiar or theirs.key == meaning.key:
                order = (archived, rule["project"] != project, not exact, rule["id"])
                repeated.append((order, rule))
        elif found == CONTRADICTS and not archived and not _is_conditional(rule):
            opposed.append(rule)
    best = book.rules[min(repeated, key=lambda each: each[0])[1]["id"]] if repeated else None
    if best and best["project"] != project and is_archived(best, now, book.policy):
        best = None  # Saying it here must not bring it back everywhere.
    # One project's exception weakens a promoted rule once, however often it is said.
    beaten = best.get("overrides", ()) if best else ()
    opposed = [r for r in opposed if r["project"] == project or r["id"] not in beaten]
    return best, sorted(rule["id"] for rule in opposed)


def outranked(book: RuleBook, source: str, against: list[str]) -> bool:
    """What was only observed or suggested does not speak against what a person said."""
    opposed = (book.rules[name] for name in against)
    is_said = any(rule.get("stated") or rule.get("approved") for rule in opposed)
    return is_said and source not in FROM_A_PERSON


def personal_first(rules: list[Rule], project: str) -> list[Rule]:
    """Without the shared rules that a personal one opposes, whichever of them came first."""
    own = [rule for rule in rules if rule.get("personal") and rule["project"] == project]

    def is_opposed(rule: Rule) -> bool:
        in_same_paths = (mine for mine in own if _paths(mine) == _paths(rule))
        return any(compare(mine["rule"], rule["rule"]) == CONTRADICTS for mine in in_same_paths)

    return [r for r in rules if r.get("personal") or _is_conditional(r) or not is_opposed(r)]


def twin_key(rule: Rule) -> object:
    """Equal for rules that tell an agent the same thing."""
    return meaning_of(rule["rule"]).key, rule.get("trigger") or "", _paths(rule)


def _is_conditional(rule: Rule) -> bool:
    """A trigger says when a rule holds, unless it is only a heading in an instruction file."""
    return bool(rule.get("trigger")) and rule["source"] != "instruction file"


def _paths(words: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(sorted(words.get("paths") or ()))
