"""What the rules depend on, for caches. Hooks import this, and little else if it is unchanged."""

from __future__ import annotations

from vaultbrain.records import actions
from vaultbrain.rules import personal
from vaultbrain.store.contributor import OWN_WORDS
from vaultbrain.store.memo import version_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from vaultbrain.store.reader import Reader


def version(reader: Reader) -> list[object]:
    """Changes whenever `reading.given_rules` may, but for the clock."""
    pending = [e["id"] for e in reader.pending() if e["action"] in (actions.RULE, actions.FORGET)]
    local = [version_of(reader.location.local(name)) for name in (personal.FILE, OWN_WORDS)]
    return [reader.commit, pending, *local]
