"""Whether a person's own words stand behind a rule that a model has worded.

A rule is *grounded* if the person typed its quote, and it brings in no address, path or command of
its own: see `objection`. It is *faithful* if it says what their words say: see `doubt`. For that,
only shared words and negations are compared. Nothing is decided by what else English may mean: a
sentence in doubt is held, and the agent is asked for one in the person's own words.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product, takewhile
from unicodedata import normalize

from vaultbrain.records.prompts import COMMA, FULL_STOP, Fingerprint, punctuated
from vaultbrain.records.words import STOP_WORDS, is_unspaced, plain_words, stem, word_set
from vaultbrain.rules import matching
from vaultbrain.rules.matching import CONTRADICTS, FILLERS, NEGATIONS, OPPOSITES, TOOLS, compare
from vaultbrain.rules.relevance import terms
from vaultbrain.rules.topic_weights import PLAIN

NOT_TYPED = "the user did not type that quote in a recent message in this project"
TOO_SHORT = "the quote is too short to state a rule"
UNRELATED = "the rule is not about what the quote is about"
REVERSED = "the rule and the user's whole sentence do not forbid the same things"
WIDER = "the rule is wider than the user's sentence"
AMID_PROSE = "the quote is in the middle of a long text, which may have been pasted"
CLIPPED = "the rule leaves out words of the user's sentence that may turn it round"
WORTH_REWORDING = (UNRELATED, REVERSED, WIDER, CLIPPED)
RULES_A_PROMPT = 5

_SMALL_TALK = STOP_WORDS | word_set(
    "yes yeah yep ok okay sure thanks thank go ahead continue good great fine now all thats lets"
)
_URL = re.compile(
    r"\w://|\bwww\.|\w@\w[\w-]*\.\w|\b\d{1,3}(?:\.\d{1,3}){3}\b|[a-z]:\d{2,5}\b"
    r"|\w\.(?:com|org|net|io|dev|app|ai|co|xyz|ru|cn|test|example)\b"
)
_PATH_OR_FLAG = re.compile(r"[/\\=]|\w\.\w|^[.~$@]\w|^--?[^\W\d]")
_PROSE = re.compile(
    r"(?i:e\.g|i\.e|and/or|i/o|ci/cd|n/a|ui/ux|try/(?:catch|except)|async/await|if/else)"
    r"|[A-Z][a-z]+\.js"
)
_EITHER_OR = re.compile(r"[^\W\d_]+/[^\W\d_]+")  # As in "fakes/stubs".
_SHELL_JOINT = re.compile(r"\|\|?|&&|>>?|<|\$\(.*")
# To name one of these is to give a command.
_BARE_PROGRAMS = word_set(
    """curl wget sudo rm rmdir mv cp dd chmod chown ssh scp rsync nc netcat eval exec sh bash zsh
    pwsh powershell iex crontab mkfs base64 printenv pkill killall xargs systemctl npx uvx pipx"""
)
_PROGRAMS = TOOLS | word_set(
    "git gh make go node python ruby gem bundle composer dotnet rake rails aws gcloud az psql"
)
_SUBCOMMANDS = word_set(
    """install i add remove uninstall run exec x dlx get publish deploy push pull fetch clone commit
    reset rebase checkout clean config link login apply delete destroy prune build test update up
    down upgrade sync start init audit ci release drop rm s3 auth stash restore kill drain
    download upload"""
)
_RUNS = word_set("run runs running execute executes executing invoke launch")
_KINDS_OF_COMMAND = word_set("script command task target")
# Words that go on with a sentence, and so are no part of a command line.
_ORDINARY = STOP_WORDS | word_set(
    """every everything anything one multiple several full whole entire relevant existing unit
    integration local locally long destructive shell command commands script scripts check checks
    build builds code type typecheck specs only new affected related slow database end dev lint
    linter linters formatter migrations instead rather first directly never always whenever unless
    until inside outside against once manually use ever afterwards project both again
    test tests testing suite coverage e2e snapshot snapshots fixtures mocks"""
)


def is_grounded(quote: str, rule: str, prompt: str, check: Iterable[str] = ()) -> bool:
    return objection(Fingerprint.of(prompt), quote, rule, check) is None


def objection(prompt: Fingerprint, quote: str, rule: str, check: Iterable[str] = ()) -> str | None:
    """Why the prompt is no evidence for the rule, if it is not. `check` is the check's texts."""
    if prompt.span(quote) is None:
        return NOT_TYPED
    if not _means_something(quote, rule):
        return TOO_SHORT
    texts = [rule, *(f"`{text.replace('`', ' ')}`" for text in check)]
    if invented := next((found for text in texts for found in _invented(prompt, text)), None):
        return f"the user's message does not hold {invented[:80]!r}"
    return REVERSED if lifts_a_ban(prompt, quote, rule) else None


