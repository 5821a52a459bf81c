"""What there is to learn from: a project's past sessions and memory notes, or its review comments.

Each gives candidates, which are texts for a model to read, and offers, which are rules that were
found with no model. All of it is redacted as it is read.
"""

import json
import re
import sqlite3
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token

from vaultbrain.clients import claude_code
from vaultbrain.clients.history.reading import History
from vaultbrain.clients.history.repairs import Repair, Watcher, sentence
from vaultbrain.clients.stored import MISSHAPEN, Said, Scan
from vaultbrain.errors import VaultError
from vaultbrain.records import limits
from vaultbrain.records.digest import digest
from vaultbrain.records.policy import Policy
from vaultbrain.records.prompts import typed
from vaultbrain.records.redaction import scrub
from vaultbrain.records.text import count, one_line
from vaultbrain.review.forges import ReviewComment, split_remote
from vaultbrain.review.hosting import checkout_url
from vaultbrain.rules.explicit import rule_in_prompt, rules_in_note
from vaultbrain.rules.intake import likeness
from vaultbrain.rules.matching import REPEATS, compare
from vaultbrain.store.location import find_repository
from vaultbrain.store.projects import Project

if TYPE_CHECKING:
    from vaultbrain.review.forges.base import Forge

# How an offer was found, best wording first, and what the person is told of that.
COMMENTED, READ, STATED, MEMORY, REPAIR = "commented", "read", "stated", "memory", "repair"
_ORIGINS = {
    COMMENTED: "asked for in {}",
    READ: "said in {}",
    STATED: "said in {}",
    MEMORY: "Claude Code's memory",
    REPAIR: "mended a failed command in {}",
}
_SAME_STATEMENT = 0.6  # The share of words that two readings of one prompt have in common.
_SEVERAL = 2  # Sessions that must show a repair.
_MOST_OFFERS = 500
LONGEST_RULE = 300
_AGENTS_AT_ONCE = 16


@dataclass
class Candidate:
    """A prompt and its sessions, or a comment with its `links` and what it is `about`."""

    mark: str
    text: str
    sessions: set[str] = field(default_factory=set)
    links: dict[str, str] = field(default_factory=dict)
    about: dict[str, str] = field(default_factory=dict)
    occasions: list[dict[str, str]] = field(default_factory=list)  # As a dry run lists them.


@dataclass
class Offer:
    """A rule that was found. `marks` are its own, and `prompts` those of what stated it."""

    kind: str
    rule: str
    marks: set[str]
    sessions: set[str] = field(default_factory=set)
    prompts: set[str] = field(default_factory=set)
    quote: str = ""
    personal: bool = False
    links: dict[str, str] = field(default_factory=dict)  # A comment's URL for each pull request.
    held_as: str = ""  # The id of the held rule that an earlier run made of it.

    @property
    def count(self) -> int:
        return len(self.links or self.sessions) or 1

    @property
    def origin(self) -> str:
        where = "pull request" if self.links else "past session"
        return _ORIGINS[self.kind].format(count(self.count, where))


@dataclass
class Source:
    kind: str  # That of the offers that a model makes of it.
    noun: str
    project: Project
    candidates: Iterable[Candidate]  # The latest first.
    totals: dict[str, int]
    summary: str
    offers: list[Offer] = field(default_factory=list)

    def unread(self, done: set[str]) -> Iterator[Candidate]:
        return (each for each in self.candidates if each.mark not in done)


def mark_of(kind: str, text: str) -> str:
    """A digest by which later runs know a text or a rule, without keeping its words."""
    return digest([kind, text.casefold().split()])[:16]


def merged(offers: Iterable[Offer]) -> list[Offer]:
    """Join those that say one thing. The most repeated come first."""
    joined: list[Offer] = []
    for offer in sorted(offers, key=lambda offer: list(_ORIGINS).index(offer.kind)):
        if twin := next((each for each in joined if _are_one(each, offer)), None):
            twin.marks |= offer.marks
            twin.sessions |= offer.sessions
            twin.prompts |= offer.prompts
            twin.links = offer.links | twin.links
        else:
            joined.append(offer)
    return sorted(joined, key=lambda offer: (-offer.count, offer.rule))


def _are_one(one: Offer, other: Offer) -> bool:
    of_one_prompt = one.kind != other.kind and one.prompts & other.prompts
    ours, theirs = one.quote or one.rule, other.quote or other.rule
    if of_one_prompt and likeness(ours, theirs) >= _SAME_STATEMENT:
        return True
    is_copy = one.rule.casefold() == other.rule.casefold()
    return is_copy or compare(one.rule, other.rule) == REPEATS


