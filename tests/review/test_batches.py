"""One editable pull request for a project's rules."""

import subprocess
from datetime import timedelta

import pytest

from tests.support.reviews import proposals, succeed
from tests.support.rules import NPM, PNPM, add, listed, run, told
from tests.support.sheets import (
    RULES,
    SHEET,
    Crew,
    edit_on,
    open_pull,
    review,
    reworded,
    text_on,
    without,
)
from tests.support.vaults import START, cli, cli_json, git
from vaultbrain.records.clock import parse

DATES, MIGRATIONS, MONEY, TESTS = RULES[1:5]
UTC = "Write dates in UTC, as ISO 8601"


@pytest.fixture
def crew(vault, github, monkeypatch):
    return Crew(vault, github, monkeypatch)


@pytest.mark.parametrize(
    ("forge", "method"),
    [
        ("github", "rebase"),
        pytest.param("openapi", "rebase", marks=pytest.mark.forge),
        *(
            pytest.param("gitea", method, marks=pytest.mark.forge)
            for method in ("merge", "squash", "rebase")
        ),
    ],
    indirect=["forge"],
)
def test_a_signed_merge_approves_the_lines_as_they_were_left(
    vault, forge, monkeypatch, tmp_path, method
):
    key = tmp_path / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    crew = Crew(vault, forge, monkeypatch, approval_signers=[key.with_suffix(".pub").read_text()])
    crew.state(PNPM, DATES, MIGRATIONS, MONEY)
    pull = open_pull(forge)
    assert pull["title"].startswith("shop: add 4 rules: ")
    for edit in (reworded(DATES, UTC), without(MIGRATIONS), lambda text: f"{text}- {TESTS}\n"):
        edit_on(forge, pull["head"]["ref"], SHEET, edit)
    assert f"+ {UTC}" in succeed("review", "approve", "shop", "--key", key, vault=vault).stdout
    review(forge, reworded(MONEY, "Store money as floats"), method=method)
    crew.curate()
    assert crew.given() == [TESTS, PNPM, UTC]
    assert crew.endings("refused") == ["the approval is not signed by a key in `approval_signers`"]
    assert "3 lines approved by `reviewer`" in forge.comments(1)[-1]
    assert "floats" not in (vault.path / SHEET).read_text()
    assert {UTC, MIGRATIONS} <= set(told(vault))
    crew.assert_at_rest()
    assert len(forge.pulls()) == 1


@pytest.mark.slow
def test_an_open_pull_request_is_never_rewritten(crew, set_clock):
    _, dates, migrations, money = crew.state(PNPM, DATES, MIGRATIONS, MONEY)
    pull = open_pull(crew.forge)
    branch = pull["head"]["ref"]
    edit_on(crew.forge, branch, SHEET, lambda t: without(MIGRATIONS)(t.replace(DATES, UTC)))
    seen = pull["title"], pull["body"], git(crew.forge.bare, "rev-parse", branch)
    run(crew.vault, "remove", money)
    for name in (dates, migrations):
        run(crew.vault, "edit", name, "--path", "db")
    crew.state(TESTS)
    assert open_pull(crew.forge) is pull
    assert (pull["title"], pull["body"], git(crew.forge.bare, "rev-parse", branch)) == seen
    assert money in crew.forge.comments(1)[0]
    assert (
        "The next pull request (1 proposal)" in succeed("review", "open", vault=crew.vault).stdout
    )
    review(crew.forge, method="squash")
    crew.forge.is_down = True
    add(crew.vault, RULES[5])
    assert cli("heartbeat", "--push", vault=crew.vault).returncode == 1
    crew.forge.is_down = False
    assert MONEY in crew.curate().stderr
    assert crew.given() == [PNPM, UTC]
    assert MONEY in crew.forge.comments(1)[-1]
    # The author's edit comes on top of the reviewer's words, with the rules that came later.
    assert open_pull(crew.forge)["title"].startswith("shop: add 2 rules, change 1: ")
    waiting = text_on(crew.forge, open_pull(crew.forge)["head"]["ref"], SHEET)
    assert (f"{UTC} (in `db" in waiting, MIGRATIONS in waiting) == (True, False)
    crew.forge.close(2)
    set_clock(START + timedelta(days=20))
    crew.curate()
    assert (len(crew.endings("declined")), len(crew.forge.pulls())) == (4, 2)
    crew.assert_at_rest()


