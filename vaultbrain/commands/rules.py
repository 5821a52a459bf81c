"""`rules`: list, add, change and test rules. Each change shows in the next read."""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from vaultbrain.checks.guessing import after_rewording
from vaultbrain.checks.kinds import Check, described, validated
from vaultbrain.clients.history.reading import History, Rehearsal
from vaultbrain.commands import flags, rules_review
from vaultbrain.commands.options import (
    ProjectOption,
    StacksOption,
    open_vault,
    option,
    project_here,
)
from vaultbrain.commands.output import emit, print_table, progress, say, warn
from vaultbrain.commands.rules_output import (
    in_lines,
    remark,
    report,
    report_change,
    report_list,
    report_notices,
    rules_in,
)
from vaultbrain.curation import context
from vaultbrain.errors import VaultError
from vaultbrain.exchange.sources import origin_of
from vaultbrain.records import rule as record
from vaultbrain.records.rule import Rule, applies
from vaultbrain.records.spelling import texts
from vaultbrain.records.text import count, one_line
from vaultbrain.rules import intake, reading, usage
from vaultbrain.rules.fold import approves_itself
from vaultbrain.rules.instructions import followed
from vaultbrain.rules.writing import NamedRule, remove_all
from vaultbrain.store import projects
from vaultbrain.store.projects import identify
from vaultbrain.store.reader import Reader

app = typer.Typer(help="Add, check, review and promote rules.", no_args_is_help=True)

Scope = StrEnum("Scope", record.SCOPES)  # type: ignore[misc]
Category = StrEnum("Category", record.CATEGORIES)  # type: ignore[misc]
Source = StrEnum("Source", "correction approval habit note suggestion")
Texts = list[str] | None

_ID = "A rule's id, or its last six digits."
RuleId = Annotated[str, typer.Argument(metavar="ID", help=_ID)]
Session = Annotated[
    str | None, typer.Option(help="An agent session, in which a rule is reinforced only once.")
]
_command = partial(option, "COMMAND")
_choice = partial(typer.Option, case_sensitive=False)


@dataclass(kw_only=True)
class RuleOptions:
    """The options that `add` and `edit` share. Those of a check are named as in `CHECK_KEYS`."""

    scope: Annotated[Scope | None, _choice(help="What it claims, until promoted.")] = None
    category: Annotated[Category | None, _choice(help="Default: guessed from the words.")] = None
    tags: Annotated[Texts, typer.Option("--tag", "--tags", help="Repeatable.")] = None
    paths: Annotated[
        Texts, typer.Option("--path", "--paths", help="Confine it to a folder or glob.")
    ] = None
    never_run: Annotated[Texts, _command("Running this breaks it.")] = None
    except_run: Annotated[Texts, _command("An exception to --never-run.")] = None
    never_edit: Annotated[Texts, option("GLOB", "Writing here breaks it.")] = None
    never_write: Annotated[Texts, option("TEXT", "Adding this text breaks it.")] = None
    must_run: Annotated[Texts, _command("A turn that edits its paths must run this.")] = None
    or_run: Annotated[Texts, _command("This does in place of --must-run.")] = None
    before: Annotated[
        Texts, option("commit|push", "Ask for --must-run then, not as a turn ends.")
    ] = None
    no_check: Annotated[
        bool, typer.Option("--no-check", help="Leave it with no check and no guard.")
    ] = False
    guard: Annotated[
        bool | None, typer.Option("--guard/--no-guard", help="Stop the first attempt at a breach.")
    ] = None
    stacks: StacksOption = None

    def fields(self) -> dict[str, Any]:
        given = {
            "scope": self.scope and self.scope.value,
            "category": self.category and self.category.value,
            "tags": self.tags and texts(",".join(self.tags)),
            "paths": self.paths and [_from_root(path) for path in self.paths if path],
        }
        return {name: value for name, value in given.items() if value is not None}

    def check(self) -> Check:
        given = vars(self) | {"never_edit": [*map(_from_root, self.never_edit or ())]}
        return {key: given[key] for key in record.CHECK_KEYS if given[key]}


def _with_rule_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `RuleOptions` in place of the command's parameter `options`."""
    own, shared = inspect.signature(command).parameters, inspect.signature(RuleOptions).parameters

    @wraps(command)
    def run(**values: Any) -> None:
        options = RuleOptions(**{name: values.pop(name) for name in shared})
        try:
            command(options=options, **values)
        except intake.NoCheckToGuard:
            cure = "give --never-run, --never-edit, --never-write or --must-run"
            raise typer.BadParameter(f"--guard needs a check: {cure}") from None

    shown: list[inspect.Parameter] = []
    for name, parameter in own.items():
        shown += shared.values() if name == "options" else [parameter]
    run.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    return run


