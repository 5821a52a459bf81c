"""Reading a rule's sentence: what it asks for, what it forbids, and where it applies."""

from vaultbrain.learning.detection.vocabulary import RIVALS, word_set
from vaultbrain.learning.rules.wording import NEGATIONS, spelled
from vaultbrain.learning.stems import stem

_INSTEAD = (
    *("instead of", "rather than", "in place of", "and not", "statt", "anstatt", "en vez de"),
    *("en lugar de", "em vez de", "au lieu de", "invece di", "вместо", "而 不 是"),
)
_REWRITES = (
    *((f" {a} ", " but-not ") for a in _INSTEAD),
    *((f" {a} case ", f" {a}case ") for a in ("snake", "camel", "pascal", "kebab")),
    *((f" {a} ", " ") for a in ("from now on", "going forward", "make sure to", "any more")),
    *((f" {a} ", " ") for a in ("don't forget to", "never forget to", "keep to", "以 后 都")),
    *((f" {a} ", " use ") for a in ("switch to", "switched to", "stick to", "stick with")),
    *((f" {a} ", " use ") for a in ("only use", "use only", "keep using", "使 用")),
    *((f" {a} ", " never ") for a in ("no longer", "stay away from", "不 要")),
)
_SAME = {"linter": "lint", "two": "2", "four": "4", "eight": "8", "mvn": "maven"}
_SAME |= {"snake_case": "snakecase", "kebab-case": "kebabcase", "force-push": "force push"}
_LATE_BANS = word_set("banned forbidden")
_EMPTY = word_set(
    """use using used uses always prefer prefers preferred favour favor we i you our your the a an
    please should must do does is are be it it's its this that here instead ever just all any
    every each and of with as by via through project repo repository codebase rule remember want
    need approved approach directly straight again anymore we're code also yet choice stick allowed
    team really 用 verwende benutze immer usa siempre sempre utilise toujours используй всегда"""
)
# These may go unsaid, but one is not another.
_VERBS = {"run": "run", "running": "run", "write": "write", "written": "write", "keep": "keep"}
_CONDITIONS = word_set("in inside under on at to into when whenever while if")
# With these, the word itself is part of the condition.
_DIRECTIONS = word_set("before after from unless except without")
_PLACES = frozenset(
    map(
        stem,
        word_set(
            """python go rust java ruby javascript typescript yaml json sql css html markdown
            makefiles frontend backend ci production legacy docs mobile server e2e integration"""
        ),
    )
)
FAMILY_OF = {stem(member): members for members in RIVALS for member in members.split()}
_NAMING = {members: frozenset(map(stem, names.split())) for members, names in RIVALS.items()}


class Meaning:
    """A sentence's terms: `wanted`, `shunned`, its `purpose` ("for …") and its `condition`."""

    def __init__(self, sentence: str) -> None:
        self.words = spelled(sentence)
        self.verbs: set[str] = set()
        self.reason: list[str] = []
        self._parts: tuple[list[str], ...] = ([], [], [], [])
        wanted, shunned, purpose, condition = self._parts
        for clause in self._clauses(sentence):
            self._read(clause)
        # "For package management" adds nothing to "Use pnpm".
        left_out = {word for family in families({*wanted, *shunned}) for word in _NAMING[family]}
        condition += [term for term in purpose if term in _PLACES]
        purpose[:] = [term for term in purpose if term not in _PLACES]
        # "Use single quotes, not double quotes" does not forbid quotes.
        shunned[:] = [term for term in shunned if term not in wanted] or shunned
        self.order = tuple(tuple(t for t in part if t not in left_out) for part in self._parts)
        self.wanted, self.shunned, self.purpose, self.condition = map(set, self.order)
        self.terms: set[str] = self.wanted | self.shunned | self.purpose | self.condition
        implied = families(self.wanted)
        self.also_shuns = tuple(t for t in self.order[1] if FAMILY_OF.get(t) not in implied)
        """What it forbids, apart from the rivals of what it asks for."""

    @property
    def key(self) -> tuple[tuple[str, ...], ...]:
        """Equal for rules that say just the same, and give the same reason."""
        wanted, _, purpose, condition = self.order
        verbs, reason = tuple(sorted(self.verbs)), tuple(self.reason)
        return wanted, self.also_shuns, purpose, condition, verbs, reason

    def _clauses(self, sentence: str) -> list[list[str]]:
        if sentence.lower().startswith("no, "):
            sentence = sentence[4:]
        for mark in ("; ", ". ", ": ", " - ", "，", " but "):
            sentence = sentence.replace(mark, ", ")
        clauses: list[list[str]] = []
        for part in sentence.split(", "):
            said = f" {' '.join(_SAME.get(word, word) for word in spelled(part))} "
            for phrase, plain in _REWRITES:
                said = said.replace(phrase, plain)
            said, _, reason = said.partition(" because ")
            words = said.split()
            self.reason += reason.split()
            # "Never use npm, yarn or bun" and "Never, ever push" go on with the ban.
            banning = bool(clauses) and not NEGATIONS.isdisjoint(clauses[-1])
            if banning and (len(words) == 1 or words[1:2] == ["or"] or words[:1] == ["ever"]):
                clauses[-1] += words
            else:
                clauses.append(words)
        return clauses

    def _read(self, words: list[str]) -> None:
        wanted, shunned, purpose, condition = self._parts
        had_wanted, had_shunned = len(wanted), len(shunned)
        side = into = wanted if _LATE_BANS.isdisjoint(words) else shunned
        comparing = not {"prefer", "favour", "favor"}.isdisjoint(words)
        for word, following in zip(words, [*words[1:], ""], strict=False):
            if word in ("under", "at", "to") and following.isdigit():
                continue  # A limit, not a place.
            if word in _LATE_BANS or (word == "only" and not following):
                continue
            if word in NEGATIONS and into is shunned:
                shunned.append(word)  # "Don't stop the server" is not "Stop the server".
            elif word in NEGATIONS and (into is side or word in ("not", "never")):
                side = into = shunned
            elif word == "but-not" or (word == "over" and wanted and not following.isdigit()):
                side = into = shunned if side is wanted else wanted
            elif word == "to" and comparing and wanted and not shunned:
                side = into = shunned
            elif word in ("always", "use") and into is not side:
                into = side
            elif word == "for" or (word == "to" and "use" in words):
                into = purpose
            elif word in _CONDITIONS or word in _DIRECTIONS:
                # "In db/, not in app/" contrasts two places.
                contrast = side is shunned and not shunned and had_wanted
                into = shunned if contrast else condition
                into += [word] if word in _DIRECTIONS else []
            elif word in _VERBS:
                self.verbs.add(_VERBS[word])
            elif word not in _EMPTY and not (word == "or" and into is shunned):
                into.append(stem(word))
        if side is shunned and len(shunned) == had_shunned:  # As in "Mocks are not allowed".
            shunned += wanted[had_wanted:] or ["not"]
            del wanted[had_wanted:]


def families(terms: set[str]) -> set[str]:
    """The choices, such as that of a package manager, which these terms make."""
    return {FAMILY_OF[term] for term in terms if term in FAMILY_OF}