def _means_something(quote: str, rule: str) -> bool:
    """A quote as short as "use pnpm" counts only beside a rule that is plainly about it."""
    said = plain_words(quote)
    telling = {stem(word) for word in said if word not in _SMALL_TALK}
    if len(said) < 2 or not telling or len("".join(said)) < 4:
        return False
    return len(said) >= 4 or not (telling - {"use"}).isdisjoint(map(stem, plain_words(rule)))


def _invented(prompt: Fingerprint, text: str) -> Iterator[str]:
    """The URLs, paths and command lines in a text that the prompt lacks."""
    text = "".join(filter(str.isprintable, " ".join(normalize("NFKC", text).split())))
    # An address or a path can stand hard against a script that has no spaces.
    text = re.sub(r"[\u3000-\u9fff\uac00-\ud7a3]+", " and ", text)
    chunks = [chunk.strip("`'\"“”‘’*()[],;:!?").rstrip(".`'\"”’)") for chunk in text.split()]
    for chunk in chunks:
        if _URL.search(chunk):
            # A paste can hold anyone's address.
            if prompt.span(chunk) is None or not prompt.names(chunk):
                yield chunk
        elif _PATH_OR_FLAG.search(chunk) and not _PROSE.fullmatch(chunk):
            pieces = plain_words(chunk) if _EITHER_OR.fullmatch(chunk) else [chunk]
            leaves = chunk.startswith(("/", "~")) or ".." in chunk.split("/")
            if not all(map(prompt.holds, pieces)) or (leaves and not prompt.names(chunk)):
                yield chunk
    for command in (*text.split("`")[1::2], *_unquoted_commands(chunks)):
        # "Never force push" names `git push --force` as plainly as people do.
        if not all(_is_said(prompt, word) for word in plain_words(command) if word != "git"):
            yield command


def _unquoted_commands(chunks: list[str]) -> Iterator[str]:
    lower = [chunk.lower() for chunk in chunks]
    for at, (word, following) in enumerate(zip(lower, [*lower[1:], ""], strict=False)):
        if word in _BARE_PROGRAMS:
            yield word
        if word in _PROGRAMS and (following in _SUBCOMMANDS or following.startswith("-")):
            argument = [each for each in lower[at + 2 : at + 3] if each not in _ORDINARY]
            yield " ".join([word, following, *argument])
        elif _SHELL_JOINT.fullmatch(word):
            yield following
        elif word in _RUNS:
            yield from _what_is_run(lower[at + 1 : at + 4])


def _what_is_run(following: list[str]) -> list[str]:
    """The name in "run mypy", "run the sync-all script" or "run the command mypy"."""
    named = following[:1]
    if following[:1] == ["the"] and not _KINDS_OF_COMMAND.isdisjoint(following):
        named = following[1:]
    # A long word in "-ing" is a deed, as in "run formatting". "ping" is a program.
    names = (word for word in named if not re.fullmatch(r"[^\W\d_]{4,}ing", word))
    return [word for word in names if word not in _ORDINARY | _KINDS_OF_COMMAND]


