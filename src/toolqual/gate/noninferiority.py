"""The non-inferiority test of task success, on each unit's change in pass rate."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from toolqual.gate.alpha_allocation import QUALIFY_ALPHA
from toolqual.gate.changes import Change
from toolqual.gate.confidence_bounds import BoundMethod, Observations
from toolqual.gate.power import estimate_more_cases


class ChangeCounts:
    """The number of units with each change in pass rate, under both imputations."""

    def __init__(self, changes: Iterable[Change] = ()) -> None:
        self.strict: Counter[float] = Counter()
        self.lenient: Counter[float] = Counter()
        for change in changes:
            self.add_change(change)

    def add_change(self, change: Change) -> None:
        self.strict[change.strict] += 1
        if change.lenient is not None:
            self.lenient[change.lenient] += 1


@dataclass(frozen=True, slots=True)
class NoninferiorityTest:
    """`alpha` is the probability of finding an equal candidate worse. `growth` multiplies the number of units."""

    strict: Observations
    lenient: Observations
    margin: float
    alpha: float
    method: BoundMethod

    @classmethod
    def from_changes(cls, changes: ChangeCounts, margin: float, alpha: float, method: BoundMethod) -> Self:
        strict, lenient = map(Observations.from_counts, (changes.strict, changes.lenient))
        return cls(strict, lenient, margin, alpha, method)

    def compute_interval(self) -> tuple[float, float]:
        low = min(imputed.compute_lower_bound(QUALIFY_ALPHA, self.method) for imputed in (self.strict, self.lenient))
        return low, self.lenient.compute_upper_bound(self.alpha, self.method)

    def should_qualify(self, growth: float = 1.0) -> bool:
        return self._is_within_margin(self.strict, growth) and self._is_within_margin(self.lenient, growth)

    def should_reject(self, growth: float = 1.0) -> bool:
        """Both conditions use `lenient`. Otherwise errors could cause a rejection by hiding that a loss is small."""
        return self._is_worse(growth) and not self._is_within_margin(self.lenient, growth)

    def is_blocked_by_imputation(self) -> bool:
        """Whether the candidate would qualify but for its errors and missing cases."""
        return self._is_within_margin(self.lenient, 1.0) and not self.should_qualify()

    def should_stop(self) -> bool:
        """Being significantly worse is not enough: more cases may still show the loss to be within the margin."""
        return self.should_qualify() or self.lenient.is_significantly_below(-self.margin, self.alpha, self.method)

    def estimate_additional_case_count(self, required_count: int, *, can_qualify: bool) -> int | None:
        """Extrapolating the observed changes ignores the noise of new cases, so `required_count` is the minimum."""
        case_count = int(self.lenient.counts.sum())
        to_qualify = estimate_more_cases(case_count, self.should_qualify) if can_qualify else None
        to_qualify = to_qualify and max(to_qualify, required_count - case_count)
        # `should_reject` is not monotonic in `growth`, so evaluate it where the loss first becomes significant.
        to_detect = estimate_more_cases(case_count, self._is_worse)
        to_reject = to_detect if to_detect and self.should_reject(1 + to_detect / case_count) else None
        return min(filter(None, (to_qualify, to_reject)), default=None)

    def _is_worse(self, growth: float) -> bool:
        return self.lenient.scale_counts(growth).is_significantly_below(0.0, self.alpha, self.method)

    def _is_within_margin(self, imputed: Observations, growth: float) -> bool:
        return imputed.scale_counts(growth).is_significantly_above(-self.margin, QUALIFY_ALPHA, self.method)
