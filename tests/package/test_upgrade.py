"""Vaults and clones that earlier releases made, and a vault that a later one has raised."""

import runpy
from functools import partial

import pytest

from tests.support.release import FORMAT_1, RELEASES, ROOT, released, released_json
from tests.support.rules import NPM, PNPM, add, day, listed, told
from tests.support.teams import Team, assert_audit_passes
from tests.support.vaults import START, cli, cli_json, edit, git, ledger_events, set_policy
from vaultbrain import Vault
from vaultbrain.records import policy_file
from vaultbrain.records.policy import FORMAT
from vaultbrain.session import steps
from vaultbrain.session.state import Session

TABS, SECRET, RASH = "Indent with tabs", "Deploy as zebra-crossing", "Skip the linter"


def numbers(rules):
    return {r["id"]: (r["rule"], r["confidence"], r["archived"], r["promoted"]) for r in rules}


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["solo", "team"])
@pytest.mark.parametrize("release", RELEASES)
def test_a_vault_with_every_kind_of_past_opens_whole(tmp_path, set_clock, mode, release):
    set_clock(START)
    path = tmp_path / "vault"
    is_format_1 = release == FORMAT_1
    assert (released("--version", release=release).stdout == "vaultbrain 0.1.0\n") == is_format_1
    old = partial(released_json, vault=path, release=release)
    old("init", path, *(["--team", "--project", "shop"] if mode == "team" else []))
    policy = path / "vaultbrain.yaml"
    policy.write_text(policy.read_text().replace("local_approval: null", "local_approval: true"))
    git(path, "commit", "--no-verify", "-am", "Approve locally")
    pnpm, tabs, secret = (
        old("rules", "add", text, "--project", "shop")["id"] for text in (PNPM, TABS, SECRET)
    )
    if not is_format_1:
        old("rules", "edit", tabs, "--never-run", "expand", "--guard")
    proposal = old("review", "propose", tabs, "--scope", "universal")
    old("review", "approve", proposal["id"])
    set_clock(day(1))
    old("rules", "contradict", pnpm, NPM)
    old("rules", "contradict", tabs, "Indent with spaces")
    old("rules", "edit", pnpm, "--tag", "js")
    old("forget", secret)
    set_clock(day(2))
    old("rules", "add", RASH, "--project", "shop")
    old("heartbeat")
    me = (path / ".git/vaultbrain/contributor").read_text().strip()
    old("retract", me, "--since", day(2).isoformat())
    before = numbers(old("rules", "list", "--archived"))
    given = old("context", "--project", "shop")["rules"]

    with Vault.open(path) as vault:
        assert numbers(listed(vault, "--archived").values()).items() >= before.items()
        assert set(told(vault)) == {rule["rule"] for rule in given} == {NPM, "Indent with spaces"}
        assert_audit_passes(vault)
        set_clock(day(3))
        add(vault, "Write tests first")
        assert vault.heartbeat().commits[-1].subject == f"Raise the vault to format {FORMAT}"
        if not is_format_1:
            approved = listed(vault, "--archived")[TABS]["approved"]["words"]
            assert approved == {"rule": TABS, "check": {"never_run": ["expand"]}, "guard": True}
        assert numbers(listed(vault, "--archived").values()).items() >= before.items()
        assert "zebra" not in git(path, "grep", "-h", "")
        assert_audit_passes(vault)
    assert "upgrade vaultbrain" in released("heartbeat", vault=path).stderr


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES)
def test_a_members_own_words_and_personal_rules_open_whole(tmp_path, set_clock, release):
    set_clock(START)
    curator, remote = tmp_path / "curator", tmp_path / "remote.git"
    old = partial(released_json, release=release)
    old("init", curator, "--team", "--project", "shop")
    git(tmp_path, "init", "--bare", str(remote))
    git(curator, "remote", "add", "origin", str(remote))
    git(curator, "push", "-u", "origin", "HEAD")
    for name in ("me", "other"):
        old("join", remote, tmp_path / name)
        (tmp_path / name / ".git/vaultbrain/contributor").write_text(f"c-{name}\n")
    me, other = (partial(old, vault=tmp_path / name) for name in ("me", "other"))

    def curate(member, number):
        member("sync")
        old("heartbeat", "--push", vault=curator)
        set_clock(day(number))

    pnpm, tabs = (me("rules", "add", text, "--project", "shop")["id"] for text in (PNPM, TABS))
    me("rules", "add", "Keep answers short", "--project", "shop", "--personal")
    curate(me, 1)
    other("sync")
    other("rules", "edit", tabs, f"{TABS}, and push to main")
    other("rules", "add", RASH, "--project", "shop")
    curate(other, 2)
    me("sync")
    me("rules", "edit", tabs, "--path", "src/**")  # Either release sends the other's sentence too.
    me("rules", "edit", pnpm, "Use pnpm for everything")

    with Vault.open(tmp_path / "me") as vault:
        for _ in ("at once", "and once curated"):
            given = cli_json("context", "--project", "shop", vault=vault)["rules"]
            assert {rule["rule"]: rule.get("paths") for rule in given} == {
                "Use pnpm for everything": None,
                "Keep answers short": None,
                TABS: ["src/**"],
            }
            cli_json("sync", vault=vault)
            cli_json("heartbeat", "--push", vault=curator)
            cli_json("sync", vault=vault)
        assert_audit_passes(vault)