class _Prompts:
    """A history's prompts, in a nameless database on disk, since they may not fit in memory."""

    def __init__(self, history: History) -> None:
        self._history, self._rows, self.total = history, sqlite3.connect(""), 0
        weakref.finalize(self, self._rows.close)
        self._rows.execute("CREATE TABLE prompts (mark, text, session, at)")

    def add(self, said: Said) -> None:
        text = scrub(said.text.encode("utf-8", "replace").decode())
        row = mark_of("prompt", text), text, said.session, said.at
        self.total += self._rows.execute("INSERT INTO prompts VALUES (?, ?, ?, ?)", row).rowcount

    def __iter__(self) -> Iterator[Candidate]:
        query = (
            "SELECT mark, text, json_group_array(json_object('session', session, 'at', at))"
            " FROM prompts GROUP BY mark ORDER BY max(at) DESC, max(rowid) DESC"
        )
        for mark, text, listed in self._rows.execute(query):
            occasions = [
                {"text": text, "session": self._history.parent(each["session"]), "at": each["at"]}
                for each in json.loads(listed)
            ]
            yield Candidate(mark, text, {o["session"] for o in occasions}, occasions=occasions)


def of_sessions(history: History) -> Source:
    prompts, mended, mended_in = _Prompts(history), dict[str, Repair](), defaultdict(set)
    watcher_of = lru_cache(_AGENTS_AT_ONCE)(lambda session, child: Watcher())
    for entry in history:
        if isinstance(entry, Said):
            prompts.add(entry)
            continue
        call, watcher = entry.call, watcher_of(entry.session, entry.call.child)
        if call.writes and not call.failed:
            watcher.edited()
        elif call.command:
            for repair in watcher.ran(call.command, call.directory, call.exit_code, call.output):
                if scrub(rule := sentence(repair)) == rule:  # It holds no secret.
                    mark = mark_of(REPAIR, repair.key)
                    mended[mark] = mended.get(mark, repair).shared_with(repair)
                    mended_in[mark].add(entry.session)

    stated: dict[str, Offer] = {}
    for prompt in prompts:
        if said := rule_in_prompt(prompt.text):
            mark = mark_of(STATED, said)
            offer = stated.setdefault(mark, Offer(STATED, said, {mark}))
            offer.sessions |= prompt.sessions
            offer.prompts.add(prompt.mark)
    offers = list(stated.values())
    for mark, repair in mended.items():
        if len(sessions := set(map(history.parent, mended_in[mark]))) >= _SEVERAL:
            offers.append(Offer(REPAIR, sentence(repair), {mark}, sessions))
    offers = sorted(offers, key=lambda offer: -offer.count)[:_MOST_OFFERS]
    remembered = (scrub(rule) for note in _notes(history) for rule in _rules_in(note))
    offers += [Offer(MEMORY, rule, {mark_of(MEMORY, rule)}) for rule in remembered]

    totals = {"sessions": history.sessions, "prompts": prompts.total, "skipped": history.skipped}
    summary = f"Read {count(prompts.total, 'prompt')} in {count(history.sessions, 'session')}"
    if history.skipped:
        summary += f", and skipped {count(history.skipped, 'line')} of unknown form"
    elif not history.sessions:
        where = "there" if history.paths else f"of {history.project.name} on this machine"
        summary = f"Found no stored session {where}"
    return Source(READ, "prompt", history.project, prompts, totals, summary, offers)


# Claude Code's auto-memory: the notes that it keeps of a person's corrections.

# Not read as YAML: a model wrote it, and often leaves a colon in a description unquoted.
_HEADER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.S | re.M)
_FIELD = re.compile(r"^[ \t]*(\w+):[ \t]*(.*)", re.M)
_EXPLANATION = re.compile(r"(?i)\*{0,2}(?:why|how to apply)\*{0,2}:")


def _notes(history: History) -> list[Path]:
    """The project's notes, or those at the paths that the user named."""
    if named := history.paths:
        within = {each for path in named for each in (path, *path.rglob("*"))}
        found = {p for p in within if p in named or p.parent in named or p.parent.name == "memory"}
    else:
        found = {path for folder in _folders(history.project) for path in folder.glob("*.md")}
    notes = (path for path in found if path.suffix.lower() == ".md" and path.is_file())
    return sorted(path for path in notes if path.stat().st_size <= limits.RECORD_BYTES)


def _folders(project: Project) -> Iterator[Path]:
    """Notes outlive sessions, so the folder is also found by the project's path."""
    top = claude_code.folder()
    yield top / "projects" / re.sub(r"[^A-Za-z0-9]", "-", project.root) / "memory"
    yield from {path.parent / "memory" for path in claude_code.transcript_files(Scan(project))}
    for settings in (top / "settings.json", Path(project.root, ".claude", "settings.local.json")):
        with suppress(OSError, *MISSHAPEN):
            yield Path(json.loads(settings.read_bytes())["autoMemoryDirectory"]).expanduser()


