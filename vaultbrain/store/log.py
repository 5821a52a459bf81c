"""Reading the commit graph."""

from dataclasses import dataclass

from vaultbrain.store.commits import RUN_TRAILER, STAGE_TRAILER
from vaultbrain.store.repo import Repo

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


def read(repo: Repo, revisions: str, *paths: str) -> list[Entry]:
    """Return commits, each after its parents."""
    options = ["-z", "--topo-order", "--reverse", "--no-show-signature", "--encoding=UTF-8"]
    fields = repo.fields(
        "log", *options, f"--format={'%x00'.join(_FORMAT)}", revisions, "--", *paths
    )
    entries = []
    for start in range(0, len(fields), len(_FORMAT)):
        commit, parents, name, email, date, run, stage, text = fields[start : start + len(_FORMAT)]
        author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
        entries.append(Entry(commit, parents.split(), author, run.strip(), stage.strip(), text))
    return entries
