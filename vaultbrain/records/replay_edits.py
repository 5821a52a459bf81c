"""Replaying a person's edit of a record on top of what curation has since written to it."""

from vaultbrain.errors import InvalidInput
from vaultbrain.records.document import Document


def replayed(base: bytes, edited: bytes, curated: bytes) -> bytes | None:
    """Return the edited file with curation's changes in it, or None if the two collide."""
    try:
        before, ours, theirs = (Document.parse(data) for data in (base, edited, curated))
    except InvalidInput:
        return None
    changes = {
        k: v for k, v in theirs.fields.items() if k not in before.fields or before.fields[k] != v
    }
    changes |= dict.fromkeys(sorted(before.fields.keys() - theirs.fields.keys()))
    touched = {key for key in changes if ours.fields.get(key) != before.fields.get(key)}
    # Curation moves a trigger that it chose itself only until a person writes one.
    if any(ours.fields.get(key) != changes[key] for key in touched - {"trigger"}):
        return None
    merged = ours.with_fields({k: v for k, v in changes.items() if k not in touched})
    old_body, our_body, new_body = (d.body.splitlines() for d in (before, ours, theirs))
    if new_body not in (old_body, our_body):
        if our_body != old_body:
            return None
        merged = merged.with_body("".join(line + ours.newline for line in new_body))
    return bytes(merged)