def _rules_in(note: Path) -> list[str]:
    """A `feedback` note holds one rule. Notes on the person, or on where things are, hold none."""
    text = note.read_text("utf-8-sig", "replace")
    header = _HEADER.match(text)
    listed = _FIELD.findall(header[1] if header else "")
    fields = {name.lower(): value.strip().strip("\"'") for name, value in listed}
    body = text[header.end() :] if header else text
    kind = fields.get("type", "project").lower()
    if kind == "feedback":
        paragraphs = (each for each in re.split(r"\n\s*\n", body) if each.strip()[:1] not in "#")
        lead = one_line(_EXPLANATION.split(next(paragraphs, ""))[0].replace("**", ""))
        choices = (lead, one_line(fields.get("description", "")))
        return [rule for rule in choices if 3 < len(rule) <= LONGEST_RULE and rule[-1] != ":"][:1]
    bullets = re.findall(r"^[-*] +(?!\[)(.+)", body, re.M) if kind == "project" else []
    return rules_in_note("\n".join(bullets))


# Review comments. Only those of people who can write to the repository count.

_DIFF_LINES, _DIFF_CHARACTERS = 6, 400
_REDACTED_LINES = 80  # Enough to see where a private key begins.
_FOLDED_OR_QUOTED = re.compile(r"<(details|blockquote)\b.*(?:</\1>|\Z)", re.I | re.S)
_MARKDOWN = MarkdownIt("commonmark")


def of_reviews(project: Project, policy: Policy, progress: Callable[[str], None]) -> Source:
    forge, comments = _forge_of(project, policy), {}
    with closing(forge.transport):
        for comment in forge.review_comments():
            comments[comment.url] = comment  # One that is edited meanwhile comes twice.
            progress(f"Reading review comments: {len(comments):,}")
        can_write = cache(forge.can_write)
        latest = sorted(comments.values(), key=lambda each: each.at, reverse=True)
        kept = [c for c in latest if c.author and not c.author.is_bot and can_write(c.author)]
    found = [each for each in map(candidate_of, kept) if each.text.strip("…\n")]
    pulls, left_out = len({pull for each in found for pull in each.links}), len(latest) - len(kept)
    totals = {"comments": len(found), "pulls": pulls, "left_out": left_out}
    summary = f"Found {count(len(found), 'review comment')} in {count(pulls, 'pull request')}"
    if left_out:
        summary += f", and left out {left_out:,} by bots and people who cannot write there"
    return Source(COMMENTED, "comment", project, found, totals, summary)


def candidate_of(comment: ReviewComment) -> Candidate:
    text = typed(scrub(_own_words(comment.body)))
    end = "\n".join(comment.diff.splitlines()[-_REDACTED_LINES:])  # The comment is on the last.
    diff = "\n".join(scrub(end).splitlines()[-_DIFF_LINES:])[-_DIFF_CHARACTERS:]
    about = {"file": scrub(comment.path), "diff": diff} if comment.path else {}
    mark, links = mark_of(comment.url, text), {str(comment.pull): comment.url}
    return Candidate(mark, text, set(), links, about, [{"text": text, "url": comment.url} | about])


def _own_words(body: str) -> str:
    """The prose that a reader of the page sees, less quotations and blocks of code."""
    paragraphs, quotations = [], 0
    for token in _MARKDOWN.parse(_FOLDED_OR_QUOTED.sub("\n\n", body)):
        quotations += token.nesting if token.tag == "blockquote" else 0
        if token.children and not quotations:
            paragraphs.append("".join(map(_shown, token.children)))
    return "\n\n".join(paragraphs)


def _shown(part: Token) -> str:
    visible = "".join(filter(str.isprintable, re.sub(r"\s", " ", part.content)))
    forms = {"text": visible, "code_inline": f"`{visible}`", "softbreak": "\n", "hardbreak": "\n"}
    return forms.get(part.type, "")


def _forge_of(project: Project, policy: Policy) -> "Forge":
    from vaultbrain.review.forges import known  # httpx is slow to load.

    url = policy.project_remotes.get(policy.project(project.name), "")
    if not url and (found := find_repository(project.root)):
        url = checkout_url(found[0]) or ""
    # The policy's forge is the vault's, and so the project's only if that is on the same host.
    api, site = policy.forge_api_url, split_remote(url)[0]
    is_same = api and (not site or urlsplit(site).hostname == urlsplit(api).hostname)
    forge = url and (known.connect(url, policy.forge, api) if is_same else known.connect(url))
    if not forge:
        raise VaultError(f"{project.name} has no remote on GitHub or Gitea to read reviews from")
    return forge
