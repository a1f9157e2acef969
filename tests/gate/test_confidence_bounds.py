import numpy as np
import pytest
from scipy import stats

from toolqual.gate.alpha_allocation import QUALIFY_ALPHA
from toolqual.gate.confidence_bounds import BoundMethod, Observations
from toolqual.gate.power import FLIP_RATE, POWER, compute_required_case_count, compute_resolvable_margin


def build_flips(broken, fixed, case_count):
    return Observations.from_counts({-1.0: broken, 0.0: case_count - broken - fixed, 1.0: fixed}, -1.0, 1.0)


@pytest.mark.parametrize(
    ("passes", "case_count"), [(0, 1), (1, 1), (1, 10), (5, 10), (20, 20), (3, 5000), (1900, 2400)]
)
def test_fixed_bounds_on_binary_values_match_clopper_pearson(passes, case_count):
    observations = Observations.from_counts({1.0: passes, 0.0: case_count - passes}, 0.0, 1.0)
    bounds = (
        observations.compute_lower_bound(0.025, BoundMethod.FIXED),
        observations.compute_upper_bound(0.025, BoundMethod.FIXED),
    )
    assert bounds == pytest.approx(tuple(stats.binomtest(passes, case_count).proportion_ci(0.95)), rel=0.06, abs=1e-9)


@pytest.mark.parametrize(("broken", "fixed"), [(5, 0), (6, 0), (10, 0), (9, 2), (62, 38), (1100, 1000)])
def test_fixed_test_on_flips_matches_exact_sign_test(broken, fixed):
    exact_p_value = stats.binomtest(broken, broken + fixed, alternative="greater").pvalue
    observations = build_flips(broken, fixed, 5000)
    assert observations.is_significantly_below(0.0, exact_p_value * 1.06, BoundMethod.FIXED)
    assert not observations.is_significantly_below(0.0, exact_p_value * 0.99, BoundMethod.FIXED)


def test_fixed_bound_on_fractions_matches_dirichlet_quantile():
    counts = {-0.6: 2, -0.2: 7, 0.0: 30, 0.4: 3}
    means = stats.dirichlet.rvs([*counts.values(), 1], 200_000, random_state=1) @ [*counts, -1.0]
    bound = Observations.from_counts(counts, -1.0, 1.0).compute_lower_bound(0.025, BoundMethod.FIXED)
    assert bound == pytest.approx(np.quantile(means, 0.025), abs=0.002)


@pytest.mark.parametrize("method", BoundMethod)
def test_interval_does_not_collapse_without_flips(method):
    assert build_flips(0, 0, 50).compute_lower_bound(0.025, method) < -0.07
    assert build_flips(0, 0, 50).compute_upper_bound(0.025, method) > 0.07


@pytest.mark.parametrize("flip_rate", [0.0, 0.04, 0.3])
def test_sequential_test_holds_alpha_when_checked_after_every_case(flip_rate):
    """An exact calculation, which propagates the probability of every path that has not crossed the bound."""
    margin, crossing_probability, open_paths = 0.2, 0.0, {(0, 0): 1.0}
    transitions = {(1, 0): margin + flip_rate / 2, (0, 1): flip_rate / 2, (0, 0): 1 - margin - flip_rate}
    for case_count in range(1, 46):
        next_paths = {}
        for (broken, fixed), probability in open_paths.items():
            for (newly_broken, newly_fixed), step_probability in transitions.items():
                next_paths[broken + newly_broken, fixed + newly_fixed] = (
                    next_paths.get((broken + newly_broken, fixed + newly_fixed), 0) + probability * step_probability
                )
        open_paths = {state: probability for state, probability in next_paths.items() if probability > 1e-7}
        for state in [
            state
            for state in open_paths
            if build_flips(*state, case_count).is_significantly_above(-margin, QUALIFY_ALPHA, BoundMethod.SEQUENTIAL)
        ]:
            crossing_probability += open_paths.pop(state)
    assert 0.002 < crossing_probability <= QUALIFY_ALPHA


@pytest.mark.parametrize("case_count", [100, 500, 2400])
def test_equal_candidate_qualifies_at_resolvable_margin_with_stated_power(case_count):
    draws = np.random.default_rng(case_count).multinomial(
        case_count, [FLIP_RATE / 2, FLIP_RATE / 2, 1 - FLIP_RATE], 1500
    )
    margin = compute_resolvable_margin(case_count)
    qualified = [
        build_flips(broken, fixed, case_count).is_significantly_above(-margin, QUALIFY_ALPHA, BoundMethod.FIXED)
        for broken, fixed, _ in draws
    ]
    assert POWER - 0.02 <= np.mean(qualified) <= POWER + 0.06


def test_required_case_count_is_minimal():
    case_count = compute_required_case_count(0.02)
    assert compute_resolvable_margin(case_count) <= 0.02 < compute_resolvable_margin(case_count - 1)
