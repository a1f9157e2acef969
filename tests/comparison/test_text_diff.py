from hypothesis import given
from hypothesis import strategies as st

from toolqual.comparison.text_diff import diff_texts


@given(st.text("ab ,\n", max_size=40), st.text("ab ,\n", max_size=40))
def test_diff_contains_only_input_lines_and_is_empty_only_for_equal_texts(old_text, new_text):
    lines = diff_texts(old_text, new_text)
    assert bool(lines) == (old_text != new_text)
    assert {str(line)[1:] for line in lines if line.sign in "- "} <= set(old_text.split("\n"))
    assert {str(line)[1:] for line in lines if line.sign in "+ "} <= set(new_text.split("\n"))


def test_diff_marks_one_changed_word_in_long_line():
    old, new = diff_texts(f"{'word ' * 9000}always{' word' * 9000}", f"{'word ' * 9000}never{' word' * 9000}")
    assert [[text for is_changed, text in line.segments if is_changed] for line in (old, new)] == [
        ["always"],
        ["never"],
    ]
    assert len(str(new)) < 500
