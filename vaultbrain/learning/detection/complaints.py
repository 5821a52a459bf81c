"""Whether a prompt says that the last result was wrong. A false alarm would cost an instinct."""

from vaultbrain.learning.detection.signal import END_MARKER, MARKER

COMMAND = "instincts"

_REFUSALS = ("no", "nope", "wrong")
_FILLERS = (*_REFUSALS, "hmm", "sorry", "but", "well", "ok", "okay", "ugh", "please", "actually")
_RULE_OPENERS = ("use", "always", "never", "dont", "do", "not", "stop", "please", "we", "you", "i")
_SUBJECTS = (
    *("that", "this", "it", "its", "thats", "the", "your", "they", "those", "is", "are", "was"),
    *("fix", "change", "changes", "result", "answer", "tests", "test", "build", "code", "patch"),
    *("all", "completely", "totally", "just", "you", "youve", "have", "has", "now"),
)
_COMPLAINTS = (
    *("wrong", "incorrect", "not right", "not correct", "not what i", "not fixed", "not working"),
    *("didnt work", "did not work", "doesnt work", "does not work", "didnt fix", "did not fix"),
    *("still fail", "still broken", "still wrong", "still not", "still doesnt", "still crash"),
    *("broke ", "got it wrong", "revert that", "undo that", "revert your", "undo your"),
)


def command_in(prompt: str) -> str | None:
    """What follows /instincts, if the prompt is that command, typed or already expanded."""
    typed = prompt.removeprefix(MARKER).removesuffix(END_MARKER).strip()
    name, _, rest = typed.partition("\n")[0].partition(" ")
    return rest.strip() if name in (f"/{COMMAND}", f"${COMMAND}") else None


def rejects_result(prompt: str, *, states_rule: bool) -> bool:
    """Only the opening words count, since a new task may well describe something broken."""
    opening = prompt.strip()[:120].partition("\n")[0].lower()
    plain = "".join(c if c.isalnum() or c in "?." else " " for c in opening if c not in "'’")
    words = plain.replace(".", " . ").replace("?", " ? ").split()
    # "No" alone may answer a question; with a rule after it, it is a correction.
    if states_rule and words and words[0] in _REFUSALS:
        # In "No worries" and "No errors now" it refuses nothing.
        runs_on = len(words) > 1 and opening.startswith(f"no {words[1]}")
        if not runs_on or words[1] in (*_RULE_OPENERS, *_FILLERS, "that", "thats", "it", "its"):
            return True
    if words[:2] in (["wrong"], ["wrong", "."]):
        return True
    while words and words[0] in (*_FILLERS, ".") and words[0] != "wrong":
        words.pop(0)
    has_subject = bool(words) and words[0] in _SUBJECTS
    if words[:2] == ["the", "wrong"]:
        return False
    while words and words[0] in _SUBJECTS:
        words.pop(0)
    sentence = " ".join(words).partition(" .")[0] + " "
    stands_alone = has_subject or sentence.startswith(("still", "revert", "undo", "d", "not"))
    return stands_alone and "?" not in sentence and sentence.startswith(_COMPLAINTS)
