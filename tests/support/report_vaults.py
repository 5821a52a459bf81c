"""Vaults in the states that the reports must show."""

import json

from tests.support.vaults import cli, cli_json, commit, dispatch, teach
from vaultbrain.store import local_state
from vaultbrain.store.location import Location

MARKUP = "</script><img src=x onerror=alert(1)> <!-- {{ 7*7 }} | `a` [b](c) @d"
RULES = ["Use pnpm, not npm", "Run the tests before each commit", "Never edit generated files"]


def add_rule(vault, text, *options):
    done = cli("rules", "add", text, "--project", "shop", *options, vault=vault)
    assert done.returncode == 0, done.stderr


def write_instinct(vault, name, agent="backend", folder="seed", **fields):
    file = vault.path / f"05_Auto_Learning/instincts/{agent}/{folder}/{name}.md"
    file.parent.mkdir(parents=True, exist_ok=True)
    lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
    file.write_text(f"---\n{lines}---\n", encoding="utf-8")


def make_young(vault):
    for text in RULES:
        add_rule(vault, text)
    teach(vault, 21)
    teach(vault, 8, first=30, task_signature="slow postgres query", ecc_agent="sql-tuner")
    vault.heartbeat()


def make_crowded(vault, instincts=10_000):
    for number in range(instincts):
        words = {"trigger": f"kind{number} of task", "ecc_agent": f"target-{number % 200}"}
        write_instinct(vault, f"i-{number}", f"agent-{number % 10}", "empirical", **words)
    commit(vault)


def fill_with_markup(vault):
    """Put markup wherever a user's words reach a report."""
    agent = "<img src=x onerror=alert(2)>"
    write_instinct(vault, "seeded", trigger=MARKUP, action=MARKUP, confidence=0.9)
    write_instinct(vault, "drafted", folder="empirical", trigger=MARKUP, ecc_agent=agent)
    commit(vault)
    add_rule(vault, MARKUP)
    teach(vault, god=agent, ecc_agent=agent, project=agent)
    vault.capture(dispatch(50, god=agent, ecc_agent=agent, project=agent, outcome="failure"))
    vault.heartbeat()


SHOP = "github.com/acme/shop"
CONVENTIONS = {
    "Use pnpm, not npm": ["--guard"],
    "Never edit generated files": ["--never-edit", "src/generated/**"],
    "Run prisma generate after changing the schema": ["--must-run", "prisma generate"],
    "Store money as integer cents": [],
    "Log through the shared logger": ["--never-write", "console.log("],
    "Keep migrations reversible": ["--path", "db/migrations"],
    "Write dates in ISO 8601": ["--everywhere"],
    "Return problem+json for API errors": [],
    "Translate every string that a customer sees": [],
    "Name tests after the behaviour that they check": [],
    "Wrap payment calls in an idempotency key": ["--project", "github.com/acme/billing"],
    "Mock the clock in scheduler specs": ["--project", "github.com/acme/billing"],
}


def use(vault, name, count, times=1, project="shop"):
    """What hooks note when a rule is given, broken and so on."""
    for _ in range(times):
        local_state.note_usage(Location(vault.path), project, "session", count, [name])


def make_rules_only(vault):
    """Twelve rules in two projects, and no dispatch. Return their ids."""
    return [
        cli_json("rules", "add", text, "--project", SHOP, *options, vault=vault)["id"]
        for text, options in CONVENTIONS.items()
    ]
