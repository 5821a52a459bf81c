"""What an agent is told about noting rules. Each costs tokens, so each has a limit."""

# With the marker around them, these stay within 400 and 200 characters.
START_NOTE = (
    "When the user states something lasting, in any language (a rule, convention or preference to"
    " follow in future sessions here, not a requirement of the task at hand), call the vaultbrain"
    " MCP tool note_rule with their exact words and the rule as one sentence, then carry on."
    " Most messages state none."
)
REMINDER = (
    "If any part of this message says how to work here from now on, not what to build now, call"
    " note_rule with the user's exact words. Most messages do not."
)
NOTE_RULE = """\
Note a lasting rule that the user has just stated: one that they would want followed in future \
sessions in this project. It is about how to work: which tools and patterns to use, what to leave \
alone, when to test, commit or ask. It is often one clause inside a task, and may be a bare order, \
a correction, a fact, a reproachful question, or a request to record a rule (note it even if you \
also write it to a file). If it would fit the next task as well, note it. Do not note what to \
build, how a feature should behave, a bug report, a one-off choice, or an idea of your own. One \
call for each rule. The user is shown it, so you need not mention it.

quote: the user's exact words, one unbroken stretch, typos included.
rule: one short sentence that stands alone. Bring in no URL, command line or path that their \
message lacks.
stated: true if they asked to record it, said always or never, or were repeating themselves; \
false if you inferred that it lasts.
personal: true if it is about how this person likes to work ("keep answers short").
paths: the folders or globs that it is confined to, if they named any.
check: only if their own words name what breaks it. Lists of literal text, under never_run \
(commands), never_edit (globs), never_write (text in code) or must_run (commands).
repeats, replaces: the id of an existing rule that this says again, or reverses. The reply lists \
the nearest ones; if one fits, call again with the same quote and its id."""
