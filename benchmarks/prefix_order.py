"""Measure the speedup from grouping cases by prompt prefix, against manifest order, on the real local model.

    .venv/bin/python benchmarks/prefix_order.py [MANIFEST]

The cases alternate between three toolsets: those of three bundled suites, or the three in MANIFEST that are nearest to
its median size. Keep the machine idle.
"""

import statistics
import sys
import tempfile
import time
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from unittest.mock import patch

from toolqual import RunSettings
from toolqual.manifest.suite import Case, Suite
from toolqual.resources import MANIFESTS, STARTER
from toolqual.runner.runner import evaluate_suite
from toolqual.serving.engine import LocalEngine
from toolqual.tools.troubleshooting.registration import load_suite_with_builtins

BUNDLED_MANIFESTS = MANIFESTS / "quickstart.yaml", MANIFESTS / "weather.yaml", STARTER / "suite.yaml"
CASES_PER_TOOLSET = 6


def get_toolset_bytes(case: Case) -> int:
    return len(case.tools.json or b"")


def select_median_groups(suite: Suite) -> list[list[Case]]:
    groups: dict[str, list[Case]] = {}
    for case in suite.cases:
        if len(case.messages) == 1:
            groups.setdefault(case.tools.revision, []).append(case)
    median = statistics.median(map(get_toolset_bytes, suite.cases))
    large_enough = (group for group in groups.values() if len(group) >= CASES_PER_TOOLSET)
    return sorted(large_enough, key=lambda group: abs(get_toolset_bytes(group[0]) - median))[: len(BUNDLED_MANIFESTS)]


def main(manifest: str | None = None) -> None:
    suite = load_suite_with_builtins(Path(manifest or BUNDLED_MANIFESTS[0]))
    groups = (
        select_median_groups(suite)
        if manifest
        else [load_suite_with_builtins(file).cases for file in BUNDLED_MANIFESTS]
    )
    print(f"Bytes of tools: {[get_toolset_bytes(group[0]) for group in groups]}")
    interleaved = chain.from_iterable(zip(*(group[:CASES_PER_TOOLSET] for group in groups), strict=True))
    cases = [
        replace(case, critical=False, request=case.request | {"temperature": 0, "max_tokens": 200})
        for case in interleaved
    ]
    mixed = replace(suite, cases=cases, identities={case.id: case.identity() for case in cases})
    engine, durations_s = LocalEngine(say=print), {}
    model = engine.prepare().model
    file_order = patch("toolqual.runner.scheduler.TrialScheduler._sort_by_prefix", lambda _, case_ids: list(case_ids))
    for name, order in (("by prefix", nullcontext()), ("file order", file_order)):
        with engine.serve() as url, order, tempfile.TemporaryDirectory() as output_directory:
            started_at = time.perf_counter()
            summary = evaluate_suite(mixed, RunSettings(base_url=url, model=model), Path(output_directory)).run.summary
            durations_s[name] = time.perf_counter() - started_at
        print(
            f"{name}: {durations_s[name]:.0f} s, {summary.outcomes}, p50 {summary.metrics['latency_p50_ms']} ms",
            flush=True,
        )
    print(f"ratio: {durations_s['file order'] / durations_s['by prefix']:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
