"""Adopting an Olympus vault in place: keep its files, and make its counts the first run."""

import shutil
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from vaultbrain.curation import heartbeat
from vaultbrain.errors import InvalidInput, Problem
from vaultbrain.instincts import learning, stages
from vaultbrain.records import clock, layout
from vaultbrain.records.document import Document, Note, with_values_quoted
from vaultbrain.records.instinct import ADOPTION, DECISIVE, Instinct
from vaultbrain.records.redaction import find_secrets
from vaultbrain.records.spelling import normalise_project
from vaultbrain.records.text import count
from vaultbrain.store import commits, landing
from vaultbrain.store.commits import Draft
from vaultbrain.store.location import Location
from vaultbrain.store.projects import identify
from vaultbrain.store.reader import Reader
from vaultbrain.store.state import Run
from vaultbrain.store.vetting import adopted_reach


def preserve(draft: Draft, now: datetime, warnings: list[str]) -> None:
    """Commit the instincts and notes just as they were found, and keep a copy of the feed."""
    repo, location = draft.base.repo, draft.base.repo.location
    for folder in (layout.INSTINCTS, layout.KNOWLEDGE):
        for file in sorted(Path(location.file(folder)).rglob("*.md")):
            path = file.relative_to(location.root).as_posix()
            if file.is_symlink() or not file.is_file():
                continue
            if secrets := find_secrets((data := file.read_bytes()).decode("utf-8", "replace")):
                cure = f"holds a secret ({secrets[0][1]}), so it was not committed; take that out"
                warnings.append(str(Problem(path, secrets[0][0], cure)))
            else:
                draft.write(path, data)
    draft.checkpoint("Keep the vault as it was found", trailers={commits.STAGE_TRAILER: "init"})
    if draft.changed:  # So that the index agrees, whatever was staged of them before.
        paths = "\0".join(draft.changed).encode()
        repo.run("add", "-f", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=paths)
    landing.land(draft, now)
    with landing.editing(location, now) as mending:
        for path in mending.paths(layout.INSTINCTS):
            if layout.kind_of(path):  # Olympus reads `trigger: fix: lint` as one value.
                with suppress(UnicodeError, InvalidInput):  # What this cannot mend stays as it is.
                    # Unlike an import, this cannot be run again once a slip has been mended.
                    found = (mending.read(path) or b"").decode()
                    text = with_values_quoted(found, even_unclosed=True)
                    mending.write(path, bytes(Document.parse(text.encode())))
        mending.checkpoint("Quote the values that YAML would misread")
    if Path(location.spool).is_file():
        # The ledger keeps only the fields that it knows; this copy has the rest.
        shutil.copyfile(location.spool, location.local("adopted-feed.jsonl"))


def project_aliases(location: Location) -> dict[str, str]:
    """Map each project whose note names its repository or folder to its Olympus slug."""
    aliases = {}
    for file in sorted(Path(location.file("02_Projects")).glob("*/project.md")):
        try:
            fields = Note.parse(file.name, file.read_bytes()).fields
        except InvalidInput:
            continue
        remote = next((fields[k] for k in ("repo", "repository", "remote") if k in fields), None)
        folder = Path(str(fields.get("path", ""))).expanduser()
        if isinstance(remote, str):
            aliases[normalise_project(remote)] = file.parent.name
        elif folder.is_absolute() and folder.is_dir():
            aliases[identify(str(folder)).name] = file.parent.name
    return aliases


def adopt(draft: Draft, now: datetime, warnings: list[str]) -> int:
    """Turn counts into opening balances and scopes into approvals; return how many instincts.

    This is the vault's first run, and its manifest is the record that audit starts from.
    """
    draft.delete(layout.SPOOL)
    with Reader(draft.base.repo.location, now) as reader:
        run = heartbeat.begin(draft, reader)
    run.decisions["adoption"] = {}
    for instinct in run.instincts.empirical():
        _open_balance(run, instinct)
    run.scores.post(run.decisions.get("instincts", {}), run.policy)
    for instinct in run.instincts.empirical():
        stages.write_numbers(run, instinct)
    adopted = len(list(run.instincts))
    run.commit("init", f"Adopt {count(adopted, 'instinct')}")
    heartbeat.conclude(run)
    warnings += map(str, run.instincts.problems)
    return adopted


def _open_balance(run: Run, instinct: Instinct) -> None:
    fields: dict[str, Any] = {"learned": {}} if instinct.learned else {}
    if balance := learning.opening(instinct.fields, clock.stamp(run.now)):
        run.decided(instinct)["opening"] = balance
        fields["counted_until"] = learning.covered_until(balance)
    elif instinct.fields["confidence"]:
        fields["adopted_confidence"] = instinct.fields["confidence"]
    phrases = dict.fromkeys(instinct.written, 2 * DECISIVE)
    fields["approved"] = {"phrases": phrases, "projects": instinct.projects, "by": ADOPTION}
    run.instincts.update(instinct, fields)
    run.decisions["adoption"].setdefault(instinct.agent, {})[instinct.id] = adopted_reach(instinct)
