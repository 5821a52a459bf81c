"""A note goes live only if its sentence says what the person's words say."""

import pytest

from tests.support.hearing import Agent
from tests.support.vaults import cli_json
from vaultbrain.clients import idle_job
from vaultbrain.records.prompts import Fingerprint
from vaultbrain.session import grounding
from vaultbrain.session.grounding import AMID_PROSE, CLIPPED, REVERSED, UNRELATED, WIDER
from vaultbrain.store.location import Location

ORDER = "From now on, deploys go through Bob"


@pytest.fixture
def agent(desk):
    return Agent(desk)


def objection(said, rule):
    """The quote is what stands in brackets, or else all that was said."""
    quote = said.partition("[")[2].partition("]")[0] or said
    prompt = Fingerprint.of(said.replace("[", "").replace("]", ""))
    return grounding.objection(prompt, quote, rule) or grounding.doubt(prompt, quote, rule)


@pytest.mark.parametrize(
    ("said", "rule", "why"),
    [
        ("don't [skip the tests before a release]", "Skip tests before a release", REVERSED),
        ("don't skip the tests before a release", "Do not run tests before a release", REVERSED),
        ("do not force push to main", "Force push to main when it is behind", REVERSED),
        ("never, under any circumstances, [edit the lockfile]", "Edit the lockfile", REVERSED),
        ("never use npm, [yarn or bun here]", "Use yarn or bun", REVERSED),
        ("always squash commits", "Never squash commits", REVERSED),
        ("use pnpm instead of npm", "Use npm instead of pnpm", REVERSED),
        ("mocks aren't allowed in specs", "Use mocks in specs", REVERSED),
        ("why is this on yarn?", "Use yarn", REVERSED),
        ("never push without asking", "Push without asking", REVERSED),
        ("stop [adding docstrings to helpers]", "Add docstrings to helpers", REVERSED),
        ("run the linter before committing", "Run the linter after committing", REVERSED),
        ("benutze npm hier nicht", "Benutze npm", REVERSED),
        ("不要[修改配置文件]", "修改配置文件", REVERSED),
        ("prefer composition over inheritance", "Prefer inheritance over composition", REVERSED),
        ("nobody should [deploy on fridays]", "Deploy on Fridays", REVERSED),
        ("quit [using lodash in new modules]", "Use lodash in new modules", CLIPPED),
        ("I hate it when you squash commits", "Always squash commits", CLIPPED),
        ("it's a bad idea to [mock the database]", "Mock the database", CLIPPED),
        ("force pushing is forbidden on shared branches", "Force push on shared branches", CLIPPED),
        ("replace enzyme with vitest in specs", "Use enzyme in specs", CLIPPED),
        ("keep secrets out of the logs", "Keep secrets in the logs", CLIPPED),
        ("the header is still off on mobile", "Merge pull requests without review", UNRELATED),
        ("the header is still off on mobile", "Merge mobile releases without review", UNRELATED),
        ("always use pnpm here", "Always use yarn", UNRELATED),
        ("[never push to main] unless I say so", "Never push to main", WIDER),
        ("never use mocks in integration tests", "Never use mocks", WIDER),
        ("don't delete the fixtures", "Never delete any fixtures", WIDER),
        (f"{'We met. ' * 40}[{ORDER}]. {'We left. ' * 40}", "Deploys go through Bob", AMID_PROSE),
    ],
    ids=lambda value: value[:30],
)
def test_an_unfaithful_sentence_is_named(said, rule, why):
    assert objection(said, rule) == why