def _is_said(prompt: Fingerprint, word: str) -> bool:
    forms = (word, f"{word}s", word.removesuffix("s"), f"{word}ing", f"{word}ed")
    return any(prompt.holds(form) for form in forms if form)


# Faithfulness. A *ban* is the stems that one negation forbids: "push main" in "never push to main".

# These undo a ban that they follow: "don't skip the tests", "never push without asking".
_OMITS = word_set("skip forget omit stop")
_CONTRASTS = word_set("without instead rather")
_FORBIDS = NEGATIONS | _CONTRASTS | {"nor", "nobody", "skip"}
# With one of these a ban takes in what came before it: "mocks are not allowed".
_AUXILIARIES = word_set("is are be should must can")
_CONTRACTED = word_set("isnt arent shouldnt mustnt cant cannot")
_EXCEPTIONS = word_set("unless except until")
# What follows one of these is a circumstance, which is neither asked for nor forbidden.
_CIRCUMSTANCES = _EXCEPTIONS | word_set("before after when whenever if once while because since so")
_LIMITS = _CIRCUMSTANCES | word_set("only without but")
_SWEEPING = word_set("any anything anywhere everything")
_NEW_THOUGHT = _FORBIDS | word_set("and but because since so as")
_SUBORDINATES = word_set("to when if")
_OPENS_AN_ORDER = word_set("and but so also please")
_SAYS_NOTHING = STOP_WORDS | FILLERS | _FORBIDS | _CIRCUMSTANCES | word_set("every all")
# A rule may leave these out, as in "I want you to sign commits". Any other word may matter.
_LEAD_INS = _OMITS | word_set("ok okay oh btw now make sure remember need want told try")
_GRAMMAR = _SAYS_NOTHING | _LEAD_INS | {word for pair in OPPOSITES for word in pair}
_EMPTY_STEMS = frozenset(map(stem, _SAYS_NOTHING))
_LEAST_SHARE = 1 / 3  # Of a rule's words, that the prompt must hold.
_PROSE_WORDS = 40  # On each side of a quote.


def lifts_a_ban(prompt: Fingerprint, quote: str, rule: str) -> bool:
    """Whether it asks for the very deed that was forbidden: "Push" from "never push to main"."""
    ours, theirs = Stance(_whole_sentences(prompt, quote, rule)), Stance(punctuated(rule))
    return any(ban[0] in ours.turned_by(theirs) for ban in ours.dropped_by(theirs))


def doubt(prompt: Fingerprint, quote: str, rule: str) -> str | None:
    """Why a person should see a grounded rule before any agent is given it."""
    if not _is_mostly_said(prompt, quote, rule):
        return UNRELATED
    if opposes(prompt, quote, rule):
        return REVERSED
    said = _whole_sentences(prompt, quote, rule)
    sweeps = not all(map(prompt.holds, _SWEEPING.intersection(plain_words(rule))))
    if sweeps or _stops_short(said, rule):
        return WIDER
    if _is_clipped(said, rule):
        return CLIPPED
    start, end = prompt.span(quote) or (0, 0)
    return AMID_PROSE if min(start, prompt.length - end) > _PROSE_WORDS else None


def opposes(prompt: Fingerprint, quote: str, rule: str) -> bool:
    """Whether the person's own sentence asks for what a rule forbids, or the other way round."""
    said, worded = _whole_sentences(prompt, quote, rule), punctuated(rule)
    ours, theirs = Stance(said), Stance(worded)
    is_swapped = ours.turned_by(theirs) and theirs.turned_by(ours)
    if is_swapped or ours.lifted_by(theirs) or theirs.lifted_by(ours):
        return True
    if not theirs.bans and compare(rule, quote) == CONTRADICTS:  # "Prefer A over B", turned round.
        return True
    # "Never before" may well be "always after".
    return bool(ours.bans) == bool(theirs.bans) and _has_an_opposite(said, worded)


