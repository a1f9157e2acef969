"""The rise in cost, latency and other amounts over the baseline."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from toolqual.gate.confidence_bounds import BoundMethod, Observations
from toolqual.gate.findings import AmountChange, CheckState, IncreaseCheck
from toolqual.gate.inputs import CasePairing
from toolqual.gate.units import group_by_unit
from toolqual.metric_names import AmountName
from toolqual.scoring.metrics import AMOUNT_METRICS
from toolqual.scoring.trial_result import TrialResult
from toolqual.scoring.verdict import Outcome

type _TrialPair = tuple[TrialResult, TrialResult]

# The smallest absolute rise that is reported as a doubling. A few milliseconds are scheduling noise on the client.
_MIN_REPORTED_RISES: dict[AmountName, float] = {"cost_usd": 0.0, "latency_p50_ms": 20.0}


def check_increases(
    max_increase: Mapping[AmountName, float], pairing: CasePairing, alpha: float, *, is_sample: bool
) -> Iterator[IncreaseCheck]:
    """A limit trips if the metric exceeds it, and a sign test shows that most units do. A sample settles none."""
    trial_pairs = _pair_judged_trials(pairing) if max_increase else []
    pairs_by_unit = group_by_unit(((pair[0].case, pair) for pair in trial_pairs), pairing.units)
    for name, limit in max_increase.items():
        change = _measure_change(name, trial_pairs)
        is_exceeded = is_tripped = change.compare_with(1 + limit) > 0 and not is_sample
        if is_exceeded:
            signs = Counter(_measure_change(name, pairs).compare_with(1 + limit) for pairs in pairs_by_unit.values())
            observations = Observations.from_counts({1.0: signs[1], -1.0: signs[-1]})
            is_tripped = observations.is_significantly_above(0.0, alpha / len(max_increase), BoundMethod.FIXED)
        is_unsettled = is_exceeded or is_sample or None in (change.baseline, change.candidate)
        state = CheckState.from_flags(is_tripped, is_unsettled)
        yield IncreaseCheck(name=f"max_increase:{name}", state=state, change=change, limit=limit, is_sample=is_sample)


def find_doubled_amounts(max_increase: Mapping[AmountName, float], pairing: CasePairing) -> list[AmountChange]:
    """Return the cost and the median latency, if they have at least doubled and `max_increase` does not limit them."""
    trial_pairs = _pair_judged_trials(pairing)
    changes = (_measure_change(name, trial_pairs) for name in _MIN_REPORTED_RISES if name not in max_increase)
    return [
        change
        for change in changes
        if change.baseline is not None and change.candidate is not None and change.compare_with(2.0) >= 0
        if change.candidate - change.baseline > _MIN_REPORTED_RISES[change.metric]
    ]


def _pair_judged_trials(pairing: CasePairing) -> list[_TrialPair]:
    """Totals grow with the number of trials, so each run contributes equally many."""
    error = Outcome.ERROR
    trial_pairs = (trial_pair for pair in pairing.pairs.values() for trial_pair in zip(*pair, strict=False))
    return [(old, new) for old, new in trial_pairs if old.outcome is not error and new.outcome is not error]


def _measure_change(name: AmountName, trial_pairs: Iterable[_TrialPair]) -> AmountChange:
    metric = AMOUNT_METRICS[name]
    included = [(old, new) for old, new in trial_pairs if metric.is_included(old) and metric.is_included(new)]
    return AmountChange(name, *(metric.compute([pair[side] for pair in included]) for side in (0, 1)))
