"""Instants, always in UTC, and the one way they are written down."""

import os
from datetime import UTC, datetime

from vaultbrain.errors import InvalidInput


def current(now: datetime | None = None) -> datetime:
    """Return `now` if given, else `VAULTBRAIN_NOW`, else the system clock."""
    if now is not None:
        return _in_utc(now)
    if fixed := os.environ.get("VAULTBRAIN_NOW"):
        return parse(fixed, "VAULTBRAIN_NOW")
    return datetime.now(UTC)


def parse(value: object, name: str = "the time") -> datetime:
    """Read an ISO 8601 date or time, year first. One with no zone is in UTC."""
    try:
        if isinstance(value, datetime):
            return _in_utc(value)
        text = str(value).strip().upper().removesuffix("UTC").strip().replace("/", "-")
        return _in_utc(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        raise InvalidInput(
            f"{name} is {str(value)[:40]!r}, which is not a date; write it as 2026-07-17T10:30:00Z"
        ) from None


def stamp(instant: datetime) -> str:
    """Write an instant. Stamps with and without a fraction do not sort as text: see `order`."""
    return _in_utc(instant).isoformat().replace("+00:00", "Z")


def order(stamped: str | None) -> str:
    """Return a key by which stamps sort in time order, with no stamp first."""
    return stamped[:-1] if stamped else ""


def days_between(stamped: str, now: datetime) -> float:
    return (now - datetime.fromisoformat(stamped)).total_seconds() / 86400


def _in_utc(instant: datetime) -> datetime:
    return instant.replace(tzinfo=UTC) if instant.tzinfo is None else instant.astimezone(UTC)
