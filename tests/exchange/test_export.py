import os
import sys

import pytest
import yaml

from tests.support.vaults import cli, cli_json, set_policy
from vaultbrain.records.marked_block import BEGIN, END

FILE = ".agents/instincts.yaml"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links and executable scripts")


@pytest.fixture
def run(vault, checkout):
    """Run a command in the project, which has one rule."""

    def run(*args):
        return cli(*args, vault=vault, cwd=checkout)

    assert run("rules", "add", "Use pnpm, not npm").returncode == 0
    return run


@pytest.fixture
def rules(vault):
    return lambda: cli_json("rules", "list", "--project", "shop", vault=vault)


def entries(checkout):
    return yaml.safe_load((checkout / FILE).read_bytes())["instincts"]


def test_the_project_file_holds_what_may_be_shared(run, checkout):
    run("rules", "add", "Answer me in Latin", "--personal")
    run("rules", "add", "Indent with tabs", "--project", "blog")
    assert run("export").returncode == 0
    assert [(e["rule"], e["confidence"]) for e in entries(checkout)] == [("Use pnpm, not npm", 0.7)]
    assert run("check-instincts").returncode == 0
    assert not (checkout / "AGENTS.md").exists()


def test_hand_edits_go_back_but_numbers_do_not(run, checkout, rules):
    run("export")
    text = (checkout / FILE).read_text().replace("not npm", "never npm").replace("0.7", "0.9")
    (checkout / FILE).write_text(text + "- rule: Squash before merging  # ours\n")
    assert "worded differently" in run("export").stderr
    assert run("export", "--check").returncode == 1

    assert "Added 1 rule, updated 1 rule" in run("import", FILE).stdout
    wanted = [("Use pnpm, never npm", 0.7), ("Squash before merging", 0.5)]
    assert [(rule["rule"], rule["confidence"]) for rule in rules()] == wanted
    assert run("export").stderr == ""
    assert [entry["id"] for entry in entries(checkout)] == [rule["id"] for rule in rules()]
    assert "# ours" in (checkout / FILE).read_text()
    assert "Nothing new" in run("import", FILE).stdout


def test_an_old_export_does_not_undo_an_edit_in_the_vault(run, checkout, rules):
    run("export")
    run("rules", "edit", rules()[0]["id"], "Use pnpm 9")
    done = run("import", FILE)
    assert (done.returncode, "since the export" in done.stderr) == (0, True)
    assert run("export").stderr == ""
    assert [each["rule"] for each in rules() + entries(checkout)] == ["Use pnpm 9"] * 2


def test_an_old_ecc_export_does_not_undo_an_edit_in_the_vault(run, rules):
    run("export", "--format", "ecc", "--out", "out.yaml")
    run("rules", "edit", rules()[0]["id"], "Use pnpm 9")
    assert "since the export" in run("import", "out.yaml").stderr
    assert [rule["rule"] for rule in rules()] == ["Use pnpm 9"]


@pytest.mark.parametrize("form", ["instincts", "ecc"])
def test_an_imported_rule_follows_its_file_until_it_is_edited_here(run, vault, checkout, form):
    def copied():
        cli_json("import", checkout / "out.yaml", "--project", "blog", vault=other)
        return [rule["rule"] for rule in cli_json("rules", "list", vault=other)]

    other = checkout.parent / "other"
    assert cli("init", other).returncode == 0
    name = cli_json("rules", "list", vault=vault)[0]["id"]
    for text in ("Use pnpm 8", "Use pnpm 9"):
        run("rules", "edit", name, text)
        run("export", "--format", form, "--out", "out.yaml")
        assert copied() == [text]
    own = checkout / "own.yaml"
    cli_json("rules", "edit", name, "Use pnpm 10", vault=other)
    cli_json("export", "--format", form, "--project", "blog", "--out", own, vault=other)
    cli_json("rules", "edit", name, "Use pnpm 11", vault=other)
    cli_json("import", own, "--project", "blog", vault=other)
    assert copied() == ["Use pnpm 11"]


def test_another_projects_rules_are_not_written_into_this_checkout(run, checkout):
    run("rules", "add", "Indent with tabs", "--project", "blog")
    done = run("export", "--project", "blog")
    assert (done.returncode, "checkout of shop" in done.stderr) == (1, True)
    assert not (checkout / FILE).exists()
    assert run("export", "--project", "blog", "--out", "blog.yaml").returncode == 0


def test_an_export_names_its_project_and_is_never_called_json(run, checkout):
    assert "1 rule for shop" in run("export").stdout
    assert run("export", "--out", "rules.json").returncode == 2
    assert not (checkout / "rules.json").exists()


def test_a_removed_rule_leaves_the_file_and_does_not_come_back(run, checkout, rules):
    run("export")
    run("rules", "remove", rules()[0]["id"])
    assert "skipped" in run("import", FILE).stderr
    run("export")
    assert (entries(checkout), rules()) == ([], [])


def test_an_edit_of_an_ecc_export_goes_back(run, checkout, rules):
    run("export", "--format", "ecc", "--out", "out.yaml")
    file = checkout / "out.yaml"
    file.write_text(file.read_text().replace("\n\nUse pnpm, not npm", "\n\nUse pnpm 9"))
    run("import", file)
    assert [rule["rule"] for rule in rules()] == ["Use pnpm 9"]


