"""Review: proposals, the pull requests that ask for approval, and what became of each.

`stages` runs it: `settle` reads what was merged or closed, `lifecycle` makes and ends proposals,
and `publish` opens their pull requests. A kind of record takes part through `subjects`.
"""

# Starts each warning that must fail the run, or nobody would learn that proposals go unseen.
HELD_UP = "review is held up"
