"""Snapshots and stories as plain lines, for the terminal and for agents."""

from collections.abc import Mapping
from typing import Any

from vaultbrain.experience.scope import Scope, describe
from vaultbrain.records.forgettable import shown
from vaultbrain.records.markdown import for_agents, one_line

VERBS = {"success": "This worked", "failure": "This failed"}


def problem_of(scope: Scope, text: Mapping[str, Any]) -> str:
    """The default is not stored, or forgetting one lesson would blank it in its whole scope."""
    return shown(text.get("problem", scope["situation_class"]))


def snapshot_lines(snapshot: Mapping[str, Any], characters: int | None = None) -> list[str]:
    """With `characters`, entries after the first that do not fit in so many are only counted."""
    lines = [f"Snapshot {snapshot['id']} for {for_agents(describe(snapshot['scope']))}"]
    for number, entry in enumerate(snapshot["assertions"]):
        evidence = ", ".join(cited["id"] for cited in entry["evidence"])
        told = [
            f"- {VERBS[entry['outcome']]}: {for_agents(entry['strategy'])}",
            f"  Problem: {for_agents(entry['problem'])}",
            f"  {entry['id']}, valid until {entry['valid_until'][:10]}; evidence: {evidence}",
        ]
        if characters and number and sum(map(len, lines + told)) > characters:
            left = len(snapshot["assertions"]) - number
            lines.append(f"{left} more: `vaultbrain experience snapshot` lists this scope.")
            break
        lines += told
    if snapshot["omitted"]:
        lines.append(f"{snapshot['omitted']} older ones are over the limit of {snapshot['limit']}.")
    if not snapshot["assertions"]:
        return [*lines, "Nothing is certified for exactly this scope."]
    return [*lines, "Advice only: it approves nothing and does not change the plan's tasks."]


def story_lines(story: Mapping[str, Any]) -> list[str]:
    reason = f" ({one_line(story['reason'])})" if story["reason"] else ""
    lines = [f"{story['id']}: {story['state']}{reason}"]
    for number, link in enumerate(story["links"], 1):
        commit = f" (commit {link['commit'][:8]})" if link["commit"] else ""
        told = f" {link['id']}{commit}: {one_line(link['summary'])}" if link["id"] else ": none"
        lines.append(f"{number}. {link['link']}{told}")
    return lines + [
        f"Evidence {cited['id']}: {cited['outcome']} ({one_line(cited['reason'])})"
        for cited in story["evidence"]
    ]
