"""Whether one rule repeats or contradicts another. When in doubt they are unrelated."""

from vaultbrain.learning.detection.vocabulary import RIVALS, tokens, word_set
from vaultbrain.learning.stems import stem

REPEATS, CONTRADICTS = "repeats", "contradicts"

_REWRITES = (
    *((f" {a} ", " but-not ") for a in ("instead of", "rather than", "in place of", "and not")),
    *((f" {a} case ", f" {a}case ") for a in ("snake", "camel", "pascal", "kebab")),
    *((f" {a} ", " ") for a in ("from now on", "going forward", "make sure to", "any more")),
    *((f" {a} ", " ") for a in ("don't forget to", "never forget to", "keep to")),
    *((f" {a} ", " use ") for a in ("switch to", "switched to", "stick to", "stick with")),
    (" no longer ", " never "),
    (" stay away from ", " avoid "),
)
_SAME = {"linter": "lint", "two": "2", "four": "4", "eight": "8", "mvn": "maven", "master": "main"}
_SAME |= {"snake_case": "snakecase", "kebab-case": "kebabcase", "force-push": "force push"}
_BANS = word_set(
    """not never don't dont doesn't no stop quit avoid shouldn't mustn't cannot can't without ban
    banned forbidden nunca nie jamais"""
)
_LATE_BANS = word_set("banned forbidden")
_EMPTY = word_set(
    """use using used uses always prefer prefers preferred favour favor we i you our your the a an
    please should must do does is are be it it's its this that here instead ever only just all any
    every each and or of with as by via through project repo repository codebase run running rule
    remember want need keep approved approach directly straight again anymore we're code also yet
    write written choice go stick allowed team really new 用 使用"""
)
# A purpose may go unsaid. A place or a time makes it another rule.
_PURPOSES = word_set("for")
_CONDITIONS = word_set("in inside under on at to from into when whenever while if unless except")
_ORDERINGS = word_set("before after")
_PLACES = frozenset(
    map(
        stem,
        word_set(
            """python go rust java ruby javascript typescript yaml json sql css html markdown
            makefiles frontend backend ci production legacy docs mobile server e2e integration"""
        ),
    )
)
# Things of which a project has one amount or one version.
_MEASURED = frozenset(map(stem, word_set("spaces characters columns python node java go ruby php")))
_FAMILY_OF = {stem(member): members for members in RIVALS for member in members.split()}
_NAMING = {members: frozenset(map(stem, names.split())) for members, names in RIVALS.items()}


class Meaning:
    """What a rule asks for, what it forbids, and the setting in which it applies."""

    __slots__ = ("condition", "purpose", "shunned", "wanted")

    def __init__(self, sentence: str) -> None:
        self.wanted: set[str] = set()
        self.shunned: set[str] = set()
        self.purpose: set[str] = set()
        self.condition: set[str] = set()
        for clause in _clauses(sentence):
            self._read(clause)
        named = self.wanted | self.shunned
        naming = {
            word for term in named if term in _FAMILY_OF for word in _NAMING[_FAMILY_OF[term]]
        }
        self.condition |= self.purpose & _PLACES
        self.condition -= naming
        self.purpose -= naming | _PLACES
        self.wanted, self.shunned = self.wanted - naming, self.shunned - naming
        # "Use single quotes, not double quotes" does not forbid quotes.
        if self.wanted & self.shunned and self.shunned - self.wanted:
            self.shunned -= self.wanted

    @property
    def terms(self) -> set[str]:
        return self.wanted | self.shunned | self.purpose | self.condition

    @property
    def key(self) -> tuple[tuple[str, ...], ...]:
        """Equal for rules that say just the same."""
        parts = (self.wanted, () if self.wanted else self.shunned, self.purpose, self.condition)
        return tuple(tuple(sorted(part)) for part in parts)

    def _read(self, words: list[str]) -> None:
        side = into = self.wanted if _LATE_BANS.isdisjoint(words) else self.shunned
        comparing = not {"prefer", "favour", "favor"}.isdisjoint(words)
        for word, following in zip(words, [*words[1:], ""], strict=False):
            if word in ("under", "at", "to") and following.isdigit():
                continue  # A limit, not a place.
            if word in _BANS and (into is side or word in ("not", "never")):
                side = into = self.shunned
            elif word == "but-not" or (word == "over" and self.wanted):
                side = into = self.shunned if side is self.wanted else self.wanted
            elif word == "to" and comparing and self.wanted and not self.shunned:
                side = into = self.shunned
            elif word in ("always", "use") and into is not side:
                into = side
            elif word in _PURPOSES or (word == "to" and "use" in words):
                into = self.purpose
            elif word in _CONDITIONS or word in _ORDERINGS:
                # "In db/, not in app/" contrasts two places.
                into = side if side is self.shunned and self.wanted and not side else self.condition
                into.update(_ORDERINGS.intersection([word]))
            elif word not in _EMPTY:
                into.add(stem(word))