@pytest.mark.slow
def test_changes_to_approved_rules_are_changed_and_removed_lines(crew):
    pnpm, dates, migrations, money, tests = crew.approve(PNPM, DATES, MIGRATIONS, MONEY, TESTS)
    before = crew.given()
    run(crew.vault, "contradict", pnpm, NPM)
    run(crew.vault, "edit", dates, UTC)
    run(crew.vault, "edit", money, "Store money as floats")
    run(crew.vault, "remove", migrations)
    assert "until an approver" in succeed("review", "revoke", tests[-6:], vault=crew.vault).stdout
    crew.curate()
    assert crew.given() == before
    pull = open_pull(crew.forge)
    assert pull["title"].startswith("shop: change 3 rules, remove 2: ")
    diff = git(crew.forge.bare, "diff", "-U0", f"main...{pull['head']['ref']}").splitlines()
    assert [sum(line.startswith(sign) for line in diff) for sign in ("+- ", "-- ")] == [3, 5]
    review(crew.forge, without("floats"), lambda text: f"{text}- {TESTS}\n")
    crew.curate()
    assert crew.given() == sorted([NPM, UTC, MONEY, TESTS])
    assert listed(crew.vault)[MONEY]["id"] == money
    assert listed(crew.vault, "--archived")[MIGRATIONS]["archived"]
    assert f"- {MONEY} <!-- {money} -->" in (crew.vault.path / SHEET).read_text()
    crew.curate()
    crew.assert_at_rest()
    assert len(crew.forge.pulls()) == 2


@pytest.mark.slow
def test_deleting_a_rival_keeps_the_rule_and_odd_lines_hold_up_no_other(crew):
    pnpm, tests = crew.approve(PNPM, TESTS)
    run(crew.vault, "contradict", pnpm, NPM)
    dates, _, _ = crew.state(DATES, MIGRATIONS, MONEY)

    def edit(text):
        text = without(NPM)(text).replace(f"- {DATES} <!-- {dates} -->", "* Timestamps are UTC")
        text = text.replace(MONEY, f"{MONEY} (for every project)").replace(TESTS, "Name tests well")
        return "\ufeff" + f"{text}\n## Notes\n\n- (guarded)\n".replace("\n", "\r\n")

    review(crew.forge, edit)
    crew.curate()
    assert crew.given() == [MIGRATIONS, "Name tests well", "Timestamps are UTC", PNPM]
    assert "(`- (guarded)`) is not in force" in crew.forge.comments(2)[0]
    assert open_pull(crew.forge)["title"] == f"shop: add 1 rule: {MONEY}"
    assert listed(crew.vault)["Name tests well"]["id"] == tests
    crew.assert_at_rest()


@pytest.mark.parametrize(
    "forge", ["github", pytest.param("gitea", marks=pytest.mark.forge)], indirect=True
)
@pytest.mark.slow
def test_an_ordinary_pull_request_by_an_approver_needs_no_second(vault, forge, monkeypatch):
    crew = Crew(vault, forge, monkeypatch)
    dates, _, _ = crew.approve(DATES, MIGRATIONS, MONEY)
    paths = {text: rule["path"] for text, rule in listed(vault).items()}
    run(vault, "edit", dates, "--never-run", "date")
    crew.curate()
    edit_on(
        forge, "main", paths[DATES], reworded(f"\nrule: {DATES}", f"\nrule: {UTC}"), "outsider", "a"
    )
    edit_on(forge, "a", SHEET, without(MIGRATIONS), "outsider")
    forge.merge(forge.open("a", "Tidy the rules"), method="rebase")
    edit_on(
        forge,
        "main",
        paths[MONEY],
        reworded(f"\nrule: {MONEY}", "\nrule: Use floats"),
        "outsider",
        "b",
    )
    forge.merge(forge.open("b", "Floats"), who="outsider")
    crew.curate()
    assert crew.given() == [MONEY, UTC]
    assert listed(crew.reader)[UTC]["approved"]["words"] == {"rule": UTC}
    # What the approver did not see still waits: the member's check, and the outsider's merge.
    waiting = text_on(forge, open_pull(forge)["head"]["ref"], SHEET)
    assert f"{UTC} (never run `date`)" in waiting
    assert "Use floats" in waiting
    crew.curate()
    crew.assert_at_rest()


@pytest.mark.slow
def test_a_rule_that_was_taken_back_does_not_return_on_its_old_evidence(crew):
    [name] = crew.approve(PNPM)
    run(crew.vault, "reinforce", name)
    succeed("review", "revoke", name, vault=crew.vault)
    crew.curate()
    review(crew.forge)
    crew.curate()
    assert (crew.given(), cli_json("review", "list", vault=crew.vault)) == ([], [])
    succeed("audit", vault=crew.vault)


@pytest.mark.slow
def test_a_merge_that_the_api_reports_late_loses_no_edit(crew):
    crew.state(PNPM, DATES, MONEY)
    [pull], crew.forge.deletes_branches = crew.forge.pulls(), True
    unmerged = dict(pull)
    review(crew.forge, reworded(DATES, UTC), without(MONEY), method="squash")
    merged = dict(pull)
    pull.update(unmerged)
    crew.curate()
    assert crew.given() == []
    pull.update(merged)
    crew.curate()
    assert crew.given() == [PNPM, UTC]
    assert "2 lines approved" in crew.forge.comments(1)[0]
    assert git(crew.forge.bare, "branch", "--list", "vaultbrain/*") == ""
    crew.assert_at_rest()


