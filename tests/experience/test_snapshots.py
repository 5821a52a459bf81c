import json
from datetime import timedelta

import pytest
import yaml

from tests.support.certifying import User
from tests.support.vaults import START, git, set_policy, teach
from vaultbrain.errors import InvalidInput
from vaultbrain.session.mcp import Server

PLAN = {"tasks": [{"id": "build"}, {"id": "ship", "after": ["build"]}]}


def test_one_state_gives_one_id_on_any_clone_at_any_time(user, tmp_path, set_clock):
    assertion = user.certified(user.act())
    first = user.snapshot()
    assert first["id"] == user.links(assertion)["snapshot"]["id"]
    user.certified(user.act(change="release-8"), situation="hotfix")
    teach(user.vault, 2)
    user.vault.heartbeat()
    git(tmp_path, "clone", "-c", "core.autocrlf=true", user.vault.path, "clone")
    set_clock(START + timedelta(days=30))
    assert User(tmp_path / "clone").snapshot() == first


def test_scope_matches_exactly(user):
    scope = ["--subsystem", "cart", "--actor", "backend"]
    assertion = user.certified(user.act(), *scope)
    assert user.listed(*scope) == [assertion]
    for other in (scope[:2], scope[2:], [*scope, "--domain", "blog"], [*scope[:3], "Backend"]):
        assert user.listed(*other) == []
    assert user.listed(*scope, situation="releas") == []
    assert "subsystem cart" in user.ok("experience", "snapshot", "--situation", "release")


@pytest.mark.parametrize("state", ["superseded", "contradicted", "stale", "revoked", "retracted"])
@pytest.mark.slow
def test_a_change_gives_a_new_snapshot_and_leaves_the_old_one(user, set_clock, state):
    receipt = user.act()
    assertion = user.certified(receipt)
    old = user.snapshot()
    plan, stored, now_listed = user.vault.attach(PLAN, old), user.file(old["id"]).read_bytes(), []
    set_clock(START + timedelta(days=91 if state == "stale" else 1))
    if state == "superseded":
        now_listed = [user.certified(user.act(), "--supersedes", assertion)]
    elif state == "contradicted":
        user.undo(receipt)
    elif state == "revoked":
        user.ok("review", "revoke", user.links(assertion)["proposal"]["id"])
    elif state == "retracted":
        contributor = user.json("experience", "show", receipt)["contributor"]
        user.ok("retract", contributor, "--since", "2026-01-01")
    new = user.snapshot()
    assert (user.listed(), user.states()[assertion]) == (now_listed, state)
    assert (new["id"] != old["id"], new["state_hash"] != old["state_hash"]) == (True, True)
    user.vault.heartbeat()
    assert user.snapshot() == new
    assert user.file(old["id"]).read_bytes() == stored
    assert user.vault.attach(PLAN, old["id"]) == plan
    user.ok("audit")


def test_revoking_a_successor_brings_back_what_it_superseded(user):
    old = user.certified(user.act())
    new = user.certified(user.act(), "--supersedes", old)
    user.ok("review", "revoke", user.links(new)["proposal"]["id"])
    assert user.listed() == [old]


def test_the_bound_drops_the_oldest(user, set_clock):
    old = user.certified(user.act())
    set_clock(START + timedelta(hours=1))
    new = user.certified(user.act())
    assert user.listed() == [new, old]
    set_policy(user.vault, snapshot_limit=1)
    assert (user.listed(), user.snapshot()["omitted"]) == ([new], 1)
    assert "from 1 to 100" in user.refused(
        "experience", "snapshot", "--situation", "a", "--limit", 0
    )


def test_attach_in_the_library_and_at_the_command_line(user, shop):
    receipt = user.act()
    assertion = user.certified(receipt)
    snapshot = user.vault.snapshot(domain="shop", situation="release")
    advised = user.vault.attach(PLAN, snapshot)
    assert advised["tasks"] == PLAN["tasks"]
    assert advised["advisory_experience"]["evidence"] == {assertion: [receipt]}
    (shop / "plan.json").write_text(json.dumps(PLAN))
    (shop / "plan.yaml").write_text(yaml.safe_dump(PLAN))
    attach = ["experience", "attach"]
    assert json.loads(user.ok(*attach, "plan.json", "--snapshot", snapshot["id"])) == advised
    user.ok(*attach, "plan.yaml", "--situation", "release", "--out", "new.yaml")
    assert yaml.safe_load((shop / "new.yaml").read_bytes()) == advised
    assert "new plan" in user.refused(
        *attach, "plan.yaml", "--situation", "a", "--out", "plan.yaml"
    )
    assert user.run(*attach, "plan.yaml").returncode == 2


def test_a_snapshot_that_the_policy_does_not_record_still_attaches_unless_edited(user):
    set_policy(user.vault, ignored_projects=["blog"])
    snapshot = user.vault.snapshot(domain="blog", situation="release")
    assert user.vault.attach(PLAN, snapshot)["advisory_experience"]["assertion_ids"] == []
    with pytest.raises(InvalidInput, match="take it again"):
        user.vault.attach(PLAN, snapshot | {"state_hash": "0" * 64})


def test_an_agent_gets_the_same_snapshot_over_mcp(user, shop):
    assertion = user.certified(user.act())
    server = Server(str(user.vault.path), str(shop))
    given = server.call("snapshot", {"situation": "release"})["structuredContent"]
    assert (given, given["assertions"][0]["id"]) == (user.snapshot(), assertion)
