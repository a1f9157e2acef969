"""The change in pass rate of a case or a unit.

Errors are imputed twice. To qualify, strictly: the candidate's as failures and the baseline's as passes. To reject,
leniently: the reverse. Dropping errors would bias a test, because a pass takes more requests than a refusal and so has
more errors.
"""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from toolqual.gate.inputs import CasePairing
from toolqual.gate.units import group_by_unit
from toolqual.scoring.metrics import Trials
from toolqual.scoring.verdict import Outcome

_PASS, _FAIL = Outcome.PASS, Outcome.FAIL  # enum attribute access is slow, and this runs for every trial


class Change(NamedTuple):
    strict: float
    lenient: float | None  # None if the candidate lacks or changed the case
    judged: float | None  # among judged trials; None if either run has none


def count_outcomes(trials: Trials) -> tuple[int, int]:
    """Return the numbers of passes and failures. The remaining trials are errors."""
    passes = failures = 0
    for trial in trials:
        passes += trial.outcome is _PASS
        failures += trial.outcome is _FAIL
    return passes, failures


def compute_change(baseline_trials: Trials, candidate_trials: Trials) -> Change:
    old_passes, old_failures = count_outcomes(baseline_trials)
    new_passes, new_failures = count_outcomes(candidate_trials)
    old_total, new_total = len(baseline_trials), len(candidate_trials)
    old_judged, new_judged = old_passes + old_failures, new_passes + new_failures
    return Change(
        new_passes / new_total - (old_total - old_failures) / old_total,
        (new_total - new_failures) / new_total - old_passes / old_total,
        new_passes / new_judged - old_passes / old_judged if old_judged and new_judged else None,
    )


def compute_case_changes(pairing: CasePairing) -> dict[str, Change]:
    """Strictly, a case that the candidate lacks or changed has lost all its passes."""
    changes = {case_id: compute_change(*pair) for case_id, pair in pairing.pairs.items()}
    for case_id, trials in pairing.unpaired.items():
        if case_id not in pairing.not_reached_ids and (failures := count_outcomes(trials)[1]) < len(trials):
            changes[case_id] = Change(failures / len(trials) - 1, None, None)
    return changes


def compute_unit_changes(case_changes: Iterable[tuple[str, Change]], units: Mapping[str, str]) -> list[Change]:
    return list(map(average_changes, group_by_unit(case_changes, units).values()))


def average_changes(changes: Sequence[Change]) -> Change:
    """`changes` must not be empty."""
    if len(changes) == 1:
        return changes[0]
    strict, lenient, judged = zip(*changes, strict=True)
    # Rounding keeps changes that cancel out at zero, and a loss that equals a margin at that margin.
    return Change(round(fmean(strict), 12), _compute_known_mean(lenient), _compute_known_mean(judged))


def _compute_known_mean(values: Iterable[float | None]) -> float | None:
    known_values = [value for value in values if value is not None]
    return round(fmean(known_values), 12) if known_values else None