def relation(new: Meaning, old: Meaning) -> str | None:
    if new.terms.isdisjoint(old.terms) and _family(new.wanted) != _family(old.wanted):
        return None
    if not new.terms or not old.terms:
        return None
    if _rearranged(new, old):
        return REPEATS
    purposes_fit = not new.purpose or not old.purpose or _alike(new.purpose, old.purpose)
    if new.condition != old.condition or not purposes_fit:
        return None
    if _alike(new.wanted, old.wanted) or (not new.wanted and _alike(new.shunned, old.shunned)):
        return REPEATS
    opposite = _alike(new.wanted, old.shunned) or _alike(new.shunned, old.wanted)
    return CONTRADICTS if opposite or _swapped(new, old) or _rivals(new, old) else None


def _clauses(sentence: str) -> list[list[str]]:
    for mark in ("; ", ". ", ": ", " - ", "，", " but "):
        sentence = sentence.replace(mark, ", ")
    for ban in ("不要使用", "不要用", "别用"):
        sentence = sentence.replace(ban, " never ")
    clauses: list[list[str]] = []
    for part in sentence.split(", "):
        said = f" {' '.join(_SAME.get(word, word) for word in tokens(part))} "
        for phrase, plain in _REWRITES:
            said = said.replace(phrase, plain)
        words = said.partition(" because ")[0].split()
        # "Never use npm, yarn or bun" and "Never, ever push" go on with the ban.
        banning = bool(clauses) and not _BANS.isdisjoint(clauses[-1])
        if banning and (len(words) == 1 or words[1:2] == ["or"] or words[:1] == ["ever"]):
            clauses[-1] += words
        else:
            clauses.append(words)
    return clauses


def _alike(one: set[str], other: set[str]) -> bool:
    """The same words, or one word more among four."""
    smaller, larger = sorted((one, other), key=len)
    return bool(smaller) and smaller <= larger and len(smaller) * 4 >= len(larger) * 3


def _rearranged(new: Meaning, old: Meaning) -> bool:
    """Such as "Use snake_case for columns" and "Columns use snake_case"."""
    plain = not (new.purpose | new.condition) or not (old.purpose | old.condition)
    if not plain or bool(new.wanted) != bool(old.wanted):
        return False
    if not new.wanted:
        return new.terms == old.terms
    return new.terms - new.shunned == old.terms - old.shunned


def _swapped(new: Meaning, old: Meaning) -> bool:
    """Each forbids a part of what the other asks: single quotes, not double, and the reverse."""
    if new.shunned and old.shunned:
        return new.shunned <= old.wanted and old.shunned <= new.wanted
    # "Never use npm or yarn" against "Use yarn".
    banned, asked = new.shunned or old.shunned, old.wanted if new.shunned else new.wanted
    return bool(asked) and asked <= banned and banned <= _FAMILY_OF.keys()


def _rivals(new: Meaning, old: Meaning) -> bool:
    """Both make the same choice, and make it differently."""
    ours, theirs = new.wanted - old.wanted, old.wanted - new.wanted
    if not ours or not theirs:
        return False
    named_ours, named_theirs = ({t for t in side if not t[0].isdigit()} for side in (ours, theirs))
    if not named_ours and not named_theirs:
        return not _MEASURED.isdisjoint(new.wanted & old.wanted)
    one_each = len(named_ours) == len(named_theirs) == 1
    return one_each and _family(named_ours) == _family(named_theirs) != set()


def _family(terms: set[str]) -> set[str]:
    return {_FAMILY_OF[term] for term in terms if term in _FAMILY_OF}
