"""Two sentences compared word for word, which needs next to no knowledge of their language."""

from vaultbrain.learning.detection.fingerprint import is_unspaced
from vaultbrain.learning.detection.vocabulary import word_set

Words = tuple[str, ...]

NEGATIONS = word_set(
    """not never don't dont doesn't doesnt no stop quit avoid shouldn't shouldnt mustn't cannot
    can't isn't aren't won't cant isnt arent wont mustnt ban banned forbidden nicht nie niemals kein
    keine keinen nunca jamás não pas jamais non mai niet nooit geen inte ikke aldrig nigdy jangan
    не нельзя никогда 不 别 別 勿"""
)
_BETWEEN = word_set(
    """always ever do does is are be can should must will please use using we you immer siempre
    sempre toujours ne всегда 要 请 用"""
)
_OPPOSITES = {
    frozenset(pair.split("/"))
    for pair in """before/after with/without enable/disable enabled/disabled on/off true/false
    include/exclude allowed/forbidden allowed/banned allowed/disallowed required/optional
    required/forbidden if/unless above/below inside/outside first/last vor/nach mit/ohne con/sin
    com/sem avec/sans avant/après antes/después antes/depois до/после 前/後 前/后""".split()  # noqa: SIM905
}
# What stands on each side of these can change places and mean the same.
_JOINING = word_set("and or nor then und oder y o et ou e и или 和 或 と")
_NEGATIVE_ENDINGS = ("ない", "ません", "禁止")
_LONGEST_CHOICE = 5


def spelled(sentence: str) -> Words:
    """A sentence's words, in lower case but for flags: `-d` is not `-D`."""
    text = sentence.replace("’", "'").replace("—", " ")
    if text.lower().startswith(("no, ", "no. ", "no! ")):
        text = text[4:]
    if not text.isascii():
        text = "".join(
            " " if c in "，。、！；：" else f" {c} " if is_unspaced(c) else c for c in text
        )
    words = []
    for chunk in text.split():
        word = chunk.strip("`'\"“”*()[],;:!?.")
        if not any(map(str.isalnum, word)):
            word = (
                "" if chunk in ("-", "–") else chunk.rstrip(",;.").strip("`")
            )  # Such as ?? or [].
        if word:
            words.append(word if word.startswith("-") else word.casefold())
    return tuple(words)


def reordered(one: Words, other: Words) -> bool:
    return one != other and sorted(one) == sorted(other)


def exchanged(one: Words, other: Words) -> bool:
    """Whether two things have changed places, as in "tabs to spaces" and "spaces to tabs"."""
    one, other = _differing(one, other)
    lengths = range(1, _LONGEST_CHOICE + 1)
    for first, last in ((a, b) for a in lengths for b in lengths if a + b < len(one)):
        between = one[first:-last]
        if other == one[-last:] + between + one[:first] and not _JOINING.issuperset(between):
            return True
    return False


def negated(one: Words, other: Words) -> bool:
    """Whether all that differs is a "not", or one word for its opposite."""
    (one, one_ends_in_not), (other, other_ends_in_not) = (
        _without_ending(one),
        _without_ending(other),
    )
    if one_ends_in_not != other_ends_in_not:
        return one == other
    fewer, more = sorted(_differing(_telling(one), _telling(other)), key=len)
    if not fewer:
        return bool(more) and NEGATIONS.issuperset(more)
    pair = frozenset((*fewer, *more))
    unflagged = {word.replace("--no-", "--") for word in pair}
    return len(more) == 1 and (pair in _OPPOSITES or len(unflagged) == 1)


def _telling(words: Words) -> Words:
    return tuple(word.removeprefix("n'") for word in words if word not in _BETWEEN)


def _without_ending(words: Words) -> tuple[Words, bool]:
    """Japanese says "not" in the kana that end a sentence."""
    end = len(words)
    while end and ("\u3041" <= words[end - 1] <= "\u309f" or words[end - 1] in ("禁", "止")):
        end -= 1
    ending = "".join(words[end:])
    return words[:end], any(mark in ending for mark in _NEGATIVE_ENDINGS)


def _differing(one: Words, other: Words) -> tuple[Words, Words]:
    """What is left of each once the words that they start and end with in common are gone."""
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    while one and other and one[-1] == other[-1]:
        one, other = one[:-1], other[:-1]
    return one, other
