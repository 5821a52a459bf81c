from tests.support.rules import PNPM, add, confidences, curate, told
from vaultbrain.records.rule import SUGGESTION
from vaultbrain.rules.explicit import rule_in_prompt
from vaultbrain.rules.intake import record
from vaultbrain.store.reader import Reader


def take(vault, text, source, session=None):
    with Reader(vault.path) as reader:
        return record(reader, text, source, project="shop", session=session)


def test_obeying_does_not_reinforce_and_observation_does_not_overrule(vault):
    add(vault)
    assert take(vault, "Use pnpm", "habit") is None
    assert take(vault, "Use npm, not pnpm", "repair") is None
    assert confidences(vault) == {PNPM: 0.7}


def test_a_repair_seen_in_three_sessions_reaches_one_half(vault):
    changes = [take(vault, PNPM, "repair", session) for session in "aabc"]
    assert [change and change.rule["confidence"] for change in changes] == [0.3, None, 0.4, 0.5]
    assert changes[0].line.endswith(f"vaultbrain rules undo {changes[0].rule['id']}")
    assert rule_in_prompt(changes[0].line) is None


def test_a_suggestion_is_held_and_moves_no_number(vault):
    add(vault)
    with Reader(vault.path) as reader:
        assert record(reader, "Always use pnpm", SUGGESTION, project="shop") is None
        assert record(reader, "Use yarn", SUGGESTION, project="shop").kind == "held"
    curate(vault)
    assert (confidences(vault), told(vault)) == ({PNPM: 0.7, "Use yarn": 0.3}, [PNPM])


def test_saying_a_personal_rule_again_keeps_it_personal(vault):
    add(vault, PNPM, "--personal")
    assert take(vault, "Always use pnpm", "correction").rule["personal"]
    with Reader(vault.path) as reader:
        assert reader.pending() == []
