import json

import pytest

from tests.support.copied import copied_fixture
from tests.support.rules import NPM, PNPM, add, confidences, curate, day, listed, refusal, run, told
from tests.support.vaults import cli, cli_json, commit, edit, git


@copied_fixture
def rule(vault):
    add(vault)
    curate(vault)
    return listed(vault)[PNPM]


def test_a_persons_words_comments_and_line_ends_survive(vault, rule):
    file = vault.path / rule["path"]
    edit(vault, rule["path"], "tags: []", "# why\nTags: js, tools\nowner: web")
    file.write_bytes(b"\xef\xbb\xbf" + (file.read_bytes() + b"Notes.\n").replace(b"\n", b"\r\n"))
    commit(vault, verify=True)
    run(vault, "reinforce", rule["id"])
    curate(vault)
    after = file.read_bytes()
    assert b"# why\r\nTags: js, tools\r\nowner: web\r\n" in after and after.endswith(b"Notes.\r\n")
    assert b"confidence: 0.8\r\n" in after
    assert listed(vault)[PNPM]["tags"] == ["js", "tools"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("confidence: 0.7", "confidence: 0.9", "confidence"),
        ("project: shop", "project: blog", "project"),
        ("promoted: false", "promoted: true", "promoted"),
    ],
)
def test_edited_numbers_and_reach_are_caught(vault, rule, old, new, cause):
    edit(vault, rule["path"], old, new)
    assert cause in refusal(vault, "validate")
    bad = commit(vault)
    found = refusal(vault, "audit")
    assert bad[:7] in found and rule["path"] in found


def test_an_unreadable_file_is_left_alone_and_catches_up_once_mended(vault, rule):
    run(vault, "reinforce", rule["id"])
    edit(vault, rule["path"], "tags: []", "tags: [")
    commit(vault)
    add(vault, "Use tabs")
    assert rule["path"] in str(cli_json("heartbeat", vault=vault)["warnings"])
    assert "tags: [\n" in (vault.path / rule["path"]).read_text()
    edit(vault, rule["path"], "tags: [", "tags: []")
    commit(vault)
    cli_json("heartbeat", vault=vault)
    assert confidences(vault) == {PNPM: 0.8, "Use tabs": 0.7}


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"data": "add"},
        {"data": {"op": "add", "rule": "../../x"}, "text": {"rule": "Escape"}},
        {"data": {"op": "add", "rule": "inst-20260701-000000", "against": 3}, "text": [1]},
        {"data": {"op": "add", "rule": "inst-20260701-000000"}, "text": {"rule": 7}},
        {"data": {"op": "reinforce", "rule": "inst-20260701-000000"}},
    ],
)
def test_a_malformed_event_changes_nothing(vault, rule, fields):
    vault.capture({"action": "vaultbrain.rule", "project": "shop"} | fields)
    curate(vault)
    assert confidences(vault) == {PNPM: 0.7}


def test_forget_blanks_a_promoted_rule_everywhere_and_keeps_the_numbers(vault, set_clock):
    secret = add(vault, "Always deploy through zanzibar", "--everywhere")["id"]
    curate(vault)
    run(vault, "contradict", secret, "Deploy by hand")
    curate(vault)
    cli_json("forget", secret, vault=vault)
    set_clock(day(1))
    curate(vault)
    assert git(vault.path, "grep", "-il", "zanzibar", check=False).stdout == ""
    assert confidences(vault) == {"Deploy by hand": 0.5}


def test_a_secret_is_redacted_before_it_is_written(vault):
    token = "ghp_" + "a1B2" * 9
    assert token not in add(vault, f"Always log in with {token}")["rule"]
    curate(vault)
    assert token not in git(vault.path, "log", "-p")


def test_inbox_notes_give_rules_by_who_wrote_them(vault):
    notes = {
        "a": "---\nproject: shop\nsource: user\n---\n# Tools\n\nAlways use pnpm. It rained.\n",
        "b": "---\nproject: shop\n---\n- Never commit to main\n",
        "c": "---\nproject: shop\nsource: agent\nrule: Use tabs\n---\n",
    }
    for name, text in notes.items():
        (vault.path / f"00_Inbox/{name}.md").write_text(text)
    cli_json("heartbeat", vault=vault)
    edit(vault, "00_Inbox/a.md", "rained", "snowed")
    commit(vault)
    curate(vault)
    expected = {"Always use pnpm": 0.7, "Never commit to main": 0.3, "Use tabs": 0.3}
    assert confidences(vault) == expected
    assert told(vault) == ["Always use pnpm", "Never commit to main"]


def test_compact_merges_twins_but_not_opposites_or_other_projects(vault, set_clock):
    first = add(vault)["id"]
    set_clock(day(1))
    twin = add(vault, "Always use pnpm", "--distinct")["id"]
    add(vault, NPM, "--distinct")
    add(vault, "We use pnpm", project="blog")
    curate(vault, "compact")
    assert confidences(vault) == {PNPM: 0.7, NPM: 0.7, "We use pnpm": 0.7}
    assert run(vault, "reinforce", twin)["id"] == first
    curate(vault)


def test_a_long_body_with_conflict_markers_is_imported_whole(vault):
    body = "## Action\n\n<<<<<<< ours\n---\n" + "长 line\n" * 20_000 + "end"
    records = [{"rule": "Resolve conflicts", "id": "one", "confidence": 0.95, "body": body}]
    (file := vault.path.parent / "rules.json").write_text(json.dumps(records))
    assert cli_json("import", file, "--project", "shop", vault=vault)["added"] == 1
    curate(vault)
    rule = listed(vault)["Resolve conflicts"]
    assert (rule["body"], rule["confidence"], rule["original_confidence"]) == (body, 0.7, 0.95)
    assert cli_json("import", file, "--project", "shop", vault=vault)["unchanged"] == 1


def test_why_tells_the_story(vault, rule):
    competitor = run(vault, "contradict", rule["id"], NPM)["id"]
    story = cli("why", rule["id"], vault=vault).stdout
    assert "Added (correction)" in story and f"Contradicted by {competitor}" in story


def test_forgotten_words_are_refused_and_not_lost_silently(vault, rule):
    cli_json("forget", rule["id"], vault=vault)
    assert "reword" in refusal(vault, "rules", "add", PNPM, "--project", "blog")
    assert add(vault, "Always use pnpm")["confidence"] == 0.7
    curate(vault)