def test_someone_elses_ecc_file_is_not_overwritten(run, checkout):
    (checkout / "theirs.yaml").write_text("---\nid: theirs\n---\n")
    done = run("export", "--format", "ecc", "--out", "theirs.yaml")
    assert (done.returncode, "--force" in done.stderr) == (1, True)
    assert "theirs" in (checkout / "theirs.yaml").read_text()


@pytest.mark.parametrize("name", ["AGENTS.md", "CLAUDE.md", ".agents/MEMORY.md"])
def test_the_block_changes_no_byte_outside_its_markers(run, checkout, name):
    file = checkout / name
    before = f"\ufeff# Über  \r\n\n```\n{BEGIN}\n```\r\nno end of line".encode()
    file.write_bytes(before)
    assert run("export", "--format", "block", "--check").returncode == 1
    assert "+- Use pnpm" in run("export", "--dry-run").stdout
    assert file.read_bytes() == before

    run("export")
    assert file.read_bytes().startswith(before + f"\r\n\r\n{BEGIN}\r\n".encode())
    file.write_bytes(file.read_bytes() + b"mine\t\r\n\n")
    assert run("export", "--check").returncode == 0

    run("rules", "add", f"Never write {END} or @secrets.md")
    assert run("export", "--format", "block", "--check").returncode == 1
    run("export")
    written = file.read_bytes()
    assert written.startswith(before)
    assert written.endswith(f"{END}\r\nmine\t\r\n\n".encode())
    assert (written.count(END.encode()), b"@secrets.md`\r\n" in written) == (1, True)


def test_only_settled_rules_are_in_the_block(run, checkout, rules):
    run("rules", "contradict", rules()[0]["id"], "Use npm, not pnpm")
    run("export", "--format", "block")
    assert "npm" not in (checkout / "AGENTS.md").read_text()


@pytest.mark.parametrize("text", [f"{BEGIN}\nmine\n", f"{END}\n{BEGIN}\n", f"{BEGIN}\n{END}\n" * 2])
def test_broken_markers_stop_the_whole_export(run, checkout, text):
    (checkout / "CLAUDE.md").write_text(text)
    done = run("export")
    assert (done.returncode, "do not pair up" in done.stderr) == (1, True)
    assert (checkout / "CLAUDE.md").read_text() == text
    assert not (checkout / FILE).exists()


@posix_only
def test_links_and_permissions_stay(run, checkout, tmp_path):
    (checkout / "CLAUDE.md").write_text("Ours\n")
    (checkout / "CLAUDE.md").chmod(0o640)
    (checkout / "AGENTS.md").symlink_to("CLAUDE.md")
    run("export")
    assert (checkout / "AGENTS.md").is_symlink()
    assert (checkout / "CLAUDE.md").stat().st_mode & 0o777 == 0o640
    assert (checkout / "CLAUDE.md").read_text().count("Use pnpm") == 1

    (checkout / "CLAUDE.md").rename(tmp_path / "elsewhere.md")
    (checkout / "CLAUDE.md").symlink_to(tmp_path / "elsewhere.md")
    assert "outside the project" in run("export").stderr


@posix_only
@pytest.mark.parametrize("status", [0, 3])
def test_reflect_is_given_each_promoted_rule(run, checkout, rules, tmp_path, monkeypatch, status):
    program = tmp_path / "bin" / "reflect"
    program.parent.mkdir()
    program.write_text(
        f"#!{sys.executable}\nimport sys\n"
        f"print(*sys.argv[1:], sep='\\n', file=open(sys.argv[0] + '.log', 'a'))\nsys.exit({status})"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    assert "Nothing to write" in run("export", "--format", "reflect").stdout
    run("rules", "add", "Write commit subjects in the imperative", "--everywhere")
    [name] = [rule["id"] for rule in rules() if rule["promoted"]]

    assert run("export", "--format", "reflect").returncode == bool(status)
    note = checkout.resolve() / f"docs/solutions/instincts/{name}.md"
    sidecar = note.with_suffix(".entities.yaml")
    given = program.with_suffix(".log").read_text().splitlines()
    assert given == ["add", str(note), "--entities", str(sidecar)]
    assert "## Solution" in note.read_text()
    assert yaml.safe_load(sidecar.read_text())["document_id"] == name


def test_a_promoted_rule_read_back_from_another_project_is_not_new(run, checkout):
    run("rules", "add", "Sign every commit", "--everywhere", "--project", "blog")
    run("export")
    assert len(entries(checkout)) == 2
    assert "Nothing new" in run("import", FILE).stdout


def test_a_revoked_rule_leaves_the_file(run, vault, checkout):
    run("rules", "add", "Sign every commit", "--everywhere", "--project", "blog")
    vault.heartbeat()
    run("export")
    [name] = [entry["id"] for entry in entries(checkout) if entry["promoted"]]
    assert run("review", "revoke", name).returncode == 0
    run("export")
    assert [entry["rule"] for entry in entries(checkout)] == ["Use pnpm, not npm"]


def test_a_team_exports_nothing_unapproved(run, vault, checkout):
    set_policy(vault, mode="team", projects=["shop"])
    (checkout / "AGENTS.md").write_text("")
    assert run("export").returncode == 0
    assert entries(checkout) == []
    assert "pnpm" not in (checkout / "AGENTS.md").read_text()
