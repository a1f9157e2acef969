"""Property tests of argument matching and call matching."""

import json
import random
from collections import Counter
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.endpoint import build_call, reply_with_calls
from tests.support.suites import build_weather_case, get_user_message
from toolqual.host.schema.validator import ArgumentSchema
from toolqual.matching.matchers import is_match

SHAPE = ArgumentSchema({}).shape
SCALARS = st.sampled_from([None, True, False, 0, 1, 1.0, 2, 2.5, "", "1", "true", "a", "A"])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner), max_leaves=5
)


def canonicalize_json(value):
    """A reference for JSON equality that is independent of the matcher."""
    return json.dumps(json.loads(json.dumps(value), parse_int=float), sort_keys=True)


@given(VALUES, VALUES)
def test_plain_value_matches_only_equal_json(expected, value):
    assert is_match(expected, json.loads(canonicalize_json(expected)), SHAPE)
    assert is_match(expected, value, SHAPE) == (canonicalize_json(expected) == canonicalize_json(value))


@given(st.lists(VALUES, min_size=1, max_size=3), VALUES)
def test_one_of_and_optional_accept_union_of_options(options, value):
    is_accepted = canonicalize_json(value) in map(canonicalize_json, options)
    assert is_match({"$one_of": options}, value, SHAPE) == is_accepted
    assert is_match({"$optional": {"$one_of": options}}, value, SHAPE) == (is_accepted or value is None)


@given(st.lists(SCALARS, max_size=4), st.integers(0, 2), st.data())
def test_unordered_matches_each_item_once_and_wildcards_take_the_rest(required, wildcard_count, data):
    expected = data.draw(st.permutations(required + [{"$any": True}] * wildcard_count))
    actual = data.draw(
        st.permutations(required[data.draw(st.integers(0, 1)) :] + data.draw(st.lists(SCALARS, max_size=3)))
    )

    should_match = len(actual) == len(expected) and Counter(map(canonicalize_json, required)) <= Counter(
        map(canonicalize_json, actual)
    )
    assert is_match({"$unordered": expected}, actual, SHAPE) == should_match


@pytest.mark.integration
def test_trial_passes_exactly_when_some_call_order_matches(endpoint, run_suite):
    rng, cases, proposed, expected_passes = random.Random(1), [], {}, []
    for number in range(150):
        allowed_cities = [rng.sample("abcd", rng.randint(1, 3)) for _ in range(rng.randint(1, 3))]
        called_cities = proposed[str(number)] = rng.sample(
            "abcd", max(1, len(allowed_cities) + rng.choice([-1, 0, 0, 0, 1]))
        )
        expected = [{"name": "weather", "arguments": {"city": {"$one_of": cities}}} for cities in allowed_cities]
        cases.append(build_weather_case(str(number), expect={"calls": expected}, execute=False))
        orders = permutations(called_cities) if len(called_cities) == len(allowed_cities) else ()
        expected_passes.append(
            any(all(map(list.__contains__, allowed_cities, order, strict=False)) for order in orders)
        )
    endpoint.handler = lambda body: reply_with_calls(
        *(build_call("weather", {"city": city}) for city in proposed[get_user_message(body)])
    )

    assert [trial.outcome == "pass" for trial in run_suite(cases, concurrency=8).run.trials] == expected_passes
    assert 30 < sum(expected_passes) < 120
