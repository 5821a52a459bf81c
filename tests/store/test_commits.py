"""Drafts become the commits that Git itself would make, and reach the checkout."""

import re

import pytest

from tests.support.vaults import START, git, write
from vaultbrain.store import commits, landing
from vaultbrain.store.commits import Draft, PlannedCommit, Tree
from vaultbrain.store.location import Location
from vaultbrain.store.repo import Change, GitFailure, Repo

ODD = 'notes/a "b" \\ é\n.md'


def land(vault, changes):
    with landing.editing(Location(vault.path), START) as draft:
        for path, data in changes.items():
            draft.write(path, data)
        draft.checkpoint("Change")


def arrive(vault, changes, mode="100644"):
    """Move the branch as `sync` does, and return the warnings."""
    with landing.exclusive(Location(vault.path)) as repo:
        stored = [
            Change(path, None, data and commits.store_blob(repo, data), mode)
            for path, data in changes.items()
        ]
        plan = PlannedCommit("Change", "", {}, {}, stored=stored)
        draft = Draft(Tree(repo, repo.location.head()), [plan])
        return landing.advance(repo, draft.base.commit, *commits.build(draft, START))


def test_any_name_is_kept_and_a_folder_may_replace_a_file(vault):
    git(vault.path, "config", "core.ignoreCase", "true")
    land(vault, {"a": b"file", "Notes/x": b""})
    with Repo(Location(vault.path)) as repo:
        draft = Draft(Tree(repo, repo.location.head()))
        for path, data in {"a/b": b"inside", "a": None, ODD: b"data 3\n\0"}.items():
            draft.write(path, data)
        draft.checkpoint("Change")
        made = Tree(repo, *commits.build(draft, START))
        assert [made.read(path) for path in ("a", "a/b", ODD)] == [None, b"inside", b"data 3\n\0"]
    assert git(vault.path, "for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_a_replayed_commit_keeps_its_author_and_its_modes(vault):
    git(vault.path, "config", "user.name", "Zoë <at work>")
    date = "2026-06-01T09:00:00-03:30"
    author = {"GIT_AUTHOR_NAME": "Ana", "GIT_AUTHOR_EMAIL": "a@x.test", "GIT_AUTHOR_DATE": date}
    with Repo(Location(vault.path)) as repo:
        script = Change("run", None, commits.store_blob(repo, b"#!/bin/sh\n"), "100755")
        plan = PlannedCommit("Add a script", "", {}, {}, author, [script])
        (made,) = commits.build(Draft(Tree(repo, repo.location.head()), [plan]), START)
    assert git(vault.path, "log", "-1", "--format=%an %aI %cn", made) == f"Ana {date} Zoë at work"
    assert git(vault.path, "ls-tree", made, "run").startswith("100755")


@pytest.mark.parametrize(
    ("edit", "warning", "left"),
    [
        ("1\n2\nmine\n", "", "new\n2\nmine\n"),
        ("mine\n2\n3\n", "stands in place of", "mine\n2\n3\n"),
        ("", "moved, deleted or emptied", ""),
    ],
)
def test_an_uncommitted_edit_is_kept_and_a_clash_is_named(vault, edit, warning, left):
    land(vault, {"a.txt": b"1\n2\n3\n"})
    (vault.path / "a.txt").write_text(edit)
    (vault.path / "a.txt").chmod(0o700)
    warnings = arrive(vault, {"a.txt": b"new\n2\n3\n"})
    assert [warning in each for each in warnings] == ([True] if warning else [])
    assert (vault.path / "a.txt").read_text() == left
    assert (vault.path / "a.txt").stat().st_mode & 0o777 == 0o700


def test_whatever_is_untracked_and_in_the_way_stays_and_is_named(vault, tmp_path):
    record, outside = "05_Auto_Learning/instincts/backend/empirical/a.md", tmp_path / "outside"
    mine = {"file": "mine", "empty": "", "folder/mine": "mine", "parent": "mine", "same": "theirs"}
    mine[record] = "---\naction: mine\n---\n"
    for path, text in mine.items():
        write(vault, path, text)
    outside.mkdir()
    (vault.path / "dangling").symlink_to("nowhere")
    (vault.path / "link").symlink_to(outside)
    blocked = ["dangling", "empty", "file", "folder", "link/a", "parent/a"]
    changes = dict.fromkeys([*blocked, "same"], b"theirs") | {record: b"---\naction: new\n---\n"}
    named = [re.search(r" of ([^ ;]+)", warning)[1] for warning in arrive(vault, changes)]
    assert sorted(named) == [record, *blocked]
    assert {path: (vault.path / path).read_text() for path in mine} == mine
    assert (vault.path / "dangling").is_symlink()
    assert list(outside.iterdir()) == []


def test_a_link_may_come_move_and_give_way_to_a_folder(vault, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    for target in ("vaultbrain.yaml", "nowhere", str(outside)):
        assert arrive(vault, {"link": target.encode()}, "120000") == []
        assert str((vault.path / "link").readlink()) == target
    assert arrive(vault, {"link": None, "link/a": b"new"}) == []
    assert (git(vault.path, "status", "--porcelain"), list(outside.iterdir())) == ("", [])


def test_a_name_that_git_refuses_here_stops_nothing_else(vault):
    with landing.exclusive(Location(vault.path)) as repo:
        blob = commits.store_blob(repo, b"new")
        listing = repo.text("ls-tree", "HEAD") + "\n"
        listing += f"100644 blob {blob}\tgit~1\n100644 blob {blob}\tz\n"
        tree = repo.text("mktree", stdin=listing.encode())
        made = git(vault.path, "commit-tree", "-p", "HEAD", "-m", "Change", tree)
        (warning,) = landing.advance(repo, repo.location.head(), made)
    assert "refuses the name git~1" in warning
    assert (vault.path / "z").read_text() == "new"


def test_a_stream_that_is_cut_short_makes_no_commit_and_no_ref(vault, monkeypatch):
    run = Repo.run

    def cut_short(repo, *args, stdin=b"", **options):
        return run(repo, *args, stdin=stdin.partition(b"M 100644")[0], **options)

    monkeypatch.setattr(Repo, "run", cut_short)
    with pytest.raises(GitFailure):
        land(vault, {"a": b""})
    assert git(vault.path, "for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_a_nul_in_a_message_hides_no_trailer(vault):
    with landing.editing(Location(vault.path), START) as draft:
        draft.write("a", b"")
        draft.checkpoint("Change", "one\0two", {commits.RUN_TRAILER: "7"})
    with Repo(Location(vault.path)) as repo:
        assert commits.read_log(repo, "HEAD")[-1].run == "7"
    git(vault.path, "fsck", "--strict")


def test_a_file_and_a_folder_take_each_others_place_in_the_checkout(vault):
    land(vault, {"a": b"file"})
    land(vault, {"a": None, "a/b/c": b"inside"})
    assert (vault.path / "a/b/c").read_text() == "inside"
    land(vault, {"a/b/c": None, "a": b"again"})
    assert (vault.path / "a").read_text() == "again"
    assert not git(vault.path, "status", "--porcelain")


@pytest.mark.parametrize("before", [None, b"old"])
def test_a_users_folder_where_a_file_comes_is_left_alone(vault, before):
    land(vault, {"a": before, "b": b""})
    (vault.path / "a").unlink(missing_ok=True)
    (vault.path / "a").mkdir()
    (vault.path / "a/mine").write_text("mine")
    land(vault, {"a": b"new", "b": b"new"})
    assert [(vault.path / name).read_text() for name in ("a/mine", "b")] == ["mine", "new"]


def test_a_users_file_where_a_folder_comes_is_left_alone(vault):
    (vault.path / "a").write_text("mine")
    land(vault, {"a/b": b"new", "a/c/d": b"new", "b": b"new"})
    assert [(vault.path / name).read_text() for name in "ab"] == ["mine", "new"]


def test_a_submodule_may_come_move_on_and_go(vault):
    for commit in ("1" * 40, "2" * 40, None):
        with landing.editing(Location(vault.path), START) as draft:
            link = Change("theme", None, commit, "160000")
            draft.planned.append(PlannedCommit("Change", "", {}, {}, stored=[link]))
        assert not git(vault.path, "status", "--porcelain")


def test_a_lower_limit_for_packing_is_heeded(vault):
    git(vault.path, "config", "gc.autoPackLimit", "1")
    for name in "ab":
        land(vault, {name: name.encode()})
        git(vault.path, "repack", "-q")
    with landing.exclusive(Location(vault.path)) as repo:
        landing.tidy(repo)
    assert len(list(vault.path.glob(".git/objects/pack/*.pack"))) == 1


@pytest.mark.parametrize(("name", "email"), [("", "a@x.test"), ("Ana", ""), ("O'Neil, Jr.", "a")])
def test_a_replayed_commit_may_lack_a_message_or_a_part_of_its_author(vault, name, email):
    date = "2026-06-01T09:00:00+05:45"
    author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
    with landing.editing(Location(vault.path), START) as draft:
        draft.planned.append(PlannedCommit("", "", {}, {}, author))
    with Repo(Location(vault.path)) as repo:
        assert commits.read_log(repo, "HEAD")[-1].author == author