@app.command("list")
def list_rules(
    project: Annotated[str | None, typer.Option(help="Default: every project.")] = None,
    stacks: StacksOption = None,
    archived: Annotated[
        bool, typer.Option("--archived", "--all", help="Include archived rules.")
    ] = False,
) -> None:
    """List rules, strongest first, with how often each was given and broken."""
    name, known_stacks = project_here(project, stacks)
    with open_vault() as reader:
        root = context.checkout_of(reader, name)
        waiting = context.waiting_notice(reader, name, known_stacks)
        rules = rules_in(reader, project, stacks, archived)
        counts = usage.current(reader)
        in_project = (
            usage.of_this_checkout(reading.all_rules(reader, archived=True)) if root else []
        )
    if_none = 'No rules yet. Add one: vaultbrain rules add "Use pnpm, not npm"'
    report_list(rules, counts, "No rules in the vault yet." if in_project else if_none)
    rows = [(r["id"], r["origin"], usage.in_words(counts.of(r)), r["rule"]) for r in in_project]
    print_table(("id", "where", "usage", "rule"), rows, "In this project's own files:")
    remark(waiting)
    if root:
        warn(*projects.advice(identify("."), flags.vault))


@app.command()
@_with_rule_options
def add(
    *,
    text: Annotated[str, typer.Argument(help="One sentence.")],
    project: ProjectOption = None,
    options: RuleOptions,
    source: Annotated[Source, typer.Option(help="How it came up.")] = Source.correction,
    personal: Annotated[bool, typer.Option("--personal", help="Keep it on this machine.")] = False,
    everywhere: Annotated[
        bool, typer.Option("--everywhere", help="Approve it for every project (solo vaults).")
    ] = False,
    distinct: Annotated[
        bool, typer.Option("--distinct", help="Do not look for a rule it repeats or contradicts.")
    ] = False,
    session: Session = None,
) -> None:
    """State a rule. A repeat reinforces the rule that is there, and an opposite contradicts it."""
    name, known_stacks = project_here(project, options.stacks)
    check = validated(options.check()) or ({} if options.no_check else None)
    if options.scope == "domain" and not known_stacks:
        warn("a domain is a set of stacks, and none is known here; name them with --stack")
    if (everywhere or options.guard) and source != Source.correction:
        flag = "--guard" if options.guard else "--everywhere"
        raise typer.BadParameter(f"{flag} is a person's own word; leave out --source")
    with open_vault() as reader:
        if everywhere and not (approves_itself(reader.policy) or personal):
            raise VaultError(
                "in this vault a pull request or a signature approves a rule; add it with "
                "--scope universal, then run `vaultbrain rules promote ID`"
            )
        change, rule = intake.add_rule(
            intake.Intake(reader, name, personal, session),
            intake.words_of(text, known_stacks) | options.fields(),
            check=check,
            guard=options.guard,
            source=source.value,
            everywhere=everywhere,
            distinct=distinct,
        )
        report_change(change, rule)
        report_notices(reader, rule)


@app.command()
def reinforce(rule_id: RuleId, session: Session = None) -> None:
    """Add to a rule's confidence."""
    with _named(rule_id) as named:
        report("Reinforced", named.reinforce(session))


@app.command()
def contradict(
    rule_id: RuleId,
    text: Annotated[str, typer.Argument(help="What holds instead.")],
    project: Annotated[str | None, typer.Option(help="Default: the rule's own project.")] = None,
    session: Session = None,
) -> None:
    """Weaken a rule, and start its rival."""
    with _named(rule_id) as named:
        change = intake.contradict(named, text, project and project_here(project)[0], session)
        report_change(change, change.rule)
        report_notices(named.reader, change.rule)


@app.command()
@_with_rule_options
def edit(
    *,
    rule_id: RuleId,
    text: Annotated[str | None, typer.Argument(help="The new sentence.")] = None,
    options: RuleOptions,
) -> None:
    """Change a rule's words or its check, and keep its numbers."""
    changes, given = options.fields(), options.check()
    changes |= {"rule": record.sentence(text)} if text is not None else {}
    changes |= {"stacks": texts(",".join(options.stacks))} if options.stacks else {}
    if not (changes or given or options.no_check or options.guard is not None):
        raise typer.BadParameter("give the new sentence, or an option to change")
    with _named(rule_id) as named:
        rule, was = named.rule, named.rule["rule"]
        kept = after_rewording(rule.get("check", {}), was, changes.get("rule", was))
        check = ({} if options.no_check else kept) | given
        changes |= intake.check_changes(rule, validated(check) if given else check, options.guard)
        report("Edited" if changes else "Unchanged", named.edit(changes) if changes else rule)
        report_notices(named.reader, named.rule)


