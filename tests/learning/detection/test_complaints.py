import pytest

from vaultbrain.learning.detection.complaints import command_in, rejects_result


@pytest.mark.parametrize(
    "prompt",
    [
        "No, that's wrong.",
        "That’s not what I asked for",
        "that didn't work",
        "Wrong. The bug is in the parser",
        "The tests are still failing",
        "still broken",
        "You broke the login page",
        "please revert that",
        "Nope. It still doesn't compile",
    ],
)
def test_a_complaint_about_the_result_is_heard(prompt):
    assert rejects_result(prompt, states_rule=False)


@pytest.mark.parametrize(
    "prompt",
    [
        "No",
        "No, thanks",
        "Is that wrong?",
        "that is wrong?",
        "Wrong totals appear on the invoice page; fix them",
        "The wrong user is shown in the header",
        "Now fix the export, which didn't work yesterday",
        "Great. Next, the docs",
        "",
    ],
)
def test_other_prompts_are_no_complaint(prompt):
    assert not rejects_result(prompt, states_rule=False)


def test_a_rule_corrects_the_result_only_after_a_no():
    assert rejects_result("No, use pnpm, not npm", states_rule=True)
    assert not rejects_result("From now on use pnpm", states_rule=True)


@pytest.mark.parametrize("opening", ["No problem,", "No worries,", "No rush.", "No errors now."])
def test_a_no_that_refuses_nothing_is_no_complaint(opening):
    assert not rejects_result(f"{opening} Use pnpm, not npm", states_rule=True)


@pytest.mark.parametrize("prompt", ["no use pnpm", "No - use pnpm", "no don't use npm"])
def test_a_refusal_needs_no_comma(prompt):
    assert rejects_result(prompt, states_rule=True)


def test_the_command_is_known_typed_or_expanded():
    assert command_in("/instincts wrong") == command_in("$instincts wrong") == "wrong"
    assert command_in("<vaultbrain-context>\n/instincts add Use tabs\n\nMore") == "add Use tabs"
    assert command_in("what does /instincts do") is None