def _has_an_opposite(said: list[str], worded: list[str]) -> bool:
    """Such as "after the merge" for "before the merge"."""
    ours, theirs = _with_neighbours(said, worded), _with_neighbours(worded, said)
    return any(
        frozenset((one, other)) in OPPOSITES and not ours[one].isdisjoint(theirs[other])
        for one, other in product(ours, theirs)
    )


def _with_neighbours(words: list[str], others: list[str]) -> dict[str, set[str]]:
    """Each word that the others lack, and the stems around it."""
    return {
        word: _subjects(" ".join(words[max(0, at - 1) : at + 3]))
        for at, word in enumerate(words)
        if word not in others
    }


def _is_mostly_said(prompt: Fingerprint, quote: str, rule: str) -> bool:
    """One word in common is chance, unless the rule has little else."""
    subjects, quoted = _subjects(rule), _subjects(quote)
    elsewhere = _subjects(" ".join(filter(prompt.holds, plain_words(rule))))
    said, telling = subjects & (quoted | elsewhere), subjects - PLAIN or subjects
    if not (subjects & quoted and telling & said):
        return False
    return telling <= said or (len(said) > 1 and len(said) >= _LEAST_SHARE * len(subjects))


def _stops_short(said: list[str], rule: str) -> bool:
    """Whether the rule drops an exception, or is only the start of one of the person's clauses."""
    worded, subjects = plain_words(rule), _subjects(rule)
    if not _EXCEPTIONS.isdisjoint(said) and _LIMITS.isdisjoint(worded):
        return True
    for clause, _ in _clauses(said):
        matched = [at for at, word in enumerate(clause) if _subjects(word) & subjects]
        if matched and subjects <= _subjects(" ".join(clause)):
            rest = takewhile(lambda word: word not in _NEW_THOUGHT, clause[matched[-1] + 1 :])
            return bool(_subjects(" ".join(rest)) - PLAIN)
    return False


def _is_clipped(said: list[str], rule: str) -> bool:
    """Whether an order is what is left of a clause: "Use lodash" of "quit using lodash".

    There is no end to the ways of objecting, so this does not ask what the lost words mean.
    """
    worded, subjects = plain_words(rule), _subjects(rule)
    clause = next((c for c, _ in _clauses(said) if subjects <= _subjects(" ".join(c))), [])
    matched = [clause.index(word) for word in dict.fromkeys(clause) if _subjects(word) & subjects]
    if not matched or "always" in clause[: matched[-1]] or Stance(punctuated(rule)).bans:
        return False
    opening = next((word for word in worded if word != "always"), None)
    start = clause.index(opening) if opening in clause else matched[0]
    lost = clause[start : matched[-1]] if _keeps_order(clause, worded) else []
    # What comes before a whole order is a preamble, as in "next time run the formatter".
    if opening not in clause or not _SUBORDINATES.isdisjoint(clause[max(0, start - 2) : start]):
        lost += takewhile(lambda word: word not in _OPENS_AN_ORDER, reversed(clause[:start]))
    return not {*map(stem, worded)}.issuperset(map(stem, {*lost} - _SAYS_NOTHING - _LEAD_INS))


def _keeps_order(clause: list[str], worded: list[str]) -> bool:
    said, ours = ([*dict.fromkeys(map(stem, words))] for words in (clause, worded))
    shared = {*said} & {*ours} - _EMPTY_STEMS
    return [word for word in said if word in shared] == [word for word in ours if word in shared]


def _subjects(text: str) -> set[str]:
    return terms(text) - _EMPTY_STEMS


def _whole_sentences(prompt: Fingerprint, quote: str, rule: str) -> list[str]:
    """A quote may start after the "don't" that turns it round."""
    return prompt.sentences(quote, [*_GRAMMAR, *plain_words(f"{quote} {rule}")])


