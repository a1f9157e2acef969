import pytest

from toolqual.manifest.spec import ExpectedAnswer
from toolqual.scoring.answer_matching import contains_value, find_answer_mismatch


@pytest.mark.parametrize(
    ("value", "matching", "non_matching"),
    [
        (
            20,
            [
                "20.0°C",
                "**20**.",
                "18-20",
                "18–20",
                "18°C-20°C",
                "- 20 C",
                "(20)",
                "气温是20度",
                "20, then 5",
                "[20,21]",
                "+20",
            ],
            [
                "120",
                "-20",
                "−20",
                "–20",
                "20.5",
                "0.20",
                "20,5",
                "20,000",
                "3.20.1",
                "minus 20",
                "-$20",
                "H20",
                ".20",
                "2e20",
            ],
        ),
        (-38, ["−38 °C", "minus 38", "is -38.0", "**-38**", "Yakutsk:-38", "－38度"], ["38", "10-38"]),
        (1250, ["1,250", "$1,250.00", "1\u202f250", "USD1250", "$1{,}250$"], ["1,2500", "11,250", "1.250"]),
        (250, ["1, 250"], ["1,250"]),
        (20.5, ["20.50", "20,5 °C"], ["20.55", "205"]),
        (1e-9, ["1e-9", "0.000000001"], ["1e-8"]),
        (6, ["2*3=6", "2 * 3 is 6"], ["2*3", "2**3"]),
        (23, ["23rd"], ["2*3", "2**3"]),
        ("3.10", ["Python 3.10.", "v3.10", "python3.10", "`3.10`"], ["3.1", "3.100", "13.10", "3.10.2"]),
        ("3.1", ["cp-3.1"], ["3.11", "3.10", "-3.1"]),
        ("1250", ["1,250"], ["1250.5"]),
        ("20 degrees", ["**20** Degrees", "120 degrees or 20\u00a0degrees"], ["120 degrees", "-20 degrees"]),
        ("Python 3.1", ["python  3.1,"], ["Python 3.11"]),
        ("can't", ["I CAN’T"], ["cant"]),
        ("minus", ["minus 5"], []),
        ("a.b", ["A.B"], ["axb"]),
        (1249.5, ["1.249,50 €", "1 249,50 €", "CHF 1'249.50", "1,249.5"], ["1.249", "1 249.50", "11.249,50"]),
        (1249000, ["1.249.000", "12,49,000", "1,249,000"], ["1.249.0"]),
        (100, ["[100,200]", "１００"], ["100,200"]),
        (
            2,
            ["2. That is all.", "2 failed:\n1. a\n2. b", "1. a\n2. b has 2"],
            ["Three:\n1. a\n2. b\n3. c", "1) a\n2) b", "**1.** a\n\n  **2.** b", "### 1. a\n### 2. b", "(2) b\n(3) c"],
        ),
        (1, ["1. That is all."], ["Failed:\n1. a"]),
        ("2", ["It is 2."], ["1. a\n2. b"]),
        ("2. beta", ["1. alpha\n2. beta"], ["1. beta\n2. alpha"]),
        ("available", ["Available.", "unavailable, then available", "GPU是available的"], ["unavailable"]),
        ("cancel", ["cancelled", "auto-cancel"], ["uncancelled"]),
        ("no", ["No, it is not"], ["not", "nothing", "casino"]),
        ("is not", ["it is\nnot"], ["is nothing", "this not"]),
        ("GPU", ["GPU0", "gpu_memory", "8GPU", "GPU는"], ["GPUs"]),
        ("доступ", ["Доступен"], ["недоступен"]),
        ("北京", ["我在北京市"], []),
        ("ฝน", ["วันนี้ฝนตก"], []),
        ("가능", ["가능합니다"], ["불가능합니다"]),
        ("is not running", ["is _not_ running", "is __not__ running", "is ***not*** `running`"], ["is_not_running"]),
        ("trainer:stable", ["`trainer:\u200bstable`", "trai\u00adner:stable"], []),
        ("val_loss", [r"val\_loss", "_val_loss_"], ["valloss"]),
        ("def __init__", ["```\ndef __init__(self)\n```", "`def __init__`", "def __init__(self)"], []),
        ("**", ["**a**"], ["a"]),
    ],
)
def test_contains_value_matches_whole_numbers_and_ignores_case(value, matching, non_matching):
    assert [answer for answer in [*matching, *non_matching] if contains_value(answer, value)] == matching


@pytest.mark.parametrize(
    ("expected", "mismatch"),
    [
        (ExpectedAnswer(contains=("rain", 7), any_of=("x", "oslo"), excludes=(70,), regex=("^RAIN",)), None),
        (ExpectedAnswer(contains=("rain", 8)), "lacks 8"),
        (ExpectedAnswer(any_of=("sun", "fog")), 'has none of ["sun", "fog"]'),
        (ExpectedAnswer(excludes=("OSLO",)), 'has "OSLO", which is excluded'),
        (ExpectedAnswer(regex=("^oslo",)), 'does not match the pattern "^oslo"'),
    ],
)
def test_answer_mismatch_describes_first_failed_check(expected, mismatch):
    assert find_answer_mismatch("\n\nRain in Oslo, 7 degrees.", expected) == mismatch


@pytest.mark.parametrize(
    ("pattern", "answer", "is_match"),
    [
        (r"status: failed\b", "**Status:**\u00a0 failed", True),
        (r"\bcan't\b", "I can’t.", True),
        ("can’t", "I can't.", True),
        (r"\A(?![\s\S]*is running)", "It is **running**.", False),
        (r"\b1250\b", "1,250", True),
        (r"\$1,250", "$1,250", True),
        (r"^\w{1,100}$", "word", True),
        ("1[–+]2", "1–2", True),
        ("1[+–9]2", "152", False),
        ("(?m)^b$", "a \r\n  b", True),
        ("straße", "Straße", True),
        ("(?-i:OK)", "ok", False),
        (r"SELECT \*, COUNT\(\*\)", "SELECT *, COUNT(*)", True),
        (r"```python\nf\(\*\*_a\)", "```python\nf(**_a)\n```", True),
    ],
)
def test_pattern_sees_normalized_answer(pattern, answer, is_match):
    assert (find_answer_mismatch(answer, ExpectedAnswer(regex=(pattern,))) is None) == is_match


def test_answer_of_invisible_characters_is_empty():
    assert find_answer_mismatch("\u200b\n", None) == "is empty"
