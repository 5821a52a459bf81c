import re
from datetime import timedelta
from urllib.parse import unquote

from markdown_it import MarkdownIt

from tests.support import report_vaults
from tests.support.vaults import START, cli, git, teach
from vaultbrain.curation.heartbeat import OVERVIEW


def overview(vault):
    return (vault.path / OVERVIEW).read_text("utf-8")


def test_it_holds_the_run_s_own_figures_and_links_that_resolve(vault):
    report_vaults.add_rule(vault, "Use pnpm, not npm")
    report_vaults.add_rule(vault, "Call me captain", "--personal")
    teach(vault, 30)
    teach(vault, 10, first=30, short_circuited=True, project="blog")
    vault.heartbeat()
    text = overview(vault)
    assert "**Hit rate:** 25.0%: 10 of 40 dispatches skipped deliberation" in text
    assert "| `backend-to-rust-fixer` | 40 | 0.86 |" in text
    assert "| `Use pnpm, not npm` | `shop` | 0.70 |" in text
    assert "captain" not in text
    assert text.index("## Rules in force") < text.index("## Dispatches")
    links = re.findall(r"\]\((.*?)\)", text)
    assert len(links) == 2  # The rule, and the proposal that two projects' evidence earned.
    assert all((vault.path / OVERVIEW).parent.joinpath(unquote(link)).is_file() for link in links)


def test_it_never_causes_a_commit(vault):
    teach(vault)
    vault.heartbeat()
    head = git(vault.path, "rev-parse", "HEAD")
    vault.heartbeat(now=START + timedelta(10))
    assert git(vault.path, "rev-parse", "HEAD") == head
    assert "As of 2026-07-01 12:00 UTC" in overview(vault)


def test_it_stays_short(vault):
    for number in range(25):
        teach(vault, 1, god=f"agent-{number}")
    vault.heartbeat()
    assert "And 15 more." in overview(vault)
    assert len(overview(vault).splitlines()) < 45


def test_users_words_stay_inside_code_spans(vault):
    report_vaults.fill_with_markup(vault)
    blocks = MarkdownIt("js-default", {"html": True}).parse(overview(vault))
    inline = [token for block in blocks for token in block.children or ()]
    holding = [token.type for token in blocks + inline if "onerror" in token.content]
    assert set(holding) == {"inline", "code_inline"}
    assert any(token.content.endswith("[b](c) @d") for token in inline)


def test_forgotten_words_leave_it_and_the_default_page(vault):
    report_vaults.add_rule(vault, "Deploy from the zanzibar host")
    vault.heartbeat()
    (name,) = re.findall(r"inst-\d+-\w+", overview(vault))
    cli("dashboard", vault=vault)
    assert cli("forget", name, vault=vault).returncode == 0
    assert "zanzibar" not in overview(vault)
    assert not any(b"zanzibar" in file.read_bytes() for file in vault.path.rglob("*.html"))
