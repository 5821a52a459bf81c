"""Canonical JSON and the hashes that name things by their content."""

import sys

from vaultbrain.records import quick_json

try:  # Python's own, since `hashlib` loads OpenSSL, which costs a hook a third of a start-up.
    sha256 = __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256").sha256
except ImportError:  # Some distributions build Python without it.
    from hashlib import sha256


def canonical(value: object) -> str:
    return quick_json.compact(value, sort_keys=True)


def digest(value: object) -> str:
    """Return the SHA-256 of a JSON value, in hex."""
    return str(sha256(canonical(value).encode("utf-8", "surrogatepass")).hexdigest())


def is_forgotten(text: object) -> bool:
    return isinstance(text, dict) and text.keys() == {"forgotten"}


def forgotten(text: object) -> dict[str, str]:
    """Return what stands in for free text in every hash, and in its place after `forget`."""
    if isinstance(text, dict) and is_forgotten(text):
        return text
    return {"forgotten": digest(text)[:32]}
