"""Compare the metrics of two runs, measured on the same cases."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from toolqual.comparison.compared_run import ComparedRun
from toolqual.gate.inputs import CasePairing
from toolqual.metric_names import MetricName
from toolqual.scoring.aggregation import Scores, aggregate_scores
from toolqual.scoring.metrics import AMOUNT_METRICS, METRICS, AmountMetric, Rate, RateMetric, Trials, compute_quantile
from toolqual.scoring.verdict import Outcome

_TOTALS: list[MetricName] = [name for name, metric in AMOUNT_METRICS.items() if metric.statistic == "sum"]
_BOTH_PASSED_METRICS: list[MetricName] = ["success_latency_p50_ms", "latency_p95_ms", *_TOTALS]
_LATENCY_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True, slots=True)
class MetricChange:
    name: MetricName
    baseline: float | None
    candidate: float | None
    rates: tuple[Rate | None, Rate | None] = (None, None)
    is_comparable: bool = True  # both values are measured on the same cases

    @property
    def change(self) -> float | None:
        if self.baseline is None or self.candidate is None or not self.is_comparable:
            return None
        return self.candidate - self.baseline

    @property
    def metric(self) -> RateMetric | AmountMetric:
        return METRICS[self.name]


@dataclass(frozen=True, slots=True)
class MetricTable:
    """The metrics of the paired cases or, if no case pairs, of each whole run."""

    metrics: list[MetricChange]
    matrices: tuple[dict[str, dict[str, int]], dict[str, dict[str, int]]]  # baseline, candidate
    has_unequal_trials: bool  # some case has more trials in one run


@dataclass(frozen=True, slots=True)
class BothPassedMetrics:
    """The metrics of the cases that both runs passed. Failures are often fast and cheap, which favors the worse run."""

    case_count: int
    metrics: list[MetricChange]
    latencies: list[list[float]]  # each run's `_LATENCY_QUANTILES`


def build_metric_table(baseline: ComparedRun | None, candidate: ComparedRun, pairing: CasePairing) -> MetricTable:
    pairs = pairing.pairs.values()
    old = _compute_scores(baseline, [pair[0] for pair in pairs]) if baseline else aggregate_scores([])
    new = _compute_scores(candidate, [pair[1] for pair in pairs])
    changes, matrices = {}, (old.tool_matrix, new.tool_matrix)
    for name in METRICS:
        rates = old.rates.get(name) if baseline else None, new.rates.get(name)
        changes[name] = MetricChange(name, old.metrics[name], new.metrics[name], rates, is_comparable=bool(pairs))
    if has_unequal_trials := any(len(old_trials) != len(new_trials) for old_trials, new_trials in pairs):
        # Totals increase with the number of trials and pass^k decreases, so these use equally many from each run.
        old, new = map(aggregate_scores, _equalize_trials(pairs))
        for name in ("pass_hat_k", *_TOTALS):
            rates = old.rates.get(name), new.rates.get(name)
            changes[name] = MetricChange(name, old.metrics[name], new.metrics[name], rates)
    return MetricTable(list(changes.values()), matrices, has_unequal_trials)


def compare_passes(pairing: CasePairing) -> BothPassedMetrics:
    passed = Outcome.PASS
    old, new = _equalize_trials(
        ([t for t in old_trials if t.outcome is passed], [t for t in new_trials if t.outcome is passed])
        for old_trials, new_trials in pairing.pairs.values()
    )
    metrics = {name: AMOUNT_METRICS[name] for name in _BOTH_PASSED_METRICS}
    changes = [MetricChange(name, metric.compute(old), metric.compute(new)) for name, metric in metrics.items()]
    latencies = [sorted(trial.latency_ms for trial in trials) for trials in (old, new) if trials]
    quantiles = [[compute_quantile(values, quantile) for quantile in _LATENCY_QUANTILES] for values in latencies]
    return BothPassedMetrics(len({trial.case for trial in new}), changes, quantiles)


def _compute_scores(run: ComparedRun, paired_cases: list[Trials]) -> Scores:
    trials = list(chain.from_iterable(paired_cases or run.gate_run.trials_by_case.values()))
    # The summary of a killed run is older than its results.
    is_summary_valid = len(trials) == len(run.run.trials) == sum(run.summary.outcomes.values())
    return run.summary if is_summary_valid else aggregate_scores(trials)


def _equalize_trials(pairs: Iterable[tuple[Trials, Trials]]) -> tuple[Trials, Trials]:
    """Return the baseline's and the candidate's trials, with equally many of each case."""
    trial_pairs = [trial_pair for pair in pairs for trial_pair in zip(*pair, strict=False)]
    return [old for old, _ in trial_pairs], [new for _, new in trial_pairs]
