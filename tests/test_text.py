import pytest

from toolqual.text import format_count, format_list, quote_value, truncate_text


def test_format_count_pluralizes_unless_count_is_one():
    assert [format_count(count, "case") for count in (0, 1, 1200)] == ["0 cases", "1 case", "1,200 cases"]


def test_format_list_counts_items_beyond_limit():
    assert format_list(["a", "b"], 2) == "a, b"
    assert format_list(["a", "b", "c"], 2, quote_value) == '"a", "b" and 1 more'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("one\n two", "one two"),
        ("one two three four", "one two …"),
        ("请求的参数不符合工具的定义", "请求的参数不符合[…]"),
        ("E: 请求的参数不符合工具的定义", "E: 请求的参数[…]"),
        ('{"a":1,"b":2,"c":3}', '{"a":1,"[…]'),
    ],
)
def test_truncate_text_keeps_start_of_any_text(text, expected):
    assert truncate_text(text, 10) == expected
