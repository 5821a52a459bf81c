"""SSH signatures over a proposal's id, which is the hash of all that is being approved."""

import re
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from vaultbrain.errors import VaultError

NAMESPACE = "vaultbrain-approval"
SIGNATURE = re.compile(r"-----BEGIN SSH SIGNATURE-----[\s\w+/=]+-----END SSH SIGNATURE-----")
PUBLIC_KEY = re.compile(r"(?:sk-|ssh-|ecdsa-)\S+ [\w+/=]+")


def sign(proposal_id: str, key: Path) -> str:
    done = _keygen(["sign", "-f", str(key.expanduser())], proposal_id)
    if not (found := SIGNATURE.search(done.stdout)):
        raise VaultError(f"Cannot sign with {key}: {done.stderr.strip()}")
    return found[0]


def is_valid(proposal_id: str, signature: str, signers: Sequence[str]) -> bool:
    keys = [found[0] for signer in signers if (found := PUBLIC_KEY.search(signer))]
    with tempfile.TemporaryDirectory() as folder:
        allowed, signed = Path(folder, "allowed"), Path(folder, "signature")
        allowed.write_bytes("".join(f"approver {key}\n" for key in keys).encode())
        signed.write_bytes(signature.replace("\r\n", "\n").encode() + b"\n")
        arguments = ["verify", "-I", "approver", "-f", str(allowed), "-s", str(signed)]
        return _keygen(arguments, proposal_id).returncode == 0


def first_valid(proposal_id: str, comments: Iterable[str], signers: Sequence[str]) -> str | None:
    """The first signature by a listed key among a pull request's comments."""
    signatures = (found for comment in comments for found in SIGNATURE.findall(comment))
    return next((each for each in signatures if is_valid(proposal_id, each, signers)), None)


def _keygen(arguments: list[str], message: str) -> subprocess.CompletedProcess[str]:
    command = ["ssh-keygen", "-Y", *arguments, "-n", NAMESPACE]
    try:
        return subprocess.run(command, input=message, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise VaultError("Signed approvals need ssh-keygen; install OpenSSH 8.1 or later") from None
