"""The dashboard: one page that holds its own styles, script and data.

It may be published, so the words of personal rules stay out.
"""

import base64
import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from vaultbrain.checks.diffs import Repository
from vaultbrain.dashboard import stats, waiting
from vaultbrain.dashboard.rows import Catalogue
from vaultbrain.dashboard.stats import Facts
from vaultbrain.dashboard.waiting import MOST_SHOWN, Commands, Item
from vaultbrain.errors import VaultError
from vaultbrain.instincts import figures
from vaultbrain.instincts.figures import SPARKLINE_DAYS, Counters, Fields, hit_rate
from vaultbrain.records import actions, formats
from vaultbrain.records.text import count
from vaultbrain.rules import usage
from vaultbrain.rules.reading import personal_book
from vaultbrain.rules.rulebook import STANDINGS
from vaultbrain.store import state
from vaultbrain.store.commits import Tree
from vaultbrain.store.projects import Project, identify
from vaultbrain.store.reader import Reader

# Gives the JSON of `check --history`. It comes from the caller: only `clients` can read sessions.
Source = Callable[[Project], dict[str, Any]]

_USAGE_DAYS = 30
_LONGEST_TREND = 90
_FEWEST_WEEKS, _MOST_WEEKS = 12, 104
_PERSONAL = "A personal rule"


class Point(NamedTuple):
    """A day or a week in a chart."""

    name: str
    caption: str
    height: int
    rate: float = 0  # The hit rate, where `height` counts dispatches.


class Hit(NamedTuple):
    """A breach in the project's history."""

    day: str
    kind: str  # A commit or a session.
    name: str
    place: str
    text: str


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
    environment.globals |= {"plot": _plot, "least_measured": figures.LEAST_MEASURED}
    environment.globals.update(standings=STANDINGS, lapses=stats.LAPSES, most_shown=MOST_SHOWN)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": vars}
    return environment


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text("utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _contents(reader: Reader, past: Source | None, run: Commands) -> dict[str, Any]:
    today = reader.now.date()
    days = [(today - timedelta(ago)).isoformat() for ago in reversed(range(_USAGE_DAYS))]
    here = identify(".", afresh=True)
    in_project = here.checkout.common_dir and not os.path.samefile(here.root, reader.location.root)
    with reader.tree() as tree:
        facts = Facts(reader, tree, with_checkout=bool(run.root))
        found = stats.summarise(facts)
        return {
            "name": os.path.basename(reader.location.root),
            "run": run,
            "policy": facts.policy,
            "stats": found,
            "overall": stats.scoped(found),
            "agents": figures.busiest_first(found["perGod"]),
            "trend": _trend(facts.counters),
            "week": _week(facts.counters),
            "heartbeat": state.summary(tree),
            "uncurated": len(reader.pending()),
            "waiting": _waiting(reader, tree, facts, run, here),
            "past": _history(past, here, today) if past and in_project else None,
            "given": _usage(facts, days, actions.GIVEN),
            "against": _usage(facts, days, actions.BROKEN, actions.STOPPED),
            "short_names": facts.rulebook.short_names,
            "catalogue": Catalogue(reader, tree, facts, days, run),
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


def _trend(counters: Counters) -> list[Point]:
    """Chart the days since the first dispatch, within bounds."""
    first = min(counters.days, default=counters.today.isoformat())
    span = (counters.today - date.fromisoformat(first)).days + 1
    return _plot(figures.trend(counters, min(_LONGEST_TREND, max(SPARKLINE_DAYS, span))))


def _plot(series: Sequence[Fields]) -> list[Point]:
    points = []
    for day in series:
        name, dispatches, rate = _day_name(day["date"]), day["dispatches"], day["hitRate"]
        share = f"{formats.percent(rate)} of {count(dispatches, 'dispatch')}"
        caption = f"{name}: {share if dispatches else 'no dispatches'}"
        points.append(Point(name, caption, dispatches, rate))
    return points


def _usage(facts: Facts, days: Sequence[str], *counted: str) -> list[Point]:
    by_day, points = facts.usage.by_day(), []
    for day in days:
        name, counts = _day_name(day), by_day.get(day) or dict.fromkeys(actions.COUNTS, 0)
        times = sum(counts[each] for each in counted)
        points.append(Point(name, f"{name}: {usage.in_words(counts)}", times))
    return points


def _weekly(days: Sequence[str], today: date) -> list[Point]:
    """Count breaches, given the day of each, in the weeks up to today."""
    found = Counter[date]()
    for day in days:
        with suppress(ValueError):  # A stored call may have no time.
            found[_monday(date.fromisoformat(day))] += 1
    if not found:
        return []
    last = max(_monday(today), *found)
    span = min(_MOST_WEEKS, max(_FEWEST_WEEKS, (last - min(found)).days // 7 + 1))
    points = []
    for monday in (last - timedelta(weeks=ago) for ago in reversed(range(span))):
        name, times = f"{monday.day} {monday:%b %Y}", found[monday]
        points.append(Point(name, f"Week of {name}: {count(times, 'breach')}", times))
    return points


def _monday(day: date) -> date:
    return day - timedelta(day.weekday())


def _day_name(day: str) -> str:
    return f"{date.fromisoformat(day):%d %b}".lstrip("0")


def _history(source: Source, project: Project, today: date) -> Fields | None:
    """The report of `check --history`, with each rule's hits. None if it has nothing to say."""
    try:
        report = source(project)
        days = Repository(project.root).days({found["commit"] for found in report["breaches"]})
    except VaultError as error:  # The rest of the page is still worth drawing.
        return {"project": project.name, "trouble": str(error), "times": 0}
    if not (report["rules"] or report["stale"]):
        return None
    hits = defaultdict(list)
    for found in report["breaches"]:
        commit, line = found["commit"], found["line"]
        place = f"{found['path']}:{line}" if line else found["path"]
        hits[found["rule"]].append(Hit(days[commit], "commit", commit[:7], place, found["text"]))
    for call in report["calls"]:
        hit = Hit(call["at"][:10], "session", call["session"][:8], "", call["call"])
        hits[call["rule"]].append(hit)
    every = [hit.day for each in hits.values() for hit in each]
    broken = [rule | {"hits": hits[rule["id"]]} for rule in report["rules"] if rule["id"] in hits]
    sentences = {rule["id"]: rule["rule"] for rule in report["rules"]}
    told_of = {*hits, *report["unchecked"], *report["untested"]}
    return report | {
        "project": project.name,
        "trouble": None,
        "times": len(every),
        "weeks": _weekly(every, today),
        "broken": sorted(broken, key=lambda rule: -len(rule["hits"])),
        "remarks": {
            "Never fired. Each may be working, or may be wrong": [
                sentence for name, sentence in sentences.items() if name not in told_of
            ],
            "Not tested, for want of a stored session": [*map(sentences.get, report["untested"])],
            "Not checked": [f"{name}: {why}" for name, why in report["unchecked"].items()],
            "Paths in instructions, since moved or deleted": [
                f"{each['file']}:{each['line']} names {each['path']}" for each in report["stale"]
            ],
        },
    }
