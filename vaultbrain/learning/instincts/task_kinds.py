"""The kind of work that a task asks for."""

from functools import cache

from vaultbrain.learning.words import words

# In order of precedence: "fix the failing test" is a fix.
_CUES = {
    "review": "review audit critique inspect",
    "fix": "fix bug debug repair fail error crash broken",
    "test": "test coverage verify",
    "refactor": "refactor rename cleanup simplify migrate upgrade",
    "document": "document documentation docs readme changelog",
    "deploy": "deploy release publish rollout",
    "plan": "plan design architect estimate",
    "research": "research explore investigate search find explain",
    "build": "build add implement create write",
}


def task_kind(task_words: frozenset[str]) -> str:
    return next((kind for kind, cues in _terms() if cues & task_words), "other")


@cache
def _terms() -> list[tuple[str, frozenset[str]]]:
    return [(kind, words(cues)) for kind, cues in _CUES.items()]
