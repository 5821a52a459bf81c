"""A project file that the earlier release wrote still shows which side changed an entry."""

import pytest
import yaml

from tests.support.release import released_json
from tests.support.vaults import cli, cli_json


@pytest.mark.slow
def test_its_checksums_hold(tmp_path, checkout):
    vault, file = tmp_path / "vault", checkout / ".agents/instincts.yaml"
    shop, out = ("--project", "shop"), ("--format", "instincts", "--out", file)
    released_json("init", vault)
    texts = ("Use pnpm, not npm", "Sign commits", "Keep handlers thin")
    added = [released_json("rules", "add", t, *shop, "--path", "web", vault=vault) for t in texts]
    released_json("export", *shop, *out, vault=vault)
    assert cli("export", "--check", *out, vault=vault, cwd=checkout).returncode == 0

    file.write_text(file.read_text().replace("Sign commits", "Sign tags"))
    cli_json("rules", "edit", added[2]["id"], "Keep views thin", vault=vault)
    assert cli_json("import", file, vault=vault, cwd=checkout)["updated"] == 1
    cli_json("export", *out, vault=vault, cwd=checkout)
    written = {entry["rule"] for entry in yaml.safe_load(file.read_text())["instincts"]}
    assert written == {texts[0], "Sign tags", "Keep views thin"}
