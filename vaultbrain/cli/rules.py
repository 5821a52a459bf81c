"""`rules`: list, add and change rules. Each change shows in the next read."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from vaultbrain.cli import common, rules_review
from vaultbrain.cli.rules_output import report, report_change, report_list
from vaultbrain.errors import VaultError
from vaultbrain.learning.rules.reach import approves_itself
from vaultbrain.records import rule as record
from vaultbrain.records.rule import Rule
from vaultbrain.records.spelling import texts
from vaultbrain.rules import reading
from vaultbrain.rules.editing import NamedRule
from vaultbrain.rules.intake import Intake, words_of
from vaultbrain.store.projects import identify
from vaultbrain.store.reader import Reader

app = typer.Typer(help="Add, review and promote rules.", no_args_is_help=True)

Scope = StrEnum("Scope", record.SCOPES)  # type: ignore[misc]
Category = StrEnum("Category", record.CATEGORIES)  # type: ignore[misc]
Source = StrEnum("Source", "correction approval habit note suggestion")

RuleId = Annotated[str, typer.Argument(metavar="ID", help="A rule's id, or its last six digits.")]
ScopeOption = Annotated[
    Scope | None, typer.Option(case_sensitive=False, help="What it claims, until promoted.")
]
CategoryOption = Annotated[
    Category | None, typer.Option(case_sensitive=False, help="Default: guessed from the words.")
]
TagsOption = Annotated[list[str] | None, typer.Option("--tag", "--tags", help="Repeatable.")]
PathsOption = Annotated[
    list[str] | None, typer.Option("--path", "--paths", help="Confine it to a folder or glob.")
]
SessionOption = Annotated[
    str | None, typer.Option(help="An agent session, in which a rule is reinforced only once.")
]


@app.command("list")
def list_rules(
    project: Annotated[str | None, typer.Option(help="Default: every project.")] = None,
    stacks: common.StacksOption = None,
    archived: Annotated[
        bool, typer.Option("--archived", "--all", help="Include archived rules.")
    ] = False,
    vault: common.VaultOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """List rules, strongest first."""
    with Reader(common.located(vault)) as reader:
        if project is None:
            rules = reading.all_rules(reader, archived)
        else:
            rules = reading.rules_of(reader, *common.project_here(project, stacks), archived)
    report_list(rules, as_json, 'No rules yet. Add one: vaultbrain rules add "Use pnpm, not npm"')


@app.command()
def add(
    text: Annotated[str, typer.Argument(help="One sentence.")],
    project: common.ProjectOption = None,
    scope: ScopeOption = None,
    category: CategoryOption = None,
    tags: TagsOption = None,
    paths: PathsOption = None,
    stacks: common.StacksOption = None,
    source: Annotated[Source, typer.Option(help="How it came up.")] = Source.correction,
    personal: Annotated[bool, typer.Option("--personal", help="Keep it on this machine.")] = False,
    everywhere: Annotated[
        bool, typer.Option("--everywhere", help="Approve it for every project (solo vaults).")
    ] = False,
    distinct: Annotated[
        bool, typer.Option("--distinct", help="Do not look for a rule it repeats or contradicts.")
    ] = False,
    session: SessionOption = None,
    vault: common.VaultOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """State a rule. A repeat reinforces the rule that is there, and an opposite contradicts it."""
    name, known_stacks = common.project_here(project, stacks)
    words = words_of(text, known_stacks) | _options(scope, category, tags, paths)
    if scope and scope.value == "domain" and not known_stacks:
        common.warn("a domain is a set of stacks, and none is known here; name them with --stack")
    if everywhere and source != Source.correction:
        raise typer.BadParameter("--everywhere is a person's own word; leave out --source")
    with Reader(common.located(vault)) as reader:
        if everywhere and not (approves_itself(reader.policy) or personal):
            raise VaultError(
                "in this vault a pull request or a signature approves a rule; add it with "
                "--scope universal, then run `vaultbrain rules promote ID`"
            )
        intake = Intake(reader, name, personal, session)
        change = intake.take(words, source.value, everywhere=everywhere, distinct=distinct)
        rule = change.rule if change else intake.nearest(words)
        # Read back, since an approval or a wider claim shows only there.
        named = NamedRule(reader, rule["id"])
        claims = _options(scope, category, tags, None)
        if change and any(named.rule.get(field) != value for field, value in claims.items()):
            named.edit(claims)
    report_change(change, named.rule, as_json)


@app.command()
def reinforce(
    rule_id: RuleId,
    session: SessionOption = None,
    vault: common.VaultOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Add to a rule's confidence."""
    with _named(vault, rule_id) as named:
        report("Reinforced", named.reinforce(session), as_json)


@app.command()
def contradict(
    rule_id: RuleId,
    text: Annotated[str, typer.Argument(help="What holds instead.")],
    project: Annotated[str | None, typer.Option(help="Default: the rule's own project.")] = None,
    session: SessionOption = None,
    vault: common.VaultOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Weaken a rule, and start its competitor."""
    with _named(vault, rule_id) as named:
        change = named.contradict(text, project and common.project_here(project)[0], session)
    report_change(change, change.rule, as_json)


@app.command()
def edit(
    rule_id: RuleId,
    text: Annotated[str | None, typer.Argument(help="The new sentence.")] = None,
    scope: ScopeOption = None,
    category: CategoryOption = None,
    tags: TagsOption = None,
    paths: PathsOption = None,
    stacks: common.StacksOption = None,
    vault: common.VaultOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Change a rule's words, and keep its numbers."""
    changes = _options(scope, category, tags, paths)
    changes |= {"rule": record.sentence(text)} if text is not None else {}
    changes |= {"stacks": texts(",".join(stacks))} if stacks else {}
    if not changes:
        raise typer.BadParameter("give the new sentence, or an option to change")
    with _named(vault, rule_id) as named:
        report("Edited", named.edit(changes), as_json)


def _add_command(deed: Callable[[NamedRule], Rule], done: str, summary: str) -> None:
    """Add a command that takes only a rule's id."""

    @app.command(deed.__name__, help=summary)
    def command(
        rule_id: RuleId, vault: common.VaultOption = None, as_json: common.JsonOption = False
    ) -> None:
        with _named(vault, rule_id) as named:
            report(done, deed(named), as_json)


_add_command(NamedRule.remove, "Removed", "Archive a rule. `vaultbrain forget` erases its words.")
_add_command(NamedRule.restore, "Restored", "Bring a rule back from the archive.")
_add_command(NamedRule.undo, "Undid a signal for", "Take back a rule's latest signal.")
for command in (rules_review.review, rules_review.promote, rules_review.prune):
    app.command()(command)


@contextmanager
def _named(vault: str | None, rule_id: str) -> Iterator[NamedRule]:
    with Reader(common.located(vault)) as reader:
        yield NamedRule(reader, rule_id)


def _options(
    scope: Scope | None, category: Category | None, tags: list[str] | None, paths: list[str] | None
) -> dict[str, Any]:
    given = {
        "scope": scope and scope.value,
        "category": category and category.value,
        "tags": tags and texts(",".join(tags)),
        "paths": paths and [_from_root(path.replace("\\", "/")) for path in paths if path],
    }
    return {name: value for name, value in given.items() if value is not None}


def _from_root(path: str) -> str:
    """A rule's paths run from the project's root, but a shell's run from here or from `/`."""
    if path.split("/")[0] not in (".", "..") and not os.path.isabs(path):
        return path
    whole, root = Path(os.path.realpath(path)), identify(".").root
    return whole.relative_to(root).as_posix() if whole.is_relative_to(root) else path
