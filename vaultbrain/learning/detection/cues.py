"""The words around a statement that say whether it is meant for good, or only for now."""

from vaultbrain.learning.detection.vocabulary import TECHNICAL, tokens, word_set


def phrases(text: str) -> tuple[str, ...]:
    """Read phrases parted by commas or lines, longest first."""
    parts = (part.strip() for part in text.replace("\n", ",").split(","))
    return tuple(sorted(filter(None, parts), key=len, reverse=True))


_PLACES = ("repo", "repository", "project", "codebase", "code base", "team", "monorepo", "shop")
_WHOLE_PROJECT = tuple(
    f"{preposition} {whose} {place}"
    for place in _PLACES
    for preposition in ("in", "for", "on", "across", "throughout")
    for whose in ("this", "our", "the")
)
_FOR_GOOD = phrases(
    """from now on, from here on, from here on out, going forward, moving forward, in future
    in the future, for future reference, as a rule, as a general rule, by convention, by default
    in general, around here, henceforth"""
)
_DECLARING = phrases(
    """rule, new rule, house rule, team rule, project rule, convention, policy, remember
    remember that, remember this, keep in mind, keep in mind that, note for the future
    our convention is, our convention is to, the convention is, the convention is to
    the convention here is, the convention here is to, our rule is, the rule is, our policy is
    our policy is to, our standard is, our standard is to, our style is, house style is"""
)
# What follows one of these, and a colon, is dictated to be kept: "Remember: the API is frozen".
_DICTATING = ("remember", "rule", "convention", "policy", "in mind")
_TO_RECORD = tuple(
    f"{verb} {what}{joint}"
    for verb, what in (
        *(("add", f"to {file}") for file in ("agents.md", "claude.md", "memory", "your memory")),
        *((verb, "a rule") for verb in ("add", "make", "create", "write")),
        ("make", "a note"),
    )
    for joint in (": ", " that ", " to ")
)
_RULE_OPENINGS = ("always ", "never ", "we ", "you ", "don't ", "do not ", "use ")
_CORRECTING = phrases(
    """no, nope, nah, wrong, incorrect, actually, again, once again, ugh, argh, oops, wait, stop
    correction, i said, as i said, like i said, i told you, i told you to, i told you already
    i already told you, i've told you, i've told you before, i keep telling you
    i should have said, for the last time, that's wrong, that is wrong, not like that, reminder"""
)
_FILLERS = phrases(
    """please, pls, plz, hey, hi, hmm, oh, ok, okay, so, but, well, sorry, thanks, yes, yeah, just
    look, dude, seriously, make sure to, make sure you, be sure to, remember to, note, note that
    fyi, important, heads up, i want you to, i'd like you to, i need you to
    i'd prefer you, i'd prefer that you, i'd rather you, i would prefer you, i would rather you
    also, and, btw, by the way, one more thing, ps"""
)
_COMPLAINTS = phrases(
    """that's not, that is not, that's wrong, this is wrong, wrong, you keep, you used, you're using
    you are using, you did it again, you forgot, you added, why did you, why are you, why do you
    how many times"""
)
# "Can you stop adding emojis?" asks nothing.
_POLITE = phrases("can you, could you, can you please, could you please, would you please, let's")
_NO_QUESTION = (" always ", " never ", " stop ", " quit ")
_FOR_NOW = phrases(
    """for now, right now, just now, this time, this once, one time, yet, today, tonight, tomorrow
    yesterday, until, temporarily, for the moment, at the moment, for a moment, for a second
    maybe, perhaps, might, probably, not sure, i think, i guess, i wonder, whatever, see if, used to
    and see, kidding, at my last, at my old, this morning, last week, above, below, attached
    i'll, i will, i just, myself, use that, using that, monday, tuesday, wednesday, thursday"""
)
_POINTERS = word_set("this these those there")
_NUMBERED = word_set("line lines port option step row column page version ticket issue pr")
_OPENING_MARKS = " ,:;-–—!.*"


