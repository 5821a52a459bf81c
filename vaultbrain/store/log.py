"""Reading the commit graph."""

from collections.abc import Iterable
from dataclasses import dataclass

from vaultbrain.store.commits import NAME, RUN_TRAILER, STAGE_TRAILER
from vaultbrain.store.repo import Change, Repo, parse_changes

_TRAILERS = [f"%(trailers:key={key},valueonly)" for key in (RUN_TRAILER, STAGE_TRAILER)]
_FORMAT = ["%H", "%P", "%an", "%ae", "%aI", *_TRAILERS, "%B"]


@dataclass(frozen=True)
class Entry:
    commit: str
    parents: list[str]
    author: dict[str, str]
    """As the variables that make Git write the same author again."""
    run: str
    """The number of the heartbeat that the commit says it belongs to, if any."""
    stage: str
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def run_key(self) -> tuple[str, str]:
        """What the commits of one run share. Two clones may each have made a run of one number."""
        return self.run, self.author["GIT_AUTHOR_DATE"]


def read(repo: Repo, revisions: str, *paths: str) -> list[Entry]:
    """Return commits, each after its parents."""
    return _entries(repo, [revisions, "--", *paths])


def landed(repo: Repo, known: str) -> list[list[Entry]]:
    """Return each commit that vaultbrain moved this clone's branch to, oldest first.

    Each comes last in a list of its run's commits. Those that `known` holds are left out. They are
    found in the reflog, which still has a commit that was since amended, squashed or rebased.
    """
    asked = ("log", "-g", "--no-show-signature", "--format=%H %gs", "HEAD", "--")
    moves = (line.partition(" ") for line in (repo.attempt(*asked) or "").splitlines())
    tips = dict.fromkeys(commit for commit, _, why in moves if why == NAME)
    stdin = "".join(f"{name}\n" for name in (*tips, f"^{known}")).encode()
    found = {entry.commit: entry for entry in _entries(repo, ["--stdin"], stdin)} if tips else {}
    runs = [[found[tip]] for tip in reversed(tips) if tip in found]
    for run in runs:
        while run[0].run and (parent := found.get(next(iter(run[0].parents), ""))):
            if parent.run_key != run[0].run_key:
                break
            run.insert(0, parent)
    return runs


def changes(repo: Repo, commits: Iterable[str]) -> dict[str, list[Change]]:
    """Return what each commit changed, through one process. A merge changes nothing here."""
    raw: dict[str, list[str]] = {commit: [] for commit in commits}
    stdin = "".join(f"{commit}\n" for commit in raw).encode()
    fields = iter(repo.fields("diff-tree", "--stdin", "-r", "-z", "--no-renames", stdin=stdin))
    current: list[str] = []
    for field in fields:
        if field.startswith(":"):
            current += (field, next(fields))
        else:
            current = raw[field]
    return {commit: list(parse_changes(entries)) for commit, entries in raw.items()}


def _entries(repo: Repo, revisions: list[str], stdin: bytes = b"") -> list[Entry]:
    options = ["-z", "--topo-order", "--reverse", "--no-show-signature", "--encoding=UTF-8"]
    fields = repo.fields(
        "log", *options, f"--format={'%x00'.join(_FORMAT)}", *revisions, stdin=stdin
    )
    entries = []
    for start in range(0, len(fields), len(_FORMAT)):
        commit, parents, name, email, date, run, stage, text = fields[start : start + len(_FORMAT)]
        author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
        entries.append(Entry(commit, parents.split(), author, run.strip(), stage.strip(), text))
    return entries
