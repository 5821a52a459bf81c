import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vaultbrain.records.instinct import DECISIVE, format_phrase, parse_phrase, winner
from vaultbrain.records.words import spellings, words


@pytest.mark.parametrize(
    ("phrase", "task", "matches"),
    [
        ("Cargo build fails", "the build failed under cargo", True),
        ("Cargo build fails", "cargo build is slow", False),
        ("error 404", "page gives HTTP 404", True),
        ("build (unless docker, podman)", "build the site", True),
        ("build (unless docker, podman)", "build with Podman", False),
        ("rm -rf", "undo rm -rf", True),
        ("rm -rf", "undo rm", False),
        ("does NOT compile", "it does not compile", True),
        ("deploy (staging)", "deploy to staging", True),
        ("deploy (staging)", "deploy", False),
        ("", "anything", False),
        ("the 42", "the 42", False),
        ("(unless docker)", "anything", False),
    ],
)
def test_matching(phrase, task, matches):
    assert parse_phrase(phrase).matches(words(task)) is matches


def test_overlapping_pairs_are_printed_as_the_text_they_came_from():
    assert format_phrase(["cargo", "构建", "建失", "失败", "ab", "bc"]) == "cargo 构建失败 ab bc"


@settings(derandomize=True, max_examples=300)
@given(st.text(alphabet="abeEgGinsSxy0148 -_.+#éЖ构建失ビ", max_size=30))
def test_a_printed_phrase_parses_back_to_its_terms(task):
    spelled = spellings(task)
    assert parse_phrase(format_phrase(list(spelled.values()))).required == set(spelled)


@pytest.mark.parametrize(
    ("strengths", "expected"),
    [
        ({}, None),
        ({"a": []}, None),
        ({"a": [DECISIVE]}, "a"),
        ({"a": [DECISIVE - 1]}, None),
        ({"a": [DECISIVE - 2, 1]}, None),
        ({"a": [DECISIVE - 2, 2]}, "a"),
        ({"a": [10], "b": [10]}, None),
        ({"a": [10], "b": [9]}, None),
        ({"a": [10], "b": [8]}, "a"),
        ({"a": [10], "b": [8], "c": [8]}, None),
        ({"a": [10**9], "b": [3]}, "a"),
    ],
)
def test_winner(strengths, expected):
    assert winner(strengths) == expected


@settings(derandomize=True)
@given(st.dictionaries(st.sampled_from("abcd"), st.lists(st.integers(1, 20), max_size=4)))
def test_a_winner_is_strictly_ahead_whatever_the_order(strengths):
    best = winner(strengths)
    assert best == winner(dict(reversed(strengths.items())))
    if best:
        rivals = [sum(found) for target, found in strengths.items() if target != best]
        assert sum(strengths[best]) > max(rivals, default=0)
        assert winner(strengths | {best: [*strengths[best], 1]}) == best
