"""What an event can say happened. These strings are on disk, so none may change."""

DISPATCH = "dispatch"
AMENDMENT = "dispatch_outcome"  # A later outcome for a dispatch.

OWN_PREFIX = "vaultbrain."
RULE = "vaultbrain.rule"  # A change to a rule.
REVIEW = "vaultbrain.review"  # A request to propose, decline or revoke.
EXPERIENCE = "vaultbrain.experience"  # A record of the experience chain.
INBOX_NOTE = "vaultbrain.note"
INSTINCT_EDIT = "vaultbrain.edit"  # A hand edit, as intake found it.
INSTINCT_IMPORT = "vaultbrain.instinct"
FORGET = "vaultbrain.forget"
RETRACT = "vaultbrain.retract"

SHARED_AS_RULES = (RULE, REVIEW)  # What travels under `share: rules`.
