"""The approval file, who may give it, and whether a stored promotion has a valid one.

The file is a pure function of its proposal, so "unaltered" is a comparison of bytes. Every release
must write it the same way, or it could no longer audit old promotions.
"""

import json
import re
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import clock
from vaultbrain.records.digest import as_digests, digest
from vaultbrain.records.policy import Policy
from vaultbrain.review import proposals
from vaultbrain.review.forges import Account
from vaultbrain.review.proposals import Claim, Outcome, Proposal
from vaultbrain.store.commits import Files

PUSHED = "the approval was pushed straight to the branch, not merged from a pull request"
NOT_LOCAL = "this vault takes approvals only as merged pull requests (`local_approval` is off)"
UNSIGNED = "the approval is not signed by a key in `approval_signers`"
_HEADER = "# Merging this file approves the proposal below. Any edit voids the approval.\n"
_LOCAL_KEY = "approved_locally: "
_NAMED_PROPOSAL = re.compile(r'^proposal: "(p-[0-9a-f]{24})"', re.MULTILINE)
_SIGNATURE = re.compile(r"-----BEGIN SSH SIGNATURE-----[\s\w+/=]+-----END SSH SIGNATURE-----")
_PUBLIC_KEY = re.compile(r"(?:sk-|ssh-|ecdsa-)\S+ [\w+/=]+")
_LINE_HASH = re.compile(r"\bl-[0-9a-f]{24}\b")
_json = json.JSONEncoder(ensure_ascii=False, sort_keys=True).encode


class LocalApprover(NamedTuple):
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
    text = _HEADER + "".join(f"{key}: {_json(value)}\n" for key, value in fields.items())
    for name, block in (("scope", claim.scope), ("text", claim.text)):
        text += f"{name}:\n" + "".join(f"  {key}: {_json(block[key])}\n" for key in sorted(block))
    if local:
        text += f"{_LOCAL_KEY}{_json(local._asdict())}\n"
    return text.encode()


def check(proposal: Proposal, content: bytes) -> LocalApprover | None:
    """Raise unless this is the proposal's approval; return who gave it, if it was local."""
    text = as_text(content)
    local = _local_approver(text)
    if text == render(proposal, local).decode():
        return local
    if (named := proposal_named_in(content)) and named != proposal.id:
        raise InvalidInput(f"the approval was written for another proposal, {named}")
    raise InvalidInput("the approval was edited")


def proposal_named_in(content: bytes) -> str | None:
    found = _NAMED_PROPOSAL.search(as_text(content))
    return found[1] if found else None