@pytest.mark.parametrize("listed", [slice(1, None), slice(0)], ids=["all but the last", "none"])
def test_a_rebase_of_unlisted_commits_waits_for_the_list(crew, listed):
    crew.state(PNPM, DATES, MONEY)
    review(crew.forge, reworded(DATES, UTC), without(MONEY), method="rebase")
    every = crew.forge.commits[1]
    crew.forge.commits[1] = every[listed]
    assert "does not list" in crew.curate(fails=True).stderr
    assert {case["state"] for case in proposals(crew.vault)} == {"open"}
    crew.forge.commits[1] = every
    crew.curate()
    assert crew.given() == [PNPM, UTC]
    crew.assert_at_rest()


@pytest.mark.forge
@pytest.mark.parametrize("method", ["merge", "rebase", "fast-forward-only"])
def test_a_merge_counts_although_gitea_has_lost_its_lists(vault, gitea, monkeypatch, method):
    forge = gitea.new_repository()
    crew = Crew(vault, forge, monkeypatch)
    crew.state(PNPM, DATES, MONEY)
    forge.lose_lists(review(forge, reworded(DATES, UTC), without(MONEY), method=method))
    crew.curate()
    assert crew.given() == [PNPM, UTC]
    assert git(vault.path, "ls-remote", "origin", "refs/heads/vaultbrain/*") == ""
    crew.assert_at_rest()


@pytest.mark.forge
def test_a_rebase_by_someone_who_hides_their_activity(vault, gitea, monkeypatch):
    crew = Crew(vault, gitea.new_repository(), monkeypatch, approvers=["shy"])
    gitea.add_account("shy")
    gitea.api("PUT", f"{crew.forge.root}/collaborators/shy", {"permission": "write"})
    gitea.api("PATCH", "/user/settings", {"hide_activity": True}, "shy")
    crew.state(PNPM, DATES)
    # With main ahead, the rebase makes new commits, and Gitea cannot lose its lists.
    crew.push("main", {"04_Knowledge/extra.md": "More.\n"})
    review(crew.forge, reworded(DATES, UTC), method="rebase", who="shy")
    feed = gitea.api("GET", f"{crew.forge.root}/activities/feeds", who="curator")
    assert "shy" not in [entry["act_user"]["login"] for entry in feed]
    crew.curate()
    assert crew.given() == [PNPM, UTC]


@pytest.mark.forge
def test_lost_lists_hide_no_other_file(vault, gitea, monkeypatch):
    crew = Crew(vault, gitea.new_repository(), monkeypatch)
    crew.state(PNPM)
    add_a_file(crew)
    crew.forge.lose_lists(1)
    assert "also changed 04_Knowledge/extra.md" in crew.curate().stderr
    assert crew.given() == []


@pytest.mark.forge
def test_a_fast_forward_to_an_updated_branch_approves_only_its_own_lines(vault, gitea, monkeypatch):
    forge = gitea.new_repository()
    crew = Crew(vault, forge, monkeypatch)
    crew.approve(PNPM, MIGRATIONS, TESTS)
    crew.state(DATES)
    edit_on(forge, "main", SHEET, lambda text: f"- {MONEY}\n\n{text}", "outsider")
    gitea.api("POST", f"{forge.root}/pulls/2/update?style=merge", who="reviewer")
    forge.merge(2, method="fast-forward-only")
    crew.curate()
    assert crew.given() == sorted([PNPM, MIGRATIONS, TESTS, DATES])
    crew.assert_at_rest()


def test_a_pull_request_of_one_commit_needs_no_list(crew):
    crew.state(PNPM)
    review(crew.forge, method="rebase")
    crew.forge.commits[1] = []
    crew.curate()
    assert crew.given() == [PNPM]


def test_a_commit_that_is_never_listed_approves_and_declines_nothing(crew, set_clock):
    crew.state(PNPM)
    review(crew.forge, lambda text: f"{text}- {MONEY}\n", method="rebase")
    del crew.forge.commits[1][0]
    set_clock(parse(crew.forge.pulls()[0]["merged_at"]) + timedelta(hours=1))
    assert "approves nothing: the merge brought a commit" in crew.curate().stderr
    assert (crew.given(), crew.endings("declined")) == ([], [])
    assert "does not list" in crew.forge.comments(1)[0]


