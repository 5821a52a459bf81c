"""Hold a command line against a check, as a hook does."""

from vaultbrain.checks import kinds
from vaultbrain.checks.effects import Effects


def live(root, line):
    return Effects(str(root), str(root), line, settle=str)


def is_cued(rule, effects):
    places = effects.cue_places()
    return any(cue in places[place] for place, cue in kinds.cues(rule) if place in places)


def breaks(root, line, sentence="", **check):
    rule, effects = {"id": "a", "rule": sentence, "check": kinds.validated(check)}, live(root, line)
    return is_cued(rule, effects) and is_broken(rule, effects)


def satisfies(root, line, **check):
    rule, effects = {"id": "a", "check": kinds.validated(check)}, live(root, line)
    due = list(kinds.MUST_RUN.follow(rule, effects, {})[0].values())
    return is_cued(rule, effects) and due == [False]


def is_broken(rule, effects):
    (found,), unchecked = kinds.judge([rule], [effects])
    assert not unchecked
    return any(not breach.waived for breach in found)