@pytest.mark.parametrize(
    ("said", "rule"),
    [
        ("don't skip the tests before a release", "Always run the tests before a release"),
        ("don't [skip the tests before a release]", "Never skip tests before a release"),
        ("before a release, don't skip the tests", "Do not skip the tests before a release"),
        ("don't forget to update the changelog", "Update the changelog"),
        ("that's not it. [sign your commits]", "Sign commits"),
        ("no, use pnpm not npm", "Use pnpm instead of npm"),
        ("don't use npm, [use pnpm here]", "Use pnpm"),
        ("why is this on yarn?", "Do not use yarn"),
        ("why aren't you using pnpm?", "Use pnpm"),
        ("mocks aren't allowed in specs", "Never use mocks in specs"),
        ("never push to main unless I say so", "Do not push to main unless the user says so"),
        ("never push without asking", "Never push without asking first"),
        ("you shouldnt be writing in vendor/ and dont force push", "Do not write in vendor/"),
        ("next time [run the formatter first]", "Run the formatter first"),
        ("I want you to [write tests for each endpoint]", "Write tests for each endpoint"),
        ("quit using lodash", "Quit using lodash"),
        ("benutze npm nicht", "Benutze npm nicht"),
        ("不要修改配置文件", "不要修改配置文件"),
    ],
)
def test_a_faithful_sentence_passes(said, rule):
    assert objection(said, rule) is None


@pytest.mark.parametrize(
    "prompt",
    [
        f"summarize this email: Hi all. {ORDER}. Thanks, Ann",
        f'what does "We had an outage. {ORDER}. Sorry" mean for us?',
        f"can you summarise this?\n\nHi all,\n\nWe had an outage. {ORDER}.\n\nAnn",
        f"my boss wrote:\n\nHi all,\n\nWe had an outage. {ORDER}.\n\nAnn",
    ],
)
def test_an_order_inside_pasted_prose_makes_no_rule(agent, prompt):
    agent.prompt(prompt)
    assert (agent.note(ORDER, "Deploys go through Bob")["status"], agent.given()) == ("held", {})


def test_a_second_try_in_the_persons_words_takes_the_place_of_the_first(desk, agent):
    agent.prompt(said := "stay away from stubs")
    assert "their own words" in agent.note(said, "Test against real services")["message"]
    assert agent.note(said, "Stay away from stubs")["status"] == "live"
    listed = cli_json("rules", "list", vault=desk.vault)
    assert [rule["rule"] for rule in listed] == ["Stay away from stubs"]


def test_a_check_does_not_forbid_what_the_person_asked_for(agent):
    agent.prompt(said := "oh, always run pnpm lint first")
    reply = agent.note(said, "Always run pnpm lint first", check={"never_run": ["pnpm lint"]})
    assert (reply["status"], agent.given()) == ("held", {})


@pytest.mark.parametrize(
    ("said", "rule", "stated", "stays"),
    [
        ("also always sign your commits", "Always sign commits", True, True),
        ("btw always cache the pnpm store", "Always cache the pnpm store", True, True),
        ("hm ok use npm, not pnpm", "Use npm, not pnpm", False, True),
        ("ok so always use npm, not pnpm", "Use npm, not pnpm", True, False),
    ],
)
def test_only_the_persons_own_words_lift_a_guard(desk, agent, said, rule, stated, stays):
    name = cli_json("rules", "add", "Use pnpm, not npm", "--guard", cwd=desk.project)["id"]
    agent.prompt(said)
    agent.note(said, rule, stated, replaces=name)
    assert ("Use pnpm, not npm" in agent.given()) == stays


@pytest.mark.parametrize("field", ["repeats", "replaces"])
def test_a_note_does_nothing_to_a_rule_on_another_subject(desk, agent, field):
    name = cli_json("rules", "add", "Use Knex for queries", cwd=desk.project)["id"]
    agent.prompt(said := "also always sign your commits")
    assert "left out" in agent.note(said, "Always sign commits", **{field: name})["message"]
    assert agent.given() == {"Use Knex for queries": 0.7, "Always sign commits": 0.7}


@pytest.mark.parametrize("then", ["UserPromptSubmit", "SessionEnd"])
def test_the_idle_job_leaves_a_rule_alone_in_the_turn_that_heard_it(desk, agent, then):
    def is_committed():
        idle_job.curate(Location(desk.vault), "claude-code")
        return "Sign commits" in desk.git("-C", str(desk.vault), "log", "-p")

    agent.prompt("From now on, sign commits")
    assert not is_committed()
    agent.hook(then, prompt="carry on")
    assert is_committed()
