"""Canonical JSON and the hashes that name things by their content."""

import json


def canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def digest(value: object) -> str:
    """Return the SHA-256 of a JSON value, in hex."""
    import hashlib  # Loads OpenSSL, which a hook that hashes nothing should not pay for.

    return hashlib.sha256(canonical(value).encode("utf-8", "surrogatepass")).hexdigest()


def is_forgotten(text: object) -> bool:
    return isinstance(text, dict) and text.keys() == {"forgotten"}


def forgotten(text: object) -> dict[str, str]:
    """Return what stands in for free text in every hash, and in its place after `forget`."""
    if isinstance(text, dict) and is_forgotten(text):
        return text
    return {"forgotten": digest(text)[:32]}
