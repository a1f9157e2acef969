"""The choice of Ollama's thread count."""

import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from tests.support.engine import write_files
from toolqual.serving.engine.thread_count import (
    _measure_other_cpu_time,
    choose_initial_thread_count,
    choose_thread_count,
    count_usable_cores,
)


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/pod/main\n",
            "sys/fs/cgroup/pod/cpu.max": "150000 100000",
            "sys/fs/cgroup/pod/main/cpu.max": "max 100000",
        },
        {
            "proc/self/cgroup": "3:memory:/x\n2:cpu,cpuacct:/docker/x\n",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "50000",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
        },
    ],
)
def test_usable_cores_are_capped_by_cgroup_quota(files, tmp_path):
    assert count_usable_cores(write_files(tmp_path, files)) == 1


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity masks")
def test_usable_cores_are_capped_by_affinity_mask():
    original_mask = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(original_mask)})
    try:
        assert count_usable_cores() == 1
    finally:
        os.sched_setaffinity(0, original_mask)


@pytest.mark.parametrize(
    ("current_count", "max_count", "free_cpu_samples", "expected"),
    [
        pytest.param(2, 2, [1.9] * 5 + [0.0] * 10, 2, id="20 s of load"),
        pytest.param(2, 2, [1.9] * 4 + [1.2] * 11, 1, id="22 s of load"),
        pytest.param(2, 2, [1.7] * 15, 2, id="light background load"),
        pytest.param(2, 2, [0.0] * 15, 1, id="no free CPU"),
        pytest.param(1, 2, [1.0] * 5 + [1.9] * 10, 1, id="20 s without load"),
        pytest.param(1, 2, [1.0] * 4 + [1.9] * 11, 2, id="22 s without load"),
        pytest.param(8, 8, [4.9] * 15, 5, id="some CPUs busy"),
        pytest.param(2, 4, [60.0] * 15, 4, id="quota below the free CPUs"),
    ],
)
def test_thread_count_changes_only_with_sustained_load(current_count, max_count, free_cpu_samples, expected):
    assert choose_thread_count(current_count, max_count, free_cpu_samples) == expected


@pytest.mark.integration
def test_other_cpu_time_excludes_descendants_and_disallowed_cpus(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {1}, raising=False)
    cpus = [SimpleNamespace(user=seconds, nice=0, system=0) for seconds in (500, 100)]
    monkeypatch.setattr(psutil, "cpu_times", lambda percpu: cpus)
    child = "import time\nwhile time.process_time() < 0.2: pass\nprint(flush=True); input()"
    parent = [
        sys.executable,
        "-c",
        "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]])",
        child,
    ]
    with subprocess.Popen(parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        cpu_s = _measure_other_cpu_time(process.pid)
        process.communicate(b"\n")
    assert cpu_s == pytest.approx(99.8, abs=0.1)


def test_initial_thread_count_is_one_only_on_overloaded_machine(monkeypatch):
    monkeypatch.setattr(os, "getloadavg", lambda: (os.cpu_count(), 0, 0))
    assert choose_initial_thread_count() == count_usable_cores()
    monkeypatch.setattr(os, "getloadavg", lambda: (10 * os.cpu_count(), 0, 0))
    assert choose_initial_thread_count() == 1
