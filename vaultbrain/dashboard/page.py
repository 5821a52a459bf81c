"""The dashboard: one page that holds its own styles, script and data.

It may be published, so the words of personal rules stay out.
"""

import base64
import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from vaultbrain.dashboard import charts, rows, stats, waiting
from vaultbrain.dashboard.checked_history import Source, section
from vaultbrain.dashboard.rows import Readiness, RuleRows, readiness
from vaultbrain.dashboard.stats import Facts, subject_name
from vaultbrain.dashboard.waiting import MOST_SHOWN, Commands, Item
from vaultbrain.experience import snapshots
from vaultbrain.instincts import figures
from vaultbrain.instincts.figures import Counters, Fields, hit_rate, shelf
from vaultbrain.records import formats
from vaultbrain.records.instinct import Instinct
from vaultbrain.records.text import count
from vaultbrain.rules import usage
from vaultbrain.rules.reading import personal_book
from vaultbrain.rules.rulebook import IN_FORCE, STANDINGS, histories
from vaultbrain.store import state
from vaultbrain.store.projects import Project, identify
from vaultbrain.store.reader import Reader
from vaultbrain.store.tree import Files, Tree

USAGE_DAYS = 30
_PERSONAL = "A personal rule"


def write(reader: Reader, path: str | os.PathLike[str] | None, past: Source) -> str:
    """Write the page and return its absolute path. By default it goes where Git does not look."""
    file = Path(path or reader.location.cache("dashboard.html")).expanduser().absolute()
    # Such a page is for other people: it names no path, and nothing of this clone's own.
    is_shared = path and (reader.policy.mode == "team" or os.environ.get("GITHUB_ACTIONS"))
    content = render(reader, None, Commands()) if is_shared else render(reader, past)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return str(file)


def render(reader: Reader, past: Source | None, run: Commands | None = None) -> bytes:
    shown = _contents(reader, past, run or Commands.from_anywhere(reader.location.root))
    style, script = _asset("page.css"), _asset("trend.js") + _asset("catalogue.js")
    # Should escaping ever fail, the browser still runs and fetches nothing but these two.
    allowed = f"style-src '{_hash(style)}'; script-src '{_hash(script)}'; img-src data:"
    security = f"default-src 'none'; base-uri 'none'; form-action 'none'; {allowed}"
    template = _environment().get_template("page.html")
    html = template.render(shown, style=style, script=script, security=security)
    return html.encode("utf-8", "replace")


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shown = (formats.percent, formats.number, formats.confidence, formats.duration, formats.moment)
    environment.filters |= {each.__name__: each for each in shown}
    environment.filters |= {"counted": count, "mean_confidence": figures.mean_confidence}
    environment.globals |= {"plot": charts.plot, "least_measured": figures.LEAST_MEASURED}
    environment.globals |= {"standings": STANDINGS, "lapses": stats.LAPSES}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": vars}
    return environment


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text("utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _contents(reader: Reader, past: Source | None, run: Commands) -> dict[str, Any]:
    days = [(reader.now.date() - timedelta(ago)).isoformat() for ago in range(USAGE_DAYS)][::-1]
    here = identify(".", afresh=True)
    in_vault = os.path.samefile(here.root, reader.location.root)
    with reader.tree() as tree:
        facts = stats.gather(reader, tree)
        if run.root:
            facts = replace(facts, project_rules=usage.of_this_checkout(facts.rules))
        near = {
            each["path"]: readiness(Instinct(each["path"], each), facts.now, facts.policy)
            for each in facts.instincts
            if shelf(each) == "empirical"
        }
        rules, others = _rows(reader, tree, facts, near, days)
        groups = _waiting(reader, tree, facts, run, here)
        heartbeat = state.summary(tree)
    for row in (*rules, *others):
        row.command = run.vaultbrain("why", row.name)
    rules[:0] = map(
        RuleRows(facts.rulebook, facts.usage, days).of_project_file, facts.project_rules
    )
    found, counters = stats.summarise(facts), facts.counters
    return {
        "name": os.path.basename(reader.location.root),
        "run": run,
        "policy": facts.policy,
        "stats": found,
        "overall": stats.scoped(found),
        "agents": figures.busiest_first(found["perGod"]),
        "trend": charts.whole_trend(counters),
        "week": _week(counters),
        "heartbeat": heartbeat,
        "uncurated": len(reader.pending()),
        "waiting": groups,
        "past": section(past, here) if past and not in_vault else None,
        "most_shown": MOST_SHOWN,
        "usage_days": charts.usage(facts.usage.by_day(), days),
        "rules": rules,
        "short_names": facts.rulebook.short_names,
        "nearest": _nearest(facts.instincts, near),
        "ready": sum(each.ready for each in near.values()),
        "others": others,
    }


def _waiting(
    reader: Reader, tree: Tree, facts: Facts, run: Commands, here: Project
) -> dict[str, list[Item]]:
    """The items of bare `vaultbrain`. One about a personal rule only says where to read it."""
    personal = personal_book(reader).every() if run.root else []
    rules = [*facts.rules, *(rule | {"rule": _PERSONAL} for rule in personal)]
    review = waiting.Action("Read it in your terminal", run.vaultbrain("rules", "review"))
    return {
        heading: [Item(_PERSONAL, [], [review]) if it.title == _PERSONAL else it for it in items]
        for heading, items in waiting.groups(reader, tree, rules, facts.usage, run, here).items()
    }


def _week(counters: Counters) -> Fields:
    """Return the last 7 days' hit rate, and its change from the 7 before, where there is one."""
    last = counters.recent(7)
    before = counters.recent(14) - last
    rate = hit_rate(last) if last["dispatches"] else None
    change = rate - hit_rate(before) if rate is not None and before["dispatches"] else None
    return {"rate": rate, "change": change}


def _nearest(
    instincts: Sequence[Fields], near: dict[str, Readiness]
) -> list[tuple[Fields, Readiness]]:
    """Those on their way come first; those that have arrived follow."""
    pairs = [(each, near[each["path"]]) for each in instincts if each["path"] in near]
    reachable = [pair for pair in pairs if pair[1].needed is not None]
    return sorted(reachable, key=lambda pair: (pair[1].ready, pair[1].needed, -pair[1].effective))


def _rows(
    reader: Reader, tree: Files, facts: Facts, near: dict[str, Readiness], days: Sequence[str]
) -> tuple[list[rows.Row], list[rows.Row]]:
    """Return the rules' rows, and those of everything else."""
    fates, recorded = rows.approvals(tree), rows.confidence_by_day(tree)
    stories = histories(reader, tree) if facts.rules else {}
    rule_rows = RuleRows(facts.rulebook, facts.usage, days)
    rules, others = [], []
    for rule in facts.rulebook.rules:
        past = rows.timeline(recorded[rule["id"]], days[-1], rule["confidence"])
        rules.append(rule_rows.of(rule, past, stories, fates.get(rule["id"], [])))
    for each in sorted(facts.instincts, key=lambda each: -each["samples"]):
        past = rows.timeline(recorded[subject_name(each)], days[-1], each["confidence"])
        others.append(rows.of_instinct(each, near.get(each["path"]), past, fates))
    others += map(rows.of_assertion, snapshots.assertions(reader))
    rules.sort(key=lambda row: IN_FORCE not in row.groups)
    return rules, sorted(others, key=lambda row: row.tone == rows.RETIRED)
