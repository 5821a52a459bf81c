"""English word forms: which words say nothing, and which spellings are one word."""

STOP_WORDS = frozenset(
    """
    a about after again also am an and any are aren as at be because been before being between both
    but by can cannot could did didn do does doesn doing don each for from had has have having he
    her here his how i if in into is isn it its itself just ll m may me might more most must my no
    nor not of on onto or other our please re s shall she should so some such t than that the their
    them then there these they this those through to too us ve very via was wasn we were what when
    where whether which while who whom whose why will with within without won would you your
    """.split()  # noqa: SIM905 - a list literal would take a line for each word
)
_VOWELS = frozenset("aeiouy")
_SHORTEST_STEM = 3


def stem(word: str) -> str:
    """Fold plurals and verb endings, so that "fixes", "fixed" and "fixing" are all "fix"."""
    if len(word) <= _SHORTEST_STEM or not (word.isascii() and word.isalpha()):
        return word
    word = _without_tense(_singular(word))
    if len(word) > _SHORTEST_STEM and word[-1] == "e":
        return word[:-1]
    if len(word) > _SHORTEST_STEM and word[-1] == "y":
        return word[:-1] + "i"
    return word


def _singular(word: str) -> str:
    return word[:-1] if word[-1] == "s" and word[-2] not in "siu" else word


def _without_tense(word: str) -> str:
    for ending in ("ing", "ed"):
        root = word.removesuffix(ending)
        if root != word and len(root) >= _SHORTEST_STEM and not _VOWELS.isdisjoint(root):
            doubled = len(root) > _SHORTEST_STEM and root[-1] == root[-2] and root[-1] in "bgmnprt"
            return root[:-1] if doubled else root
    return word