def as_text(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _local_approver(text: str) -> LocalApprover | None:
    try:
        local = LocalApprover(**json.loads(text.rpartition("\n" + _LOCAL_KEY)[2]))
    except (ValueError, TypeError, RecursionError):
        return None
    return local if isinstance(local.by, str) and isinstance(local.signature, str | None) else None


def check_local(policy: Policy, proposal: Proposal, local: LocalApprover) -> None:
    if not policy.local_approval:
        raise InvalidInput(NOT_LOCAL)
    Signed([proposal.id], local.signature).check(policy)


def check_merger(policy: Policy, merger: Account | None) -> None:
    if merger is None:
        raise InvalidInput("the forge does not say who merged the pull request")
    if merger.is_bot or merger.is_among(policy.bots):
        raise InvalidInput(f"the pull request was merged by a bot, {merger.login}")
    if policy.approvers and not merger.is_among(policy.approvers):
        raise InvalidInput(f"{merger.login} merged it, and was not on the `approvers` list")


class Signed(NamedTuple):
    """A signature over a proposal's id, or over a hash for each line: an edit voids only that."""

    covers: list[str]
    signature: str | None

    def check(self, policy: Policy) -> None:
        signers = policy.approval_signers
        if signers and not is_signed(" ".join(self.covers), self.signature or "", signers):
            raise InvalidInput(UNSIGNED)


def line_hash(batch: str, claim: Claim) -> str:
    """The hash of all that one line approves. It stays the same if the words are forgotten."""
    what = [batch, claim.kind, claim.subject, claim.reach, claim.scope, as_digests(claim.text)]
    return "l-" + digest(what)[:24]


def signatures(comments: Iterable[str], policy: Policy, batch: str) -> dict[str, Signed]:
    """The listed keys' signatures, by what they cover. With no hashes, one covers `batch`."""
    found: dict[str, Signed] = {}
    for comment in comments:
        for signature in _SIGNATURE.findall(comment):
            signed = Signed(_LINE_HASH.findall(comment) or [batch], signature)
            with suppress(InvalidInput):
                signed.check(policy)
                found |= dict.fromkeys(signed.covers, signed)
    return found


def sign(message: str, key: Path) -> str:
    done = _keygen(["sign", "-f", str(key.expanduser())], message)
    if not (found := _SIGNATURE.search(done.stdout)):
        raise VaultError(f"Cannot sign with {key}: {done.stderr.strip()}")
    return found[0]


def is_signed(message: str, signature: str, signers: Sequence[str]) -> bool:
    keys = [found[0] for signer in signers if (found := _PUBLIC_KEY.search(signer))]
    with tempfile.TemporaryDirectory() as folder:
        allowed, signed = Path(folder, "allowed"), Path(folder, "signature")
        allowed.write_bytes("".join(f"approver {key}\n" for key in keys).encode())
        signed.write_bytes(signature.replace("\r\n", "\n").encode() + b"\n")
        arguments = ["verify", "-I", "approver", "-f", str(allowed), "-s", str(signed)]
        return _keygen(arguments, message).returncode == 0


def _keygen(arguments: list[str], message: str) -> subprocess.CompletedProcess[str]:
    command = ["ssh-keygen", "-Y", *arguments, "-n", "vaultbrain-approval"]
    try:
        return subprocess.run(command, input=message, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise VaultError("Signed approvals need ssh-keygen; install OpenSSH 8.1 or later") from None


class BrokenChain(VaultError):
    """A link of a promotion is missing or altered, or the promotion was revoked."""


class Promotion(NamedTuple):
    proposal: Proposal
    outcome: Outcome


def whole_promotion(tree: Files, proposal_id: str, *, even_revoked: bool = False) -> Promotion:
    try:
        case = proposals.read_case(tree, proposal_id)
        proposal, outcome = case.proposal, case.outcome("promoted")
        if outcome is None:
            raise InvalidInput(f"the proposal is {case.state}, not promoted")
        if ends := [o.result for o in case.outcomes if o.result not in ("promoted", "revoked")]:
            raise InvalidInput(f"the proposal is also recorded as {ends[0]}")
        if outcome.at > proposal.expires:
            raise InvalidInput("it was settled after it expired")
        if (content := tree.read(proposal.approval_path)) is None:
            raise InvalidInput(f"its approval, {proposal.approval_path}, is missing")
        local = check(proposal, content)
        if not (local or outcome.pull_request or (outcome.read_from or {}).get("project")):
            raise InvalidInput("it names neither a pull request nor a local approver")
        if local and local != (outcome.by, outcome.signature):
            raise InvalidInput("its approval and its outcome name different approvers")
    except InvalidInput as error:
        raise BrokenChain(f"promotion {proposal_id} is not whole: {error}") from None
    if case.outcome("revoked") and not even_revoked:
        raise BrokenChain(f"promotion {proposal_id} was revoked")
    return Promotion(proposal, outcome)


def promotions_in_force(tree: Files, kind: str) -> list[Promotion]:
    """The whole, unrevoked promotions of one kind, oldest first."""
    found = []
    for case in proposals.ended_cases(tree, "promoted"):
        if case.claim.kind == kind:
            with suppress(BrokenChain):
                found.append(whole_promotion(tree, case.proposal.id))
    return sorted(found, key=lambda each: proposals.precedence(*each))
