"""Point estimates and confidence bounds for any metric.

Every case has the same weight, whatever its trial count, and every unit is one observation.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from toolqual.gate.confidence_bounds import BoundMethod, FloatArray, Observations
from toolqual.gate.inputs import GateRun
from toolqual.metric_names import MetricName
from toolqual.scoring.metrics import METRICS, RateMetric, Trials

type Units = Sequence[Sequence[Trials]]  # for each unit, the trials of each of its cases


def estimate_metric(name: MetricName, units: Units, run: GateRun) -> Observations | QuantileEstimator | None:
    """`units` are the units of `run`, or a sample of them. Returns None if the metric is null."""
    if isinstance(metric := METRICS[name], RateMetric):
        counts: Counter[tuple[float, float]] = Counter()
        unit_counts = Counter(tuple((*metric.count_trials(trials), len(trials)) for trials in unit) for unit in units)
        for cases, count in unit_counts.items():
            rates = [
                (numerator / denominator, 1.0 if name == "pass_hat_k" else denominator / trial_count)
                for numerator, denominator, trial_count in cases
                if denominator
            ]
            if unit_weight := sum(weight for _, weight in rates):
                counts[sum(rate * weight for rate, weight in rates) / unit_weight, unit_weight] += count
        return Observations.from_weighted_counts(counts, 0.0, 1.0) if counts else None

    # The extra trials of critical cases are excluded.
    included = [
        [t for trials in unit for t in trials[: run.trials_per_case] if metric.is_included(t)] for unit in units
    ]
    included_trials = [trial for trials in included for trial in trials]
    if (value := metric.compute(included_trials)) is None:
        return None
    trial_counts = np.array([len(trials) for trials in included])
    unit_indexes = np.repeat(np.arange(trial_counts.size), trial_counts)
    amounts = np.array([getattr(trial, metric.field_name) for trial in included_trials], dtype=float)
    if not isinstance(metric.statistic, str):
        return QuantileEstimator(value, metric.statistic, amounts, unit_indexes, trial_counts)
    totals = np.bincount(unit_indexes, amounts, trial_counts.size).astype(float)
    if metric.statistic == "mean":
        return _build_unit_means(totals, trial_counts)
    growth = run.suite_size / sum(map(len, units)) if run.sample else 1
    return _build_unit_means(totals * len(units) * growth, np.ones_like(trial_counts))


def _build_unit_means(totals: FloatArray, trial_counts: np.ndarray, maximum: float = math.inf) -> Observations:
    totals, trial_counts = totals[trial_counts > 0], trial_counts[trial_counts > 0]
    # Encoding (mean, weight) as a complex number lets one fast sort group the pairs.
    pairs, counts = np.unique(totals / trial_counts + 1j * trial_counts, return_counts=True)
    return Observations(pairs.real, pairs.imag, counts.astype(float), 0.0, maximum)


@dataclass(frozen=True, slots=True)
class QuantileEstimator:
    """An amount is an upper bound if significantly more than `probability` of the trials are at or below it."""

    estimate: float
    probability: float
    amounts: FloatArray
    unit_indexes: np.ndarray
    trial_counts: np.ndarray
    growth: float = 1.0

    def scale_counts(self, factor: float) -> Self:
        return replace(self, growth=factor)

    def compute_lower_bound(self, alpha: float, method: BoundMethod) -> float:
        negated = replace(self, amounts=-self.amounts, probability=1 - self.probability)
        return max(0.0, -negated.compute_upper_bound(alpha, method))

    def compute_upper_bound(self, alpha: float, method: BoundMethod) -> float:
        def is_upper_bound(amount: float) -> bool:
            counts = np.bincount(self.unit_indexes, self.amounts <= amount, self.trial_counts.size).astype(float)
            fractions = _build_unit_means(counts, self.trial_counts, 1.0).scale_counts(self.growth)
            return fractions.is_significantly_above(self.probability, alpha, method)

        amounts = [*np.unique(self.amounts).tolist(), math.inf]
        return float(amounts[bisect_left(amounts, True, hi=len(amounts) - 1, key=is_upper_bound)])
