"""Whether a person's own words stand behind a rule that a model has worded."""

import re
from collections.abc import Iterable, Iterator
from unicodedata import normalize

from vaultbrain.records.prompts import Fingerprint
from vaultbrain.records.words import STOP_WORDS, plain_words, stem, word_set
from vaultbrain.rules.matching import TOOLS
from vaultbrain.session.faithful import REVERSED, lifts_a_ban

NOT_TYPED = "the user did not type that quote in a recent message in this project"
TOO_SHORT = "the quote is too short to state a rule"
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
    names = (word for word in named if word not in _ORDINARY and word not in _KINDS_OF_COMMAND)
    return [word for word in names if not _is_deed(word)]


def _is_deed(word: str) -> bool:
    """Such as "formatting", but not "ping"."""
    return word.isalpha() and word.endswith("ing") and len(word) > 6


def _is_said(prompt: Fingerprint, word: str) -> bool:
    forms = (word, f"{word}s", word.removesuffix("s"), f"{word}ing", f"{word}ed")
    return any(prompt.holds(form) for form in forms if form)
