"""Sample size calculations for the gate."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist, fmean

from toolqual.gate.alpha_allocation import QUALIFY_ALPHA
from toolqual.gate.confidence_bounds import BoundMethod, Observations

FLIP_RATE = 0.04  # assumed where none is measured
_MIN_MEASURED_FLIPS = 10
POWER = 0.9
_MAX_CASE_COUNT = 10**12


@dataclass(frozen=True, slots=True)
class SizeRequirement:
    """The number of independent cases at which an equal candidate qualifies with probability `POWER`."""

    cases: int
    flip_rate: float
    is_measured: bool


def compute_size_requirement(margin: float, unit_changes: Sequence[float]) -> SizeRequirement:
    """Use the flip rate of `unit_changes`, unless it is below `FLIP_RATE` and rests on too few flips.

    The rate is the mean squared change, which also fits the fractional changes of repeated trials and groups. It is
    rounded to the digits that are shown, so that `toolqual check --flip-rate` gives the same count.
    """
    rate = round(fmean(change**2 for change in unit_changes), 3) if unit_changes else 0.0
    is_measured = rate > FLIP_RATE or sum(map(bool, unit_changes)) >= _MIN_MEASURED_FLIPS
    rate = rate if is_measured else FLIP_RATE
    return SizeRequirement(compute_required_case_count(margin, rate), rate, is_measured)


def compute_resolvable_margin(case_count: int, flip_rate: float = FLIP_RATE) -> float:
    """The margin at which an equal candidate qualifies with probability `POWER`, if `flip_rate` of the cases flip."""
    flip_count = flip_rate * case_count
    # The `POWER` quantile of the net loss, with a continuity correction.
    net_loss = min(case_count, NormalDist().inv_cdf(POWER) * math.sqrt(flip_count) + 0.5)
    fixed_count = max(0.0, (flip_count - net_loss) / 2)
    counts = {-1.0: fixed_count + net_loss, 0.0: max(0.0, case_count - 2 * fixed_count - net_loss), 1.0: fixed_count}
    return -Observations.from_counts(counts).compute_lower_bound(QUALIFY_ALPHA, BoundMethod.FIXED)


@cache
def compute_required_case_count(margin: float, flip_rate: float = FLIP_RATE) -> int:
    return _find_minimum(1, lambda count: compute_resolvable_margin(count, flip_rate) <= margin, 0.0) or _MAX_CASE_COUNT


def estimate_more_cases(case_count: int, is_settled: Callable[[float], bool]) -> int | None:
    """How many more cases make `is_settled(growth_factor)` true, rounded up to two digits. None if no count does."""
    total = _find_minimum(case_count + 1, lambda count: is_settled(count / case_count), 0.01) if case_count else None
    if total is None:
        return None
    step: int = 10 ** max(0, len(str(total - case_count)) - 2)
    return math.ceil((total - case_count) / step) * step


def _find_minimum(start: int, is_sufficient: Callable[[int], bool], tolerance: float) -> int | None:
    low, high = start, start
    while not is_sufficient(high):
        low, high = high + 1, high * 4
        if high > _MAX_CASE_COUNT:
            return None
    while high - low > tolerance * (high - start):
        middle = (low + high) // 2
        low, high = (low, middle) if is_sufficient(middle) else (middle + 1, high)
    return high
