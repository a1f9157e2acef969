"""Synthetic runs for the gate."""

from benchmarks.gate_simulation import build_case_trials
from toolqual.gate.decision import decide_verdict
from toolqual.gate.inputs import GateRun
from toolqual.manifest.spec import GateSettings
from toolqual.results.explanation import explain_decision


def decide_runs(baseline, candidate, **options):
    return explain_decision(decide_verdict(baseline, candidate, **options))


def build_cases(name, count, outcomes="P", **options):
    return [trial for number in range(count) for trial in build_case_trials(f"{name}{number}", outcomes, **options)]


def build_run(*groups, is_partial=False, trials_per_case=1, **gate):
    trials = [trial for group in groups for trial in group]
    size = len({trial.case for trial in trials})
    return GateRun(
        trials=trials,
        gate=GateSettings(**gate),
        suite_size=size,
        trials_per_case=trials_per_case,
        is_partial=is_partial,
    )


def get_guard(decision, name):
    return next(guard for guard in decision.guards if guard.name == name)
