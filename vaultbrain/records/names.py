"""Names from events as path parts and branch names."""

import unicodedata

from vaultbrain.records.digest import digest

_LONGEST = 48
_WINDOWS_DEVICES = {"con", "prn", "aux", "nul"} | {
    f"{port}{number}" for port in ("com", "lpt") for number in range(10)
}


def slug(name: str) -> str:
    """Return a path part that is safe on every file system and stands for this name alone.

    A name that had to change gets a short hash, so `Backend` and `backend` never share a folder.
    """
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    kept = "".join(c if c.isalnum() or c == "_" else " " for c in plain)
    safe = "-".join(kept.split())[:_LONGEST].strip("-")
    if safe == name and safe and safe not in _WINDOWS_DEVICES:
        return safe
    return f"{safe or 'x'}-{digest(name)[:6]}"
