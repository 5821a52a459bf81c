from pathlib import Path

import pytest

from tests.support.vaults import cli, cli_json, git, set_policy
from vaultbrain import Vault
from vaultbrain.exchange.sources import read_path

SHARED = Path(__file__).parents[3] / "shared" / "data" / "instincts"
BODY = "# Tests\n\n## Action\n\nPut tests in tests/\n\n---\n\n```sh\n# run\npytest\n```"
ECC = f"""\
---
id: place
trigger: "when writing tests"
confidence: 0.95
domain: code-style
source: review
scope: global
project_id: a1b2
---
{BODY}

---
id: place-again
trigger: "when writing tests"
confidence: low
---
## Action
Put tests in tests/

---
trigger: [committing, pushing]
stacks: rust, go
---
## 行动
先运行测试
"""
KEPT = (
    *("id", "rule", "trigger", "body", "confidence", "original_confidence", "original_id"),
    *("scope", "category", "source", "tags", "paths", "stacks", "extra", "created"),
)


def listed(vault, project="shop"):
    return sorted(
        cli_json("rules", "list", "--project", project, vault=vault), key=lambda r: r["id"]
    )


def run_import(vault, path, *more, project="shop"):
    return cli_json("import", path, "--project", project, *more, vault=vault)


def state(vault):
    spool = vault.path / "06_Activity_Feed/live.jsonl"
    return git(vault.path, "rev-parse", "HEAD"), spool.read_bytes() if spool.exists() else b""


@pytest.fixture
def source(tmp_path):
    (tmp_path / "theirs.yaml").write_bytes(ECC.encode())
    return tmp_path / "theirs.yaml"


def test_rules_show_at_once_capped_distinct_and_in_their_project_alone(vault, source):
    assert run_import(vault, source)["added"] == 3
    rules = {rule.get("original_id"): rule for rule in listed(vault)}
    assert {name: rule["confidence"] for name, rule in rules.items()} == {
        "place": 0.7,
        "place-again": 0.3,
        None: 0.5,
    }
    assert (rules["place"]["original_confidence"], rules["place"]["body"]) == (0.95, BODY)
    assert "先运行测试" in cli("context", "--project", "shop", "--stack", "go", vault=vault).stdout
    assert "tests/" not in cli("context", "--project", "blog", vault=vault).stdout


def test_a_second_import_changes_nothing(vault, source):
    run_import(vault, source)
    for _ in ("before a heartbeat", "after one"):
        before = state(vault)
        source.write_bytes(("\ufeff" + ECC.replace("\n", "\r\n")).encode())
        assert run_import(vault, source)["unchanged"] == 3
        assert state(vault) == before
        vault.heartbeat()
    assert cli("audit", vault=vault).returncode == 0


def test_an_id_means_one_rule_only_within_its_file(vault, tmp_path):
    for folder, advice in (
        ("ours", "Use tabs"),
        ("theirs", "Sign commits"),
        ("ours", "Use spaces"),
    ):
        file = tmp_path / folder / "instincts.yaml"
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"instincts:\n- id: first\n  action: {advice}\n")
        run_import(vault, file)
    assert {rule["rule"] for rule in listed(vault)} == {"Use spaces", "Sign commits"}


def test_a_dry_run_reports_and_writes_nothing(vault, source):
    before = state(vault)
    done = cli("import", source, "--project", "shop", "--dry-run", vault=vault)
    assert "Would add 3 rules for shop" in done.stdout
    assert (state(vault), listed(vault)) == (before, [])


def test_a_bad_file_is_listed_and_blocks_no_other(vault, source, tmp_path):
    folder = tmp_path / "mixed"
    folder.mkdir()
    source.rename(folder / "good.md")
    (folder / "bad.yaml").write_text("instincts:\n- rule: a: b\n")
    done = cli("import", folder, "--project", "shop", vault=vault)
    assert done.returncode == 1
    assert "bad.yaml, line 2: invalid YAML" in done.stderr
    assert len(listed(vault)) == 3