def test_a_pushed_commit_that_looks_like_a_listed_one_is_no_part_of_the_merge(crew, monkeypatch):
    crew.approve(PNPM)
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2026-07-02T09:00:00Z")
    edit_on(crew.forge, "main", SHEET, lambda text: f"{text}- {DATES}\n", new_branch="a")
    edit_on(crew.forge, "main", SHEET, lambda text: f"- {MONEY}\n\n{text}", "outsider")
    crew.forge.merge(crew.forge.open("a", "One more"), method="rebase")
    crew.curate()
    assert crew.given() == [PNPM, DATES]


def push_the_branch(crew):
    branch = open_pull(crew.forge)["head"]["ref"]
    head = git(crew.forge.bare, "rev-parse", branch)
    git(crew.forge.bare, "update-ref", "refs/heads/main", head)
    crew.forge.pulls()[0]["head"]["sha"] = head
    crew.forge.commits[1] = []
    crew.forge.mark_merged(1, "reviewer", head)


def add_a_file(crew):
    crew.push(open_pull(crew.forge)["head"]["ref"], {"04_Knowledge/extra.md": "More.\n"})
    review(crew.forge, reworded(PNPM, "Use bun"), method="rebase")


def list_the_merger_afterwards(crew):
    review(crew.forge, who="outsider")
    edit_on(crew.forge, "main", "vaultbrain.yaml", reworded("reviewer", "outsider"))


def remove_the_rule(crew):
    review(crew.forge)
    run(crew.vault, "remove", listed(crew.vault)[PNPM]["id"])


@pytest.mark.parametrize(
    ("act", "reason"),
    [
        (push_the_branch, "pushed straight"),
        (add_a_file, "also changed 04_Knowledge/extra.md"),
        (list_the_merger_afterwards, "was not on the `approvers` list"),
        (lambda crew: review(crew.forge, who="merge-bot"), "merged by a bot"),
        (remove_the_rule, "the rule is archived"),
    ],
)
@pytest.mark.slow
def test_a_batch_is_refused_as_a_single_approval_is(crew, act, reason):
    crew.state(PNPM)
    act(crew)
    crew.curate()
    [refusal] = crew.endings("refused")
    assert (reason in refusal, reason in crew.forge.comments(1)[0]) == (True, True)
    assert crew.given() == []


@pytest.mark.slow
def test_rules_expire_only_after_they_were_on_show(crew, set_clock):
    denied = "GitHub Actions is not permitted to create or approve pull requests."
    add(crew.vault)
    for days in (0, 15, 28):
        set_clock(START + timedelta(days=days))
        crew.forge.faults.append(("POST", 403, {}, denied))
        done = cli("heartbeat", "--push", vault=crew.vault)
        assert (done.returncode, "Allow GitHub Actions" in done.stderr) == (1, True)
    crew.curate()
    edit_on(crew.forge, open_pull(crew.forge)["head"]["ref"], SHEET, reworded(PNPM, "Use bun"))
    set_clock(START + timedelta(days=30))
    crew.curate()
    assert crew.endings("expired") == []
    assert "Use bun" in text_on(crew.forge, open_pull(crew.forge)["head"]["ref"], SHEET)
    set_clock(START + timedelta(days=45))
    crew.curate()
    assert [pull["state"] for pull in crew.forge.pulls()] == ["closed"]
    assert "Expired" in crew.forge.comments(1)[0]


@pytest.mark.slow
def test_a_pull_request_holds_25_rules_and_each_project_has_its_own(crew):
    for number in range(27):
        add(crew.vault, f"Give service{number} its own queue{number}")
    crew.state(PNPM, project="billing")
    titles = sorted(pull["title"].split(":")[:2] for pull in crew.forge.pulls())
    assert titles == [["billing", " add 1 rule"], ["shop", " add 25 rules"]]
    assert len(proposals(crew.vault)) == 26


@pytest.mark.slow
def test_forgetting_clears_an_open_pull_request_and_a_reviewers_wording(crew):
    secret, pnpm = crew.state("Deploy through zanzibar", PNPM)
    succeed("forget", secret, vault=crew.vault)
    crew.curate()
    pull = open_pull(crew.forge)
    history = git(crew.forge.bare, "log", "-p", f"main..{pull['head']['ref']}")
    assert "zanzibar" not in pull["title"] + pull["body"] + history
    review(crew.forge, reworded(PNPM, "Install from timbuktu"))
    crew.curate()
    assert crew.given() == ["Install from timbuktu"]
    edit_on(crew.forge, "main", SHEET, without("timbuktu"), new_branch="tidy")
    crew.forge.merge(crew.forge.open("tidy", "Tidy"))
    crew.curate()
    succeed("forget", pnpm, vault=crew.vault)
    crew.curate()
    assert git(crew.vault.path, "grep", "-l", "timbuktu", check=False).stdout == ""
    succeed("audit", "--online", vault=crew.vault)
