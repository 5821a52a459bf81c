"""Telling that two paths hold the same record, and which of its fields the ledger owns."""

from vaultbrain.records import layout, rule
from vaultbrain.records.instinct import DERIVED, moved

_LEDGERS_FIELDS = {"rule": rule.DERIVED, "instinct": DERIVED}


def home(path: str) -> str:
    """Return where a file lies when it is not archived."""
    kind = layout.kind_of(path)
    if kind == "rule" and rule.in_archive(path):
        return rule.path_of(layout.stem(path), archived=False)
    if kind == "instinct" and path.split("/")[3] == layout.ARCHIVE:
        return moved(path, layout.EMPIRICAL)
    return path


def ledgers_fields(path: str) -> tuple[str, ...]:
    if layout.kind_of(path) == "instinct" and path.split("/")[3] == layout.SEED:
        return ()
    return _LEDGERS_FIELDS.get(layout.kind_of(path) or "", ())
