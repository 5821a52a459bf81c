"""Each run is replayed by the versions that its manifest names."""

import json

from tests.support.rules import add, curate
from tests.support.vaults import cli
from vaultbrain.records import layout
from vaultbrain.records.rule import FOLD_VERSION
from vaultbrain.store import ledger


def test_a_run_records_the_version_of_the_rules_fold(vault):
    add(vault)
    curate(vault)
    manifest = json.loads((vault.path / layout.manifest_path(1)).read_bytes())
    assert manifest["algorithms"]["rules"] == FOLD_VERSION


def test_a_later_releases_run_is_neither_blamed_nor_built_on(vault, monkeypatch):
    add(vault)
    with monkeypatch.context() as later_release:
        later_release.setitem(ledger.REPLAYED, "rules", FOLD_VERSION + 1)
        vault.heartbeat()
    add(vault, "Indent with tabs")
    for command in ("audit", "heartbeat"):
        done = cli(command, vault=vault)
        assert done.returncode == 1
        assert "upgrade vaultbrain" in done.stderr
        assert "cannot be recomputed" not in done.stdout + done.stderr
