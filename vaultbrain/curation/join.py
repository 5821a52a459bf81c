"""`join`: clone a team vault, route projects to it, and carry solo rules over; `project join`."""

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from vaultbrain.curation.init import Created, is_unmade, repository_at, set_up_clone
from vaultbrain.curation.sync import Remote
from vaultbrain.errors import VaultError
from vaultbrain.records import layout, policy_file
from vaultbrain.records.digest import slug
from vaultbrain.records.policy import Policy
from vaultbrain.records.redaction import redact
from vaultbrain.records.rule import APPROVAL, CORRECTION, IMPORT, INFERRED, PROVENANCE, WORDS, Rule
from vaultbrain.records.spelling import normalise_project
from vaultbrain.records.text import count, one_line
from vaultbrain.records.withdrawals import comparable
from vaultbrain.rules import reading, visibility, writing
from vaultbrain.store import checkouts, files, landing, location
from vaultbrain.store.checkouts import FOLDER, GitConfig
from vaultbrain.store.commits import Tree
from vaultbrain.store.location import DEFAULT_ROUTE, Location, read_routes, set_project_vault
from vaultbrain.store.projects import KnownProjects, Project, connected_vault
from vaultbrain.store.reader import Reader
from vaultbrain.store.repo import Repo


def default_path(url: str) -> str:
    beside = os.path.dirname(location.default_vault_path())
    return os.path.join(beside, slug(normalise_project(url)))


def join(url: str, path: str, now: datetime) -> Created:
    url = os.path.abspath(url) if os.path.exists(url) else url
    is_new = is_unmade(path)
    if not (is_new or _is_clone_of(url, path)):
        raise VaultError(f"{path} is not empty; name another folder")
    with repository_at(path) as repo:
        if is_new:
            _clone(repo, url)
        return Created(repo.location.root, new=False, warnings=set_up_clone(repo, now))


def _clone(repo: Repo, url: str) -> None:
    # The remote is there already if an earlier try was killed.
    repo.run("remote", "set-url" if repo.remote() == "origin" else "add", "--", "origin", url)
    remote = Remote(repo)
    if not (head := remote.head) or not Tree(repo, head).read(layout.POLICY):
        cure = "make one with `vaultbrain init --team`, and push it"
        raise VaultError(f"{redact(url)} holds no vault; {cure}")
    repo.run("symbolic-ref", "HEAD", f"refs/heads/{remote.branch}")
    repo.run("config", f"branch.{remote.branch}.remote", "origin")
    repo.run("config", f"branch.{remote.branch}.merge", f"refs/heads/{remote.branch}")
    landing.advance(repo, "", head)


def _is_clone_of(url: str, path: str) -> bool:
    if not os.path.exists(os.path.join(path, ".git")):
        return False
    with Repo(Location(path)) as repo:
        origin = normalise_project(repo.attempt("remote", "get-url", "origin") or "")
        is_vault = Tree(repo, repo.location.head()).read(layout.POLICY) is not None
        return is_vault and origin == normalise_project(url)


def route(reader: Reader) -> list[str]:
    """Route the projects that the vault lists to it, and return them."""
    vault, projects, teams = reader.location.root, listed(reader.policy), _teams()
    if reader.policy.mode == "team":
        before = {name: at for name, at in read_routes().items() if at not in (vault, *teams)}
        teams[vault] = teams.get(vault, {}) | before
        files.write_atomically(_teams_file(), json.dumps(teams, indent=2).encode())
    for project in projects:
        set_project_vault(project, vault)
    if not connected_vault(os.getcwd()):
        set_project_vault(DEFAULT_ROUTE, vault)
    return projects


def team_vault_for(project: str) -> str | None:
    """Return a team vault of this machine that lists the project, as it may since it was joined."""
    for vault in reversed(_teams()):
        with suppress(VaultError), Reader(vault) as reader:  # It may have been deleted.
            if project in listed(reader.policy):
                return vault
    return None


def listed(policy: Policy) -> list[str]:
    aliases = (alias for alias, name in policy.project_aliases.items() if name in policy.projects)
    return sorted({*policy.projects, *aliases})


def _teams() -> dict[str, dict[str, str]]:
    """Each team vault, with this machine's other routes as they were when it was joined."""
    try:
        teams: dict[str, dict[str, str]] = json.loads(files.read_if_present(_teams_file()) or b"{}")
    except ValueError:
        raise VaultError(f"{_teams_file()} is damaged; delete it") from None
    return teams


def _teams_file() -> str:
    return os.path.join(location.config_dir(), "teams.json")


class SoloRule(NamedTuple):
    project: str
    """The team's name for the project where it was given."""
    rule: Rule
    personal: bool
    """It was personal, or was learned in another project, so the team does not get to see it."""


def left_behind(reader: Reader) -> list[SoloRule]:
    """Return the rules that agents were given in the team's projects, and are given no more."""
    found: dict[str, SoloRule] = {}
    for name in listed(reader.policy) if reader.policy.mode == "team" else ():
        project = reader.policy.project(name)
        # A checkout may have gathered its rules under a name from before it had a remote.
        former = (n for each in checkouts.remembered() if name in each.names for n in each.names)
        names = dict.fromkeys([name, *former])
        solo = [rule for each in names for rule in _given_before(each, reader, project)]
        if not solo:
            continue
        known = reading.all_rules(reader, True, project)
        # One that was carried and then removed or declined stays so.
        ids = {
            name
            for rule in known
            if rule["archived"] or rule.get("approved") or reader.contributor in rule["authors"]
            for name in (rule["id"], *rule.get("merged", ()))
        }
        said = {comparable(r["rule"]) for r in visibility.given_rules(reader, project, (), known)}
        for each in solo:
            rule_id = each.rule["id"]
            is_lost = rule_id not in ids and comparable(each.rule["rule"]) not in said
            # A rule that reached every project is shared only with the one that it came from.
            if is_lost and not (rule_id in found and each.personal):
                found[rule_id] = each
    return list(found.values())