@app.command()
def remove(
    rule_ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help=_ID)] = None,
    file: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="All that was imported from this file."),
    ] = None,
) -> None:
    """Archive rules. `vaultbrain forget` erases their words."""
    if bool(rule_ids) == bool(file):
        raise typer.BadParameter("give one or more ids, or --from FILE")
    with open_vault() as reader:
        removed = _remove_file(reader, file) if file else _remove_each(reader, rule_ids or [])
    shown = [record.shown(rule) for rule in removed]
    emit(shown if file or len(shown) > 1 else shown[0])
    if file:
        say(f"Removed {count(len(removed), 'rule')} that came from {file}.")
        if waiting := sum(not rule["archived"] for rule in removed):
            say(f"For {count(waiting, 'rule')} among them, the team decides.")
        return
    for rule in removed:
        say(*in_lines("Removed", rule))
        if not (rule["archived"] or rule.get("removal_asked")):
            remark("A teammate said it, so it stays for their agents until reviewed.")


@app.command()
def restore(rule_id: RuleId) -> None:
    """Bring a rule back from the archive."""
    with open_vault() as reader:
        if section := _section_named(reader, rule_id):
            report("Restored", followed.set_removed(reader, section, False))
        else:
            report("Restored", NamedRule(reader, rule_id).restore())


@app.command()
def undo(rule_id: RuleId) -> None:
    """Take back the last time that a rule was said."""
    with _named(rule_id) as named:
        report("Undid a signal for", named.undo())


for command in (rules_review.review, rules_review.promote, rules_review.prune):
    app.command()(command)


@app.command("test")
def rehearse(
    rule_id: RuleId,
    paths: Annotated[
        list[Path] | None,
        typer.Option("--from", metavar="PATH", help="Read these sessions, and not the clients'."),
    ] = None,
) -> None:
    """Show which calls in this project's stored sessions would have broken a rule's check."""
    here = identify(".", afresh=True)
    with open_vault() as reader:
        rule = NamedRule(reader, rule_id).rule
        if not rule.get("check"):
            cure = f"vaultbrain rules edit {rule['id']} --never-run COMMAND"
            raise VaultError(f"{rule['id']} has no check; give it one, as with `{cure}`")
        if not (paths or applies(rule, reader.policy.project(here.name), here.stacks)):
            warn(f"it is a rule of {rule['project']}, and these sessions are {here.name}'s")
    with progress() as doing:
        history = History(here, paths or (), doing)
        tried = Rehearsal([rule], history)
    warn(*history.warnings)
    found, read = tried.findings, {"sessions": history.sessions, "calls": tried.calls}
    emit({"id": rule["id"], "check": rule["check"], **read, "breaches": list(map(vars, found))})
    rows = [(f.at[:16].replace("T", " "), f.session[:8], f.check, f.call) for f in found]
    print_table(("when", "session", "check", "call"), rows)
    say(
        f"{len(found):,} of {count(tried.calls, 'call')} in "
        f"{count(history.sessions, 'stored session')} would have broken it: "
        f"{described(rule['check'])}"
    )


@contextmanager
def _named(rule_id: str) -> Iterator[NamedRule]:
    with open_vault() as reader:
        if section := _section_named(reader, rule_id):
            place = section.rule["origin"]
            raise VaultError(f"{rule_id} is a section, which follows its file; edit {place}")
        yield NamedRule(reader, rule_id)


def _from_root(path: str) -> str:
    """A rule's paths run from the project's root, but a shell's run from here or from `/`."""
    path = path.replace("\\", "/")
    if path.split("/")[0] not in (".", "..") and not os.path.isabs(path):
        return path
    whole, root = Path(os.path.realpath(path)), identify(".").root
    return whole.relative_to(root).as_posix() if whole.is_relative_to(root) else path


def _section_named(reader: Reader, name: str) -> followed.Passage | None:
    """The section of an imported file that has this id, unless a rule has it too."""
    section = followed.find(context.imported_files(reader), name)
    return None if section and reading.find(reader, name) else section


def _remove_each(reader: Reader, names: list[str]) -> list[Rule]:
    """All are looked up first, so that one wrong id removes nothing."""
    found = [_section_named(reader, name) or NamedRule(reader, name) for name in names]
    return [
        NamedRule(reader, each.id).remove()
        if isinstance(each, NamedRule)
        else followed.set_removed(reader, each, True)
        for each in found
    ]


def _remove_file(reader: Reader, file: Path) -> list[Rule]:
    path, removed = file.parent.resolve() / file.name, list[Rule]()
    for checkout in context.imported_files(reader):
        real = os.path.realpath(path)
        passages = [each for each in checkout.passages() if os.path.realpath(each.path) == real]
        if passages:
            followed.remove_file(reader, checkout, passages[0].name)
            removed += [each.rule | {"archived": True} for each in passages]
    origin = origin_of(path)
    rules = [rule for rule in reading.all_rules(reader) if rule.get("origin") == origin]
    removed += remove_all(reader, rules)
    if not removed:
        raise VaultError(f"no rule came from {one_line(file)}; see `vaultbrain rules list`")
    return removed
