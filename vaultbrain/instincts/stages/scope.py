"""Stage 4: tag each instinct with where it was seen, and nothing wider."""

from vaultbrain.records import events
from vaultbrain.records.counting import did
from vaultbrain.store.run import Run


def scope(run: Run) -> list[str | None]:
    _warn_of_renamed_projects(run)
    tagged = 0
    for key, dispatches in run.credits.items():
        instinct = run.instincts.get(key)
        assert instinct
        tags = {"projects": _joined(instinct.projects, {d.project for d in dispatches})}
        # In a wider scope the stacks say how far it reaches, and only an approval may move that.
        if instinct.scope == "project":
            seen = {stack for e in run.events_of(dispatches) for stack in events.stacks_of(e)}
            tags["stacks"] = _joined(instinct.stacks, seen)
        tagged += run.instincts.update(instinct, tags)
    return [did("tag the projects and stacks of", tagged, "instinct")]


def _warn_of_renamed_projects(run: Run) -> None:
    """Records keep the name that they were learned under, so an alias must lead to that one."""
    aliases = run.policy.project_aliases
    in_use = (
        {project for instinct in run.instincts for project in instinct.projects} if aliases else ()
    )
    for name, other in aliases.items():
        if name != other and (name in in_use or run.reader.records("rule", shelves=[name])):
            run.warnings.append(
                f"project_aliases hides what was learned in {name}; write `{other}: {name}` instead"
            )


def _joined(listed: list[str], seen: set[str]) -> list[str]:
    return listed + sorted(seen.difference(listed))
