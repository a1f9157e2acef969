"""One-sided confidence bounds on the mean of bounded values, one value per case. Every test in the gate uses them.

Neither method estimates a variance, so the interval does not collapse when few or no cases differ.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]

# The betting fractions of the mixture martingale. Small fractions detect small effects in large suites.
_BET_FRACTIONS = np.array([0.02, 0.07, 0.15, 0.25, 0.33, 0.4, 0.47, 0.54, 0.61, 0.7, 0.8, 0.93])
_BISECTION_STEPS = 24  # seven decimal digits, rounded conservatively


class BoundMethod(StrEnum):
    FIXED = "fixed"  # valid for a sample size chosen in advance
    SEQUENTIAL = "sequential"  # valid at any stopping time


@dataclass(frozen=True, slots=True)
class Observations:
    """`counts[i]` cases have `values[i]` and `weights[i]`. The support is `minimum` to `maximum`."""

    values: FloatArray
    weights: FloatArray
    counts: FloatArray
    minimum: float
    maximum: float

    @classmethod
    def from_counts(cls, counts: Mapping[float, float], minimum: float = -1.0, maximum: float = 1.0) -> Self:
        return cls.from_weighted_counts({(value, 1.0): count for value, count in counts.items()}, minimum, maximum)

    @classmethod
    def from_weighted_counts(cls, counts: Mapping[tuple[float, float], float], minimum: float, maximum: float) -> Self:
        rows = sorted((value, weight, count) for (value, weight), count in counts.items() if count and weight)
        values, weights, case_counts = np.array(rows, dtype=float).reshape(-1, 3).T
        return cls(values, weights, case_counts, minimum, maximum)

    @property
    def estimate(self) -> float | None:
        """The weighted mean, rounded so that floating-point error cannot miss a floor that is met exactly."""
        if not self.values.size:
            return None
        return float(f"{np.average(self.values, weights=self.weights * self.counts):.12g}")

    def scale_counts(self, factor: float) -> Self:
        """Extrapolate to `factor` times as many cases with the same distribution."""
        return replace(self, counts=self.counts * factor)

    def is_significantly_above(self, threshold: float, alpha: float, method: BoundMethod) -> bool:
        """If the true mean is at most `threshold`, this returns True with probability at most `alpha`."""
        if not self.values.size or math.isinf(self.minimum):
            return False
        gains = self.weights * (self.values - threshold)
        if threshold <= self.minimum:
            return bool(gains.max() > 0)
        gains /= self.weights.max() * (threshold - self.minimum)  # normalizes the worst possible gain to -1
        if method is BoundMethod.SEQUENTIAL:
            # Ville's inequality: under the null hypothesis, the martingale ever reaches 1/alpha with probability alpha.
            log_martingales = np.log1p(np.outer(_BET_FRACTIONS, gains)) @ self.counts
            return float(np.logaddexp.reduce(log_martingales)) - math.log(_BET_FRACTIONS.size) >= -math.log(alpha)
        return _compute_gaffke_p_value(np.append(gains, -1.0), np.append(self.counts, 1.0)) <= alpha

    def is_significantly_below(self, threshold: float, alpha: float, method: BoundMethod) -> bool:
        return (-self).is_significantly_above(-threshold, alpha, method)

    def compute_lower_bound(self, alpha: float, method: BoundMethod) -> float:
        low, high = self.minimum, self.estimate
        if high is None or math.isinf(low):
            return low
        for _ in range(_BISECTION_STEPS):
            middle = (low + high) / 2
            low, high = (middle, high) if self.is_significantly_above(middle, alpha, method) else (low, middle)
        return low

    def compute_upper_bound(self, alpha: float, method: BoundMethod) -> float:
        return 0.0 - (-self).compute_lower_bound(alpha, method)  # subtraction avoids -0.0

    def __neg__(self) -> Self:
        return replace(self, values=-self.values, minimum=-self.maximum, maximum=-self.minimum)


def _compute_gaffke_p_value(gains: FloatArray, counts: FloatArray) -> float:
    """The probability that `gains` sum to at most 0 under independent exponential weights.

    With one worst case added, this is the Clopper-Pearson test on binary values and the exact sign test on flips. The
    tail uses Barndorff-Nielsen's saddlepoint approximation, which has a pole at the center, where 1 is returned.
    """
    if counts @ gains <= 0:
        return 1.0
    low, high, tilt = 0.0, 1.0, 0.5
    for _ in range(100):
        tilted = gains / (1 + tilt * gains)
        slope, curvature = float(counts @ tilted), float(counts @ tilted**2)
        if slope * slope < 1e-14 * curvature:
            break
        low, high = (tilt, high) if slope > 0 else (low, tilt)
        newton_step = tilt + slope / curvature
        tilt = newton_step if low < newton_step < high else (low + high) / 2
    distance = math.sqrt(max(0.0, 2 * float(counts @ np.log1p(tilt * gains))))
    if distance < 0.5:
        return 1.0
    return NormalDist().cdf(-distance - math.log(tilt * math.sqrt(curvature) / distance) / distance)
