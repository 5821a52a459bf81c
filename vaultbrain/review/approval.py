"""The approval: the one readable file that a pull request adds.

It is a pure function of its proposal, so "unaltered" is a comparison of bytes. Every release
must write it the same way, or it could no longer audit old promotions.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.records import clock
from vaultbrain.review.model import Proposal

HEADER = "# Merging this file approves the proposal below. Any edit voids the approval.\n"
LOCAL_KEY = "approved_locally: "
QUOTED = re.compile(r'"(?:[^"\\\n]|\\.)*"')
NAMED_PROPOSAL = re.compile(r'^proposal: "(p-[0-9a-f]{24})"', re.MULTILINE)


@dataclass(frozen=True)
class LocalApprover:
    """The last line of an approval that was given with no forge."""

    by: str
    signature: str | None = None


def render(proposal: Proposal, local: LocalApprover | None = None) -> bytes:
    claim = proposal.claim
    fields = {
        "proposal": proposal.id,
        "kind": claim.kind,
        "subject": claim.subject,
        "effect": claim.effect,
        "reach": claim.reach,
        "expires": clock.stamp(proposal.expires),
    }
    text = HEADER + "".join(f"{key}: {_json(value)}\n" for key, value in fields.items())
    text += _block("scope", claim.scope) + _block("text", claim.text)
    if local:
        text += f"{LOCAL_KEY}{_json(asdict(local))}\n"
    return text.encode()


def check(proposal: Proposal, content: bytes) -> LocalApprover | None:
    """Raise unless this is the proposal's approval; return who gave it, if it was local."""
    text = as_text(content)
    local = _local_approver(text)
    if text == render(proposal, local).decode():
        return local
    if (named := names(content)) and named != proposal.id:
        raise InvalidInput(f"the approval was written for another proposal, {named}")
    raise InvalidInput("the approval was edited")


def names(content: bytes) -> str | None:
    """The proposal that a file claims to approve."""
    found = NAMED_PROPOSAL.search(as_text(content))
    return found[1] if found else None


def strings(content: bytes) -> list[str]:
    """The whole text and each quoted string in it, even if the file is no longer well formed."""
    found = [as_text(content)]
    for quoted in QUOTED.findall(found[0]):
        with suppress(ValueError):
            found.append(json.loads(quoted))
    return found


def as_text(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _local_approver(text: str) -> LocalApprover | None:
    try:
        local = LocalApprover(**json.loads(text.rpartition("\n" + LOCAL_KEY)[2]))
    except (ValueError, TypeError, RecursionError):
        return None
    return local if isinstance(local.by, str) and isinstance(local.signature, str | None) else None


def _block(name: str, fields: Mapping[str, Any]) -> str:
    lines = "".join(f"  {key}: {_json(fields[key])}\n" for key in sorted(fields))
    return f"{name}:\n{lines}"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
