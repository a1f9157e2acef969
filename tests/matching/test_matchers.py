import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolqual.host.schema.validator import ArgumentSchema
from toolqual.matching.bipartite import find_maximum_matching
from toolqual.matching.matchers import find_mismatch

SHAPE = ArgumentSchema(
    {
        "properties": {
            "v": {},
            "unit": {"default": "C"},
            "place": {"anyOf": [{"$ref": "#/$defs/P"}, {"type": "null"}]},
        },
        "$defs": {"P": {"properties": {"city": {}, "floor": {"default": 0}, "zip": {}}}},
    }
).shape


@pytest.mark.parametrize(
    ("expected", "accepted", "rejected"),
    [
        (2, [2.0], ["2", [2], None]),
        (1, [1.0], [True, "1"]),
        (False, [False], [0, None, ""]),
        ([1, [True]], [[1.0, [True]]], [[1, [1]], [[True], 1], [1]]),
        ({"a": 1}, [{"a": 1.0}], [{"a": 1, "b": None}, {}]),
        ({"$any": True}, [0, "", [], None], []),
        ({"$one_of": [1, {"$contains": "b"}]}, [1, "aBc"], [True, "ac"]),
        ({"$contains": "TROMSØ"}, ["in Tromsø"], [["Tromsø"], "Tromso"]),
        ({"$contains": "São"}, ["Sa\u0303o Paulo"], []),
        ({"$regex": r"v\d"}, ["a v2"], ["V2", 2]),
        ({"$approx": [3.14, 0.01]}, [3.15, 3.13], [3.151, "3.14"]),
        ({"$approx": [1, 0]}, [1.0], [True]),
        ({"$unordered": [{"$one_of": [1, 2]}, 1]}, [[1, 2], [2, 1]], [[2, 2], [1], [1, 2, 2]]),
        ({"$loose": "New York, N.Y."}, ["new_york ny"], ["New York"]),
        ({"$loose": "-1.5"}, [" −1.5"], ["15", "1.5", "-15", -1.5]),
        ({"$loose": "x^2 - 3*x"}, ["X**2-3x"], ["x^2 + 3x"]),
        ({"$loose": "2027-01-05"}, ["2027/01/05", "2027.01.05"], ["2027-01-05\n"]),
        ({"$loose": "1.12.3"}, ["1.12.3"], ["11.2.3"]),
        ({"$loose": "a = 'b'"}, ['A="B"'], ["a=b"]),
        ({"$loose": ".5"}, [".5"], ["5"]),
        ({"$literal": {"$gt": 5}}, [{"$gt": 5.0}], [6]),
    ],
)
def test_find_mismatch_compares_values_as_json(expected, accepted, rejected):
    assert [
        value for value in [*accepted, *rejected] if not find_mismatch({"v": expected}, {"v": value}, SHAPE)
    ] == accepted


@pytest.mark.parametrize(
    ("expected", "arguments", "is_matched"),
    [
        ({}, {"unit": "C", "v": None}, True),
        ({}, {"unit": "F"}, False),
        ({"unit": "C"}, {}, True),
        ({"unit": "C"}, {"unit": None}, True),
        ({"unit": "F"}, {}, False),
        ({"v": {"$any": True}}, {}, False),
        ({"v": {"$optional": 1}}, {}, True),
        ({"v": {"$optional": 1}}, {"v": None}, True),
        ({"v": {"$optional": 1}}, {"v": 2}, False),
        ({"place": {"city": "A"}}, {"place": {"city": "A", "floor": 0, "zip": None}}, True),
        ({"place": {"city": "A"}}, {"place": {"city": "A", "floor": False}}, False),
        ({"place": {"city": "A", "floor": 0}}, {"place": {"city": "A"}}, True),
    ],
)
def test_find_mismatch_treats_null_and_default_as_omitted(expected, arguments, is_matched):
    assert (find_mismatch(expected, arguments, SHAPE) is None) == is_matched


@given(st.lists(st.lists(st.integers(0, 3), unique=True), max_size=5))
def test_find_maximum_matching_equals_brute_force_size(adjacency):
    matching = find_maximum_matching(adjacency)
    choices = itertools.product(*[[*neighbors, None] for neighbors in adjacency])
    assert len(set(matching.values())) == len(matching) == max(len(set(choice) - {None}) for choice in choices)
    assert all(right in adjacency[left] for left, right in matching.items())
