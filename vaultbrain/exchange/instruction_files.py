"""Importing AGENTS.md, CLAUDE.md, `.cursor/rules` and the like."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from vaultbrain.errors import InvalidInput
from vaultbrain.exchange.found import Found, Place, Taken, origin_of
from vaultbrain.records.digest import digest
from vaultbrain.records.rule import Rule
from vaultbrain.rules import reading, visibility
from vaultbrain.rules.book import OWNED_BY_FILE
from vaultbrain.rules.instructions import SOURCE, followed, places
from vaultbrain.rules.instructions.followed import Checkout, Imports
from vaultbrain.rules.instructions.overlap import Said
from vaultbrain.rules.intake import remove_all
from vaultbrain.store.projects import identify
from vaultbrain.store.reader import Reader


def take(
    reader: Reader,
    found: Found,
    project: str,
    edited: Callable[[], set[str]],
    *,
    whole_project: bool,
    dry_run: bool,
) -> list[Taken]:
    """Follow the files that were found, or all of this checkout's, and say what is new in them."""
    root = _root(reader, found, project)
    imports = followed.of_project(reader, project, root)
    imports.root, imports.whole_project = root, imports.whole_project or whole_project
    named = [_follow(imports, path) for path in found.instructions]
    checkout = Checkout(reader, project, imports, root)
    names = [*checkout.files, *checkout.faults, *checkout.passed_over]
    if named:  # With the files that they include.
        paths = {*map(os.path.realpath, places.with_imports(map(checkout.path_of, named), root))}
        names = [name for name in names if os.path.realpath(checkout.path_of(name)) in paths]
    elif not (names or imports.seen):
        raise InvalidInput("no AGENTS.md, CLAUDE.md or the like is here; name a file or a folder")
    _report_left_out(checkout, names, found, must_hold_text=len(named) == 1)
    names = [name for name in names if name in checkout.files]
    taken = _compare(checkout, names)
    lines = list(_line_rules(reader, checkout, names, edited))
    taken += [Taken("rule", "removed", r["id"], r["rule"], Place(r["origin"])) for r in lines]
    if not dry_run:
        remove_all(reader, lines)
        for name in filter(os.path.isabs, names):
            checkout.keep_copy(name)
        followed.save(reader, project, imports)
    return taken


def _root(reader: Reader, found: Found, project: str) -> str:
    """The project's checkout, if the files or the command are in one."""
    homes = [*(identify(path.parent) for path in found.instructions[:1]), here := identify(".")]
    ours = (home.root for home in homes[::-1] if reader.policy.project(home.name) == project)
    return next(ours, followed.of_project(reader, project, here.root).root)


def _follow(imports: Imports, path: Path) -> str:
    whole = path.parent.resolve() / path.name
    if whole.is_relative_to(imports.root) and places.is_inside(str(whole), imports.root):
        name = inner = whole.relative_to(imports.root).as_posix()
    else:
        name, inner = str(whole), os.path.relpath(whole, identify(path.parent).root)
    imports.named[name] = places.folder_of(inner)
    imports.removed_files = [other for other in imports.removed_files if other != name]
    return name


def _report_left_out(
    checkout: Checkout, names: list[str], found: Found, must_hold_text: bool
) -> None:
    for name in names:
        place, read = Place(name), checkout.files.get(name)
        if name in checkout.faults:
            found.refuse(place, checkout.faults[name])
            if name not in checkout.imports.seen:
                checkout.imports.named.pop(name, None)
        elif not read:
            found.skip(place, checkout.passed_over[name])
        elif read.has_ours:
            found.skip(place, "what an export wrote there comes from the vault")
        elif not read.sections:
            found.refuse(place, InvalidInput("it is empty"), fault=must_hold_text)


def _compare(checkout: Checkout, names: list[str]) -> list[Taken]:
    """What became of each section since the last import, which this one then replaces."""
    imports, taken = checkout.imports, []
    passages = [each for each in checkout.passages() if each.name in names]
    gone = [name for name in imports.seen if not (name in checkout.files or checkout.has(name))]
    before = {
        rule_id: (name, mark)
        for name in (*names, *gone)
        for rule_id, mark in imports.seen.get(name, {}).items()
    }
    moved = {mark: rule_id for rule_id, (name, mark) in before.items() if name in gone}
    for passage in passages:
        rule, place = passage.rule, Place(passage.name, passage.section.line)
        was = before.pop(rule["id"], None) or before.pop(moved.get(passage.mark, ""), None)
        if rule["archived"]:
            imports.removed[rule["id"]] = passage.mark
            continue
        status = "added" if not was else "unchanged" if was[1] == passage.mark else "updated"
        when, paths, _ = passage.condition
        given = f"{when}: {', '.join(paths)}" if paths else when
        taken.append(Taken("section", status, rule["id"], rule["rule"], place, given))
    for name in names:
        imports.seen[name] = {each.rule["id"]: each.mark for each in passages if each.name == name}
    for name in gone:
        del imports.seen[name]
    return taken + [
        Taken("section", "removed", key, "", Place(n)) for key, (n, _) in before.items()
    ]


def _line_rules(
    reader: Reader, checkout: Checkout, names: list[str], edited: Callable[[], set[str]]
) -> Iterator[Rule]:
    """The rules that release 5c1efae made of these files' lines, and nobody has touched since."""
    paths = [checkout.path_of(name) for name in names]
    origins = {origin_of(Path(path)) for path in paths if os.path.isfile(path)}
    own = visibility.own_words(reader) if reader.policy.mode == "team" else None
    said: list[Said] = []
    for rule in reading.all_rules(reader, project=checkout.project):
        if rule["project"] != checkout.project or not _is_as_imported(rule):
            continue
        mine = own.about(rule) if own and not rule.get("personal") else None
        if mine and (mine.removed or not mine.words):
            continue
        if rule["origin"] not in origins:  # Its file may have been renamed since.
            said = said or [Said(places.text_of(path)) for path in paths]
            file = checkout.path_of(rule["origin"].removeprefix(f"{checkout.project}/"))
            if os.path.exists(file) or not any(each.has_clauses_of(rule["rule"]) for each in said):
                continue
        if rule["id"] not in edited():
            yield rule


def _is_as_imported(rule: Rule) -> bool:
    said = [rule["rule"], rule.get("trigger") or "", rule.get("paths") or []]
    is_line = rule["source"] == SOURCE and rule.get("origin")
    is_touched = rule.get("approved") or rule.get("check") or rule.get("stated")
    has_its_words = rule.get("imported") == OWNED_BY_FILE + digest(said)[:12]
    return bool(is_line and has_its_words and not is_touched)
