"""What the other sentences of a prompt are doing: asking, ordering work, or quoting someone."""

from vaultbrain.learning.detection.cues import Statement, phrases

_QUESTIONS = phrases(
    """why, how, what, what's, which, who, is, are, does, did, do we, do you, do i, should, can
    could, would, will, shall, don't we, don't you, isn't, shouldn't"""
)
_WORK = phrases(
    """add, build, create, write, implement, make, fix, refactor, generate, design, convert, port
    draft, change, update, rewrite, migrate, set up, give me, help me, i need, i want, let's
    can you, could you, debug, investigate, find, plot, rename, replace"""
)
_QUOTING = phrases(
    """you are a, you are an, you're a, act as, pretend, imagine, translate, proofread, summarise
    summarize, roleplay, suppose"""
)
_REPORTED = phrases(
    """says, said, wrote, writes, told me, tells me, claims, according to, the following, reads"""
)


def asks(sentence: str, statement: Statement) -> bool:
    marked = sentence.rstrip("!. ").endswith(("?", "？")) and not statement.polite
    return marked or statement.opens(_QUESTIONS) is not None


def orders_work(statement: Statement) -> bool:
    return statement.opens(_WORK) is not None


def quotes_others(statement: Statement) -> bool:
    """Whether what follows is someone else's words, or words for someone else."""
    return statement.opens(_QUOTING) is not None or statement.holds(_REPORTED)