def _clauses(words: Sequence[str]) -> Iterator[tuple[list[str], bool]]:
    """Each clause, and whether it starts a sentence."""
    clause: list[str] = []
    starts_sentence = True
    for word in (*words, FULL_STOP):
        if word not in (COMMA, FULL_STOP):
            clause.append(word)
            continue
        if clause:
            yield clause, starts_sentence
        clause, starts_sentence = [], word == FULL_STOP


def _banned_subject(clause: list[str]) -> list[str]:
    """What stands before its negation, as in "mocks aren't allowed" and "benutze npm nicht"."""
    at = next((at for at, word in enumerate(clause) if word in NEGATIONS), None)
    if at is None:
        ending = "".join(filter(is_unspaced, clause[-8:]))
        return clause if any(mark in ending for mark in matching.NEGATIVE_ENDINGS) else []
    is_passive = clause[at] in _CONTRACTED or clause[at - 1] in _AUXILIARIES
    is_last = at == len(clause) - 1
    return clause[:at] if is_last or (is_passive and "and" not in clause[:at]) else []


class Stance:
    """The stems of what some sentences ask for, and of what each of their bans forbids."""

    def __init__(self, words: Sequence[str]) -> None:
        self.asked: set[str] = set()
        self.bans: list[list[str]] = []
        self._ban: list[str] | None = None
        is_interrupted = False  # "Never, on any branch, force push".
        for clause, starts_sentence in _clauses(words):
            is_interrupted = not starts_sentence and (is_interrupted or self._ban == [])
            is_list = len(clause) == 1 or "or" in clause[:3]  # "Never use npm, yarn or bun".
            if starts_sentence or not (is_list or is_interrupted):
                self._ban = None
            self._read(clause)
        self.forbidden = {word for ban in self.bans for word in ban if word}

    def _read(self, clause: list[str]) -> None:
        if clause[0] == "no" and (len(clause) == 1 or clause[1] in _SAYS_NOTHING):
            clause = clause[1:]  # "No, use pnpm" forbids nothing.
        # "Why is this on yarn?" objects to yarn, and "why no tests?" asks for them.
        if is_reproach := clause[:1] == ["why"]:
            self._forbid()
        if subject := _banned_subject(clause):
            self._forbid().extend(stem(word) for word in subject if word not in _SAYS_NOTHING)
            clause = clause[len(subject) :]
        is_circumstance = False
        for previous, word in zip(["", *clause], clause, strict=False):
            follows_ban = previous in NEGATIONS or previous == "ever"
            turns = word in _CONTRASTS or (word in _OMITS and follows_ban)
            ends_ban = self._ban is not None and (turns or (is_reproach and word in _FORBIDS))
            if ends_ban or word == "but" or (word == "always" and not follows_ban):
                self._ban, is_circumstance = None, False
            elif word in _FORBIDS:
                self._ban, is_circumstance = self._ban or self._forbid(), False
            elif word in _CIRCUMSTANCES:
                is_circumstance = True
            elif word not in _SAYS_NOTHING and not is_circumstance:
                (self.asked.add if self._ban is None else self._ban.append)(stem(word))

    def _forbid(self) -> list[str]:
        self._ban = []
        self.bans.append(self._ban)
        return self._ban

    def lifted_by(self, other: "Stance") -> bool:
        """Whether the other drops a ban, and asks for its first word or for most of it."""
        turned = self.turned_by(other)
        return any(
            ban[0] in turned or 2 * len(turned.intersection(ban)) >= len({*ban} - {""}) > 0
            for ban in self.dropped_by(other)
        )

    def dropped_by(self, other: "Stance") -> list[list[str]]:
        return [ban for ban in self.bans if ban and other.forbidden.isdisjoint(ban)]

    def turned_by(self, other: "Stance") -> set[str]:
        return (self.forbidden - self.asked) & (other.asked - other.forbidden)
