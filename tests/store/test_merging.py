import pytest

from vaultbrain.records.document import Document
from vaultbrain.store.merging import merged
from vaultbrain.store.repo import Repo


def record(*lines):
    return "\n".join(["---", "id: a", *lines, "---", ""]).encode()


@pytest.mark.parametrize("keep", ["mine", "theirs"])
def test_a_clash_of_comments_costs_no_field(vault, keep):
    rest = ["one: 1", "two: 2", "three: 3"]
    base = record("# old", *rest)
    sides = {"mine": record("# mine", *rest), "theirs": record("# theirs", *rest)}
    loser = "theirs" if keep == "mine" else "mine"
    sides[loser] = record(f"# {loser}", "owner: platform", *rest)
    with Repo(vault._location) as repo:
        result = Document.parse(merged(repo, base, sides["mine"], sides["theirs"], keep))
    assert result.fields["owner"] == "platform"
    assert f"# {keep}" in result.header
