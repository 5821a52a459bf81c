"""Whether one rule repeats or contradicts another. When in doubt they are unrelated."""

from vaultbrain.learning.detection.vocabulary import word_set
from vaultbrain.learning.rules import wording
from vaultbrain.learning.rules.terms import FAMILY_OF, Meaning, families
from vaultbrain.learning.stems import stem

__all__ = ["CONTRADICTS", "REPEATS", "Meaning", "relation"]

REPEATS, CONTRADICTS = "repeats", "contradicts"

# Things of which a project has one amount or one version.
_MEASURED = frozenset(map(stem, word_set("spaces characters columns python node java go ruby php")))


def relation(new: Meaning, old: Meaning) -> str | None:
    if new.words == old.words:
        return REPEATS
    if new.terms.isdisjoint(old.terms) and not families(new.wanted) & families(old.wanted):
        return None
    # "Never write migrations" has nothing to do with "Run migrations".
    same_act = not new.verbs or not old.verbs or new.verbs == old.verbs
    if same_act and _says_again(new, old):
        # The same words in another order may mean something that the terms do not show.
        return None if wording.reordered(new.words, old.words) else REPEATS
    if wording.negated(new.words, old.words) or wording.exchanged(new.words, old.words):
        return CONTRADICTS
    purposes_fit = not new.purpose or not old.purpose or _alike(new.purpose, old.purpose)
    if not same_act or new.condition != old.condition or not purposes_fit:
        return None
    opposite = _alike(new.wanted, old.shunned) or _alike(new.shunned, old.wanted)
    return CONTRADICTS if opposite or _swapped(new, old) or _rivals(new, old) else None


def _says_again(new: Meaning, old: Meaning) -> bool:
    """The new rule asks for nothing more than the old, in the same setting."""
    (wanted, shunned, *setting), (old_wanted, old_shunned, *old_setting) = new.order, old.order
    if setting != old_setting:
        return False
    if not wanted:
        return bool(shunned) and shunned == old_shunned
    # "Use Kysely" repeats "Use Kysely, not Knex".
    unsaid = not new.also_shuns and len(old.also_shuns) <= 1
    return wanted == old_wanted and (unsaid or new.also_shuns == old.also_shuns)


def _alike(one: set[str], other: set[str]) -> bool:
    """The same words, or one word more among four."""
    smaller, larger = sorted((one, other), key=len)
    return bool(smaller) and smaller <= larger and len(smaller) * 4 >= len(larger) * 3


def _swapped(new: Meaning, old: Meaning) -> bool:
    """Each forbids a part of what the other asks: single quotes, not double, and the reverse."""
    if new.shunned and old.shunned:
        return new.shunned <= old.wanted and old.shunned <= new.wanted
    # "Never use npm or yarn" against "Use yarn".
    banned, asked = new.shunned or old.shunned, old.wanted if new.shunned else new.wanted
    return bool(asked) and asked <= banned and banned <= FAMILY_OF.keys()


def _rivals(new: Meaning, old: Meaning) -> bool:
    """Both make the same choice, and make it differently."""
    ours, theirs = new.wanted - old.wanted, old.wanted - new.wanted
    if not ours or not theirs:
        return False
    named_ours, named_theirs = ({t for t in side if not t[0].isdigit()} for side in (ours, theirs))
    if not named_ours and not named_theirs:
        return not _MEASURED.isdisjoint(new.wanted & old.wanted)
    one_each = len(named_ours) == len(named_theirs) == 1
    return one_each and families(named_ours) == families(named_theirs) != set()
