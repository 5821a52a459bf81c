"""Noticing what people have changed in instincts since the last run."""

from vaultbrain.records import actions
from vaultbrain.records.digest import digest
from vaultbrain.records.events import Event
from vaultbrain.records.instinct import WORDS, Instinct
from vaultbrain.store.run import Run


def find(run: Run) -> list[Event]:
    found: list[Event] = []
    for key, entry in run.state.words.items():
        if not run.instincts.get(key):
            entry["digest"] = ""  # Unreadable. Its repair is an edit, which credits what it missed.
    for instinct in run.instincts.empirical():
        before = run.state.words.get((instinct.agent, instinct.id))
        if before and before["digest"] == _digest(instinct):
            continue
        data = {"agent": instinct.agent, "instinct": instinct.id, "run": run.state.run + 1}
        retargeted = before is not None and before["target"] != instinct.target
        found.append({"action": actions.INSTINCT_EDIT, "data": data | {"retargeted": retargeted}})
        run.relearn.add(instinct.agent)
    return found


def restart_retargeted(run: Run, edits: list[Event]) -> None:
    """Neither the counts, the learned phrases nor an approval were about the new target."""
    for data in (event["data"] for event in edits if event["data"]["retargeted"]):
        key = (data["agent"], data["instinct"])
        instinct = run.instincts.get(key)
        assert instinct
        run.books.reset(key)
        run.decided(instinct)["reset"] = True
        run.state.words[key].pop("headline", None)
        emptied = {
            name: dict[str, object]()
            for name in ("learned", "approved")
            if instinct.fields.get(name)
        }
        counted = {"counted_for": instinct.target, "counted_until": None}
        run.instincts.update(instinct, emptied | counted | {"scope": "project"})


def remember(run: Run) -> None:
    """Note each instinct's words as the run leaves them."""
    for instinct in run.instincts.empirical():
        entry = run.state.words.setdefault((instinct.agent, instinct.id), {})
        entry |= {"target": instinct.target, "digest": _digest(instinct)}


def _digest(instinct: Instinct) -> str:
    return digest([instinct.fields.get(name) for name in WORDS])[:12]