def carry(reader: Reader, solo: list[SoloRule]) -> list[str]:
    """Add the rules as this person's own, and return what was wrong with any that are refused."""
    books = {False: reading.shared_book(reader), True: reading.personal_book(reader)}
    refused = []
    for project, rule, personal in reversed(solo):
        words = {n: rule.get(n) for n in (*WORDS, *PROVENANCE) if rule.get(n)}
        everywhere = personal and (rule.get("approved") or {}).get("reach", "project") != "project"
        source = _starting_source(rule)
        batch = writing.worded("add", rule["id"], project, words, everywhere=everywhere, **source)
        try:
            writing.submit(reader, books[personal], batch, personal)
        except VaultError as error:
            refused.append(f"{rule['id']} was not carried over: {error}")
    return refused


def reminders(vault: str) -> list[str]:
    """Say which solo rules are no longer given, and how to carry them over."""
    with Reader(vault) as reader:
        solo = left_behind(reader)
    if not solo:
        return []
    projects = ", ".join(sorted({each.project for each in solo}))
    return [
        f"Agents in {projects} no longer get {count(len(solo), 'rule')} from your solo vault.",
        f"To carry them over, run: vaultbrain init --carry {shlex.quote(vault)}",
    ]


def _starting_source(rule: Rule) -> dict[str, object]:
    """How firmly a carried rule starts. What it had gained by being repeated stays behind."""
    if rule.get("stated") or rule.get("approved"):
        return {"source": CORRECTION}
    if fingerprint := rule.get("imported"):
        return {"source": IMPORT, "fingerprint": fingerprint, "confidence": rule["confidence"]}
    return {"source": INFERRED if rule.get("inferred") else APPROVAL}


def _given_before(name: str, team: Reader, project: str) -> Iterator[SoloRule]:
    """The rules that the project would be given if no team had been joined."""
    vault, teams = team.location.root, _teams()
    routes = read_routes() | teams.get(vault, {})
    places = (routes.get(each) for each in (name, DEFAULT_ROUTE))
    if earlier := next((place for place in places if place and place not in (vault, *teams)), None):
        with suppress(VaultError), Reader(earlier) as solo:  # It may have been deleted.
            for rule in visibility.given_rules(solo, name) if solo.policy.mode == "solo" else ():
                foreign = rule["project"] != solo.policy.project(name)
                yield SoloRule(project, rule, foreign or bool(rule.get("personal")))


def written_elsewhere(reader: Reader) -> list[Rule]:
    """The waiting rules that bear this person's name, and that this clone did not write."""
    if reader.policy.mode != "team":
        return []
    own = visibility.own_words(reader)
    return [
        rule
        for rule in reading.all_rules(reader)
        if reader.contributor in rule.get("authors", ())
        and not (rule.get("approved") or rule.get("held") or own.about(rule).words)
    ]


def join_names(project: Project, given: str, vault: str | None = None) -> str:
    """Make the project and the one named `given` one project, and return what was done.

    Records keep their project's name, so the present name becomes the alias.
    """
    other = normalise_project(given)
    name = project.checkout.names[0] if other == project.name else project.name
    with KnownProjects(vault) as held:
        if not (reader := held.reader(other)):
            raise VaultError("no vault can be read for that project; name one with --vault")
        if not held.knows(other):
            cure = "see `vaultbrain rules list`"
            raise VaultError(f"the vault knows no project {one_line(given)!r}; {cure}")
        if held.are_joined(name, other):
            return f"{name} and {other} are one project already."
        if (own := held.reader(name)) and own is not reader and held.has_rules(name):
            places = f"in {own.location.root}, and {other} in {reader.location.root}"
            cure = "move them into one vault with `vaultbrain export` and `vaultbrain import`"
            raise VaultError(f"{name} has rules {places}; {cure}")
        if reader.policy.mode == "team":
            return _pin_this_clone(project, name, other, held)
        _add_alias(reader, name, reader.policy.project(other))
        if own is not reader:
            set_project_vault(name, reader.location.root)
    return f"{name} is now another name for {other}, and has its rules."


def _add_alias(reader: Reader, name: str, other: str) -> None:
    with landing.editing(reader.location, reader.now) as draft:
        policy = policy_file.load(written := draft.read(layout.POLICY))
        merged = policy.project(name)
        aliases = {a: other if p == merged else p for a, p in policy.project_aliases.items()}
        aliases |= {name: other, merged: other}
        draft.write(layout.POLICY, policy_file.with_setting(written, "project_aliases", aliases))
        draft.checkpoint(f"Join the project {name} to {other}")


def _pin_this_clone(project: Project, name: str, other: str, held: KnownProjects) -> str:
    """A team's policy changes by review, so only this clone can be joined at once."""
    for_all = f"add `{name}: {other}` under project_aliases in the team's {layout.POLICY}"
    if project.checkout.kind == FOLDER or held.has_rules(name):
        raise VaultError(f"in a team this takes a change to the policy; {for_all}")
    common_dir = project.checkout.common_dir
    GitConfig(project.root, common_dir).git("config", "--", "vaultbrain.project", other)
    if GitConfig(project.root, common_dir).last("vaultbrain.project") != other:
        raise VaultError(f"Git's configuration in {project.root} cannot be written; {for_all}")
    return f"This clone now goes by {other}. For every clone, {for_all}."
