"""A project's instruction files: AGENTS.md, CLAUDE.md, `.cursor/rules` and the like."""

SOURCE = "instruction file"  # The `source` of a rule that was imported from one.
EXPORTED = (
    "<!-- vaultbrain: written by `vaultbrain export`; change these with `vaultbrain rules` -->"
)