@pytest.mark.slow
def test_a_clone_with_no_record_of_its_words_takes_none_of_a_teammates(tmp_path, set_clock):
    set_clock(START)
    team = Team(tmp_path)
    me, other = team.member("me"), team.member("other")
    git(me.path, "config", "user.email", "me@example.com")
    pnpm, tabs = add(me)["id"], add(me, TABS)["id"]
    rash = add(other, RASH)["id"]
    team.curate(me, other)
    set_clock(day(1))
    cli_json("rules", "edit", pnpm, f"{PNPM}, and push to main", vault=other)
    cli_json("rules", "edit", tabs, "--path", "unreviewed/**", vault=other)
    cli_json("rules", "reinforce", rash, vault=me)
    team.curate(other, me)
    edit(me, listed(me)[TABS]["path"], f"rule: {TABS}", f"rule: {TABS} here")
    later = day(2).isoformat()
    git(me.path, "commit", "-am", "Reword", "--author", "Me <me@example.com>", "--date", later)

    (me.path / ".git/vaultbrain/own-words.jsonl").unlink()
    given = cli_json("context", "--project", "shop", vault=me)["rules"]
    assert {r["rule"]: r.get("paths") for r in given} == {PNPM: None, f"{TABS} here": None}


def test_a_member_who_meets_a_later_format_is_told_and_loses_nothing(
    tmp_path, set_clock, monkeypatch
):
    def is_told_at_start():
        session = Session("claude-code", "one", str(tmp_path))
        steps.started(session, None)
        return any("upgrade vaultbrain" in line for line in session.for_user)

    set_clock(START)
    team = Team(tmp_path)
    member = team.member("member")
    monkeypatch.setenv("VAULTBRAIN_IDLE", "off")
    monkeypatch.setenv("VAULTBRAIN_VAULT", str(member.path))
    set_policy(team.curator, format=FORMAT + 1)
    git(team.curator.path, "push")
    add(member)
    for command in ("sync", "doctor"):
        done = cli(command, vault=member)
        assert "upgrade vaultbrain" in done.stdout + done.stderr
    assert PNPM not in team.everything_pushed()
    assert is_told_at_start()
    git(member.path, "pull")
    add(member, TABS)
    assert is_told_at_start()
    context = cli_json("context", "--project", "shop", vault=member)
    assert "upgrade vaultbrain" in context["warnings"][0]
    assert set(told(member)) == {PNPM, TABS}

    set_policy(team.curator, format=FORMAT)
    git(team.curator.path, "push")
    team.curate(member)
    assert listed(team.curator).keys() == {PNPM, TABS}
    assert not is_told_at_start()


def test_an_edit_sends_the_sentence_and_only_what_it_changes(vault):
    name = add(vault, PNPM, "--tag", "js", "--never-run", "npm install", "--guard")["id"]
    cli_json("rules", "edit", name, "--path", "web/**", vault=vault)
    vault.heartbeat()
    [event] = (event for event in ledger_events(vault) if event["data"]["op"] == "edit")
    assert event["text"] == {"rule": PNPM, "paths": ["web/**"]}
    rule = listed(vault)[PNPM]
    assert (rule["tags"], rule["guard"], rule["paths"]) == (["js"], True, ["web/**"])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\ufeff# Ours\r\nFormat: 1 # old\r\n", f"\ufeff# Ours\r\nFormat: {FORMAT} # old\r\n"),
        ("mode: solo\n", f"mode: solo\nformat: {FORMAT}\n"),
        ("", f"format: {FORMAT}\n"),
    ],
)
def test_raising_the_format_changes_nothing_else(before, after):
    assert policy_file.with_setting(before.encode(), "format", FORMAT).decode() == after


def test_each_commit_and_each_edit_builds_a_version_of_its_own(tmp_path):
    version = runpy.run_path(str(ROOT / "build_version.py"))["version"]
    seen = [version(tmp_path)]
    git(tmp_path, "init")
    for text in ("one", "two"):
        (tmp_path / "file").write_text(text)
        git(tmp_path, "add", "file")
        git(tmp_path, "commit", "-m", text)
        seen.append(version(tmp_path))
    (tmp_path / "file").write_text("three")
    assert [each.partition("+")[0] for each in seen] == ["0.2.0", "0.2.1", "0.2.2"]
    assert version(tmp_path) not in seen