def test_an_empty_folder_and_a_missing_path_are_refused(vault, tmp_path):
    (tmp_path / "empty").mkdir()
    for name, said in (("empty", "holds no instincts"), ("absent", "does not exist")):
        done = cli("import", tmp_path / name, "--project", "shop", vault=vault)
        assert (done.returncode, said in done.stderr) == (1, True)


def test_a_project_that_the_policy_leaves_out_is_refused(vault, source):
    set_policy(vault, ignored_projects=["shop"])
    done = cli("import", source, "--project", "shop", vault=vault)
    assert (done.returncode, "ignored_projects" in done.stderr) == (1, True)


@pytest.mark.slow
def test_a_body_over_the_limit_for_an_event_is_kept_whole(vault, source):
    body = "## Action\nUse pnpm\n\n## Evidence\n" + "- Seen in one more commit\n" * 20_000 + "End"
    source.write_text(f"---\nid: long\ntrigger: always\n---\n{body}\n")
    run_import(vault, source)
    vault.heartbeat()
    assert [rule["body"] for rule in listed(vault)] == [body]


def test_a_secret_is_not_stored_and_the_import_stays_repeatable(vault, source):
    token = "ghp_" + "a1B2" * 9
    source.write_text(f"- rule: Log in with {token}\n  note: {token}\n")
    done = cli("import", source, "--project", "shop", vault=vault)
    assert token not in done.stdout + state(vault)[1].decode()
    assert run_import(vault, source)["unchanged"] == 1


def assert_round_trip(vault, tmp_path, form):
    out = tmp_path / f"{form}-export.yaml"
    cli_json("export", "--format", form, "--out", out, "--project", "shop", vault=vault)
    before = state(vault)
    assert run_import(vault, out)["unchanged"] == len(listed(vault))
    assert state(vault) == before
    with Vault.init(tmp_path / form) as other:
        run_import(other, out)
        there, here = ([{k: r.get(k) for k in KEPT} for r in listed(v)] for v in (other, vault))
    for rule in here:
        if rule["original_confidence"] is None:
            rule["original_confidence"] = rule["confidence"]
    assert there == here


@pytest.mark.parametrize("form", ["instincts", "ecc"])
def test_export_then_import_loses_nothing(vault, source, tmp_path, form):
    run_import(vault, source)
    cli_json("rules", "add", "Use pnpm: not npm #ever", "--project", "shop", vault=vault)
    assert_round_trip(vault, tmp_path, form)


@pytest.mark.skipif(not SHARED.is_dir(), reason="the public sample files are not here")
class TestPublicFiles:
    @pytest.mark.parametrize(
        ("name", "count"),
        [
            ("pursr.yaml", 16),
            ("everything-claude-code.yaml", 13),
            ("code-factory.yaml", 5),
            ("sdui-template.yaml", 6),
            ("vibe-pipe.json", 9),
        ],
    )
    @pytest.mark.slow
    def test_every_instinct_arrives_whole(self, vault, tmp_path, name, count):
        assert run_import(vault, SHARED / name)["added"] == count
        vault.heartbeat()
        assert run_import(vault, SHARED / name)["unchanged"] == count
        bodies = {r["id"]: r.get("body") for _, r in read_path(SHARED / name).rules}
        assert {r["original_id"]: r.get("body") for r in listed(vault)} == bodies
        for form in ("instincts", "ecc"):
            assert_round_trip(vault, tmp_path, form)

    @pytest.mark.parametrize(
        ("name", "said"),
        [("not-instincts.yaml", "holds no instincts"), ("invalid-yaml.yaml", "line 30: invalid")],
    )
    def test_the_others_are_refused(self, vault, name, said):
        done = cli("import", SHARED / name, "--project", "shop", vault=vault)
        assert (done.returncode, said in done.stderr, listed(vault)) == (1, True, [])


def test_a_rule_that_comes_in_archived_is_named(vault, tmp_path):
    file = tmp_path / "weak.json"
    file.write_text('[{"rule": "Use tabs", "confidence": 0.1}, {"rule": "Sign commits"}]')
    report = cli_json("import", file, "--project", "shop", vault=vault)
    [warning] = report["warnings"]
    assert warning.startswith(f"{report['records'][0]['id']} is under 0.3")
