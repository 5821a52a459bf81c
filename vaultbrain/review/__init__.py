"""Review: proposals, the pull requests that ask for approval, and what became of each."""

# Starts each warning that must fail the run, or nobody would learn that proposals go unseen.
HELD_UP = "review is held up"
