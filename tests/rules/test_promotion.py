import pytest
import yaml

from tests.support.rules import NPM, PNPM, add, confidences, curate, day, listed, run, told
from tests.support.vaults import cli, cli_json, commit, edit
from vaultbrain.records import schema
from vaultbrain.records.document import Document
from vaultbrain.rules import files


def proposals(vault):
    return cli_json("review", "list", vault=vault)


def promote(vault, name, *options):
    proposal = run(vault, "promote", name, *options)["id"]
    cli_json("review", "approve", proposal, vault=vault)
    return proposal


def test_a_claim_reaches_no_other_project_until_it_is_approved(vault, set_clock):
    name = add(vault, PNPM, "--scope", "universal")["id"]
    curate(vault)
    assert proposals(vault) == []
    run(vault, "reinforce", name)
    curate(vault)
    (proposal,) = proposals(vault)
    assert PNPM in cli("review", "show", proposal["id"], vault=vault).stdout
    assert told(vault, "blog") == []
    cli_json("review", "approve", proposal["id"], vault=vault)
    set_clock(day(400))
    curate(vault)
    assert told(vault, "blog") == [PNPM]
    assert (listed(vault)[PNPM]["promoted"], confidences(vault)[PNPM]) == (True, 0.8)
    note, sidecar = ((vault.path / path).read_bytes() for path in files.note_paths(name))
    assert schema.problems("learning-note", Document.parse(note).fields) == []
    assert all(f"## {part}".encode() in note for part in ("Problem", "Solution", "Context"))
    links = yaml.safe_load(sidecar)["relationships"]
    assert schema.problems("entities", yaml.safe_load(sidecar)) == []
    assert [(link["target"], link["type"]) for link in links[:2]] == [
        ("pnpm", "uses"),
        ("npm", "relates_to"),
    ]


def test_a_rule_held_in_two_projects_is_proposed_for_their_shared_stack(vault):
    run(vault, "reinforce", add(vault, PNPM, "--stack", "node,react")["id"])
    add(vault, "Always use pnpm", "--stack", "node", project="blog")
    curate(vault)
    (proposal,) = proposals(vault)
    cli_json("review", "approve", proposal["id"], vault=vault)
    curate(vault)
    assert told(vault, "api", "--stack", "node") == [PNPM]
    assert told(vault, "app", "--stack", "react") == []
    assert told(vault, "blog") == ["Always use pnpm"]
    assert proposals(vault) == []


def test_everywhere_is_its_own_approval_and_a_project_may_differ(vault):
    add(vault, PNPM, "--everywhere")
    assert told(vault, "blog") == [PNPM]
    curate(vault)
    add(vault, NPM, project="blog")
    add(vault, NPM, project="blog")
    curate(vault)
    assert (told(vault, "blog"), told(vault, "api")) == ([NPM], [PNPM])


def test_a_contradiction_voids_an_open_proposal_and_a_reinforcement_does_not(vault):
    name = add(vault)["id"]
    run(vault, "promote", name)
    run(vault, "reinforce", name)
    curate(vault)
    assert len(proposals(vault)) == 1
    run(vault, "contradict", name, NPM)
    curate(vault)
    assert proposals(vault) == []


def test_words_edited_after_approval_stay_at_home(vault):
    promote(vault, add(vault)["id"])
    edit(vault, listed(vault)[PNPM]["path"], f"rule: {PNPM}", "rule: Use bun")
    commit(vault, verify=True)
    curate(vault)
    assert (told(vault), told(vault, "blog")) == (["Use bun"], [PNPM])


def test_revoking_narrows_the_rule_again(vault, set_clock):
    proposal = promote(vault, add(vault)["id"])
    set_clock(day(40))
    cli_json("review", "revoke", proposal, vault=vault)
    curate(vault)
    assert (told(vault), told(vault, "blog")) == ([PNPM], [])


def test_everywhere_stops_decay_from_the_command_and_not_from_the_heartbeat(vault, set_clock):
    add(vault, PNPM, "--everywhere")
    set_clock(day(90))
    curate(vault)
    assert confidences(vault) == {PNPM: 0.7}
    assert not curate(vault)["commits"]


@pytest.mark.parametrize(
    ("then", "elsewhere"),
    [(("contradict", NPM), [PNPM]), (("remove",), []), (("undo",), [])],
)
def test_what_follows_everywhere_before_a_heartbeat_is_honoured(vault, then, elsewhere):
    run(vault, then[0], add(vault, PNPM, "--everywhere")["id"], *then[1:])
    assert told(vault, "blog") == elsewhere
    curate(vault)
    assert told(vault, "blog") == elsewhere
