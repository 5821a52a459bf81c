import pytest

from tests.support.rules import PNPM, add, confidences, curate, told
from vaultbrain.learning.detection.detect import detect
from vaultbrain.learning.detection.signal import Signal
from vaultbrain.rules.intake import record, suggest
from vaultbrain.rules.shell_habits import watch_command
from vaultbrain.store.reader import Reader


@pytest.fixture
def watch(tmp_path):
    def watched(command, ok=True, session="one"):
        signal = watch_command(str(tmp_path / "watch"), "shop", session, command, ok)
        return signal and (signal.text, signal.source)

    return watched


def take(vault, text, source, session=None):
    with Reader(vault.path) as reader:
        return record(reader, Signal(text, source), project="shop", session=session)


@pytest.mark.parametrize(
    ("failed", "worked", "rule"),
    [
        ("npm install", "pnpm install", PNPM),
        ("cd web && npm run build 2>&1", "yarn build", "Use yarn, not npm"),
        ("pip install httpx", "uv add httpx", "Use uv, not pip"),
        ("pytest -q", "uv run pytest -q", "Run pytest through uv run"),
        ("npm test", "npm test", None),
        ("npm test", "pnpm install", None),
        ("npm test", "pnpm test | tail", None),
        ("cat a", "cat b", None),
    ],
)
def test_a_near_twin_that_works_is_a_repair(watch, failed, worked, rule):
    assert watch(failed, ok=False) is None
    assert watch(worked) == (rule and (rule, "repair"))


def test_no_repair_across_sessions_and_no_arguments_on_disk(watch, tmp_path):
    watch("npm install private-name", ok=False)
    assert watch("pnpm install private-name", session="two") is None
    assert "private-name" not in next((tmp_path / "watch").iterdir()).read_text()


def test_a_habit_takes_three_sessions_without_a_rival(watch):
    seen = [watch("pnpm test", session=name) for name in "aabcd"]
    assert seen == [None, None, None, ("Use pnpm", "habit"), None]
    tools = ["podman", "podman", "docker", "podman"]
    assert not any(watch(f"{tool} ps", session=str(at)) for at, tool in enumerate(tools))


def test_obeying_does_not_reinforce_and_observation_does_not_overrule(vault):
    add(vault)
    assert take(vault, "Use pnpm", "habit") is None
    assert take(vault, "Use npm, not pnpm", "repair") is None
    assert confidences(vault) == {PNPM: 0.7}


def test_a_repair_seen_in_three_sessions_reaches_one_half(vault):
    changes = [take(vault, PNPM, "repair", session) for session in "aabc"]
    assert [change and change.rule["confidence"] for change in changes] == [0.3, None, 0.4, 0.5]
    assert changes[0].line.endswith(f"vaultbrain rules undo {changes[0].rule['id']}")
    assert detect(changes[0].line) == []


def test_a_suggestion_is_held_and_moves_no_number(vault):
    add(vault)
    with Reader(vault.path) as reader:
        assert suggest(reader, "Always use pnpm", project="shop") is None
        assert suggest(reader, "Use yarn", project="shop").kind == "held"
    curate(vault)
    assert (confidences(vault), told(vault)) == ({PNPM: 0.7, "Use yarn": 0.3}, [PNPM])


def test_saying_a_personal_rule_again_keeps_it_personal(vault):
    add(vault, PNPM, "--personal")
    assert take(vault, "Always use pnpm", "correction").rule["personal"]
    with Reader(vault.path) as reader:
        assert reader.pending() == []