class Statement:
    """A sentence without its lead-in, and what the lead-in said about it."""

    def __init__(self, sentence: str) -> None:
        self.text = " ".join(map(_unstressed, sentence.replace("’", "'").split())).rstrip(
            " .!?。！"
        )
        self.corrects = self.declared = self.lasting = self.polite = self.dictated = False
        while self._drop_lead_in():
            pass
        self.announced = self.lasting
        said = f" {' '.join(tokens(self.text))} "
        for phrase in (*_WHOLE_PROJECT, *_FOR_GOOD, "ever again", "any more", "anymore", "ever"):
            if f" {phrase} " in said:
                said, self.lasting = said.replace(f" {phrase} ", " "), True
                self.announced |= phrase == "from now on"
        for place in _PLACES:
            for whose in ("this", "our", "the"):
                if said.startswith(subject := f" {whose} {place} "):
                    said = " we " + said.removeprefix(subject)
        self.here = " here " in said
        self.said = said.replace(" here ", " ")
        self.words = self.said.split()
        self.technical = not TECHNICAL.isdisjoint(self.words)

    def opens(self, openings: tuple[str, ...]) -> list[str] | None:
        """The words after whichever of these phrases the statement starts with."""
        for opening in openings:
            if self.said.startswith(f" {opening} "):
                return self.words[opening.count(" ") + 1 :]
        return None

    def holds(self, candidates: tuple[str, ...]) -> bool:
        return any(f" {phrase} " in self.said for phrase in candidates)

    def is_passing(self) -> bool:
        """Whether it is about one occasion or one spot in the code, or is only a thought."""
        following = () if self.dictated else zip(self.words, self.words[1:], strict=False)
        return (
            self.holds(_FOR_NOW)
            or not _POINTERS.isdisjoint(self.words)
            or any(word in _NUMBERED and after[0].isdigit() for word, after in following)
        )

    def _drop_lead_in(self) -> bool:
        lower = self.text.lower()
        for lead in _TO_RECORD:
            # With any other opening, it may be a rule for a firewall or a style sheet.
            if lower.startswith(lead) and lower.startswith(_RULE_OPENINGS, len(lead)):
                self.text, self.declared = self.text[len(lead) :], True
                return True
        for cue, leads in (
            ("lasting", _FOR_GOOD + _WHOLE_PROJECT),
            ("", _FILLERS),
            ("declared", _DECLARING),
            ("corrects", _CORRECTING),
        ):
            for lead in leads if lower.startswith(leads) else ():
                if lower.startswith(lead) and _stands_alone(lead, lower[len(lead) :]):
                    if cue:
                        setattr(self, cue, True)
                    self.dictated |= lead.endswith(_DICTATING) and lower.startswith(":", len(lead))
                    self.text = self.text[len(lead) :].lstrip(_OPENING_MARKS)
                    return True
        for lead in _POLITE:
            if lower.startswith(lead) and lower[len(lead) :].startswith(_NO_QUESTION):
                self.text, self.polite = self.text[len(lead) + 1 :], True
                return True
        if lower.startswith(_COMPLAINTS):
            self.corrects = True
            breaks = [at for mark in (", ", "; ", ": ", " - ", "—") if (at := lower.find(mark)) > 0]
            self.text = self.text[min(breaks, default=len(lower)) :].lstrip(_OPENING_MARKS)
            return True
        return False


def _unstressed(word: str) -> str:
    """Without the stars of Markdown's emphasis. Those of a glob, such as dist/**, stay."""
    inner = word.strip("*,.:;!")
    is_prose = inner.replace("'", "").replace("-", "").isalnum() and "*." + inner not in word
    return word.replace("*", "") if is_prose else word


def _stands_alone(lead: str, rest: str) -> bool:
    """Tell "No, use tabs" from "No tabs", and "Rule: x" from "Rule engines"."""
    if not rest or rest[0] in ",:;!.—–" or rest.startswith((" - ", " —", " –")):
        return True
    if rest[0] != " ":
        return False
    if lead in ("no", "stop", "wrong", "remember", "note", "look", "wait", "important"):
        return rest.startswith((" no", " use ", " we ", " don", " always ", " never "))
    return not lead.endswith(("rule", "convention", "policy")) or lead.startswith(("as ", "by "))
