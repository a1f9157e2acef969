"""Choose Ollama's thread count. Its threads spin-wait on each other, so one without a free core slows them all."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from toolqual.errors import ToolqualError

# A change reloads the model and drops the prefix cache, so it requires 11 of the last 15 samples: 22 s out of 30.
_SAMPLE_INTERVAL_S = 2.0
_WINDOW_SIZE, _REQUIRED_SAMPLE_COUNT = 15, 11


def count_usable_cores(root: Path = Path("/")) -> int:
    """Return the number of physical cores, capped by the affinity mask and the cgroup quotas."""
    cpu_count = len(_get_allowed_cpus())
    return max(1, min(psutil.cpu_count(logical=False) or cpu_count, cpu_count, *_read_cgroup_quotas(root)))


def choose_initial_thread_count() -> int:
    """Start with one thread on an overloaded machine, where the first request would outlast the sampling window."""
    return 1 if os.getloadavg()[0] > 2 * (os.cpu_count() or 1) else count_usable_cores()


def choose_thread_count(current_count: int, max_count: int, free_cpu_samples: Iterable[float]) -> int:
    ordered = sorted(free_cpu_samples)
    lower_bound, upper_bound = round(ordered[-_REQUIRED_SAMPLE_COUNT]), round(ordered[_REQUIRED_SAMPLE_COUNT - 1])
    return max(1, min(max(current_count, lower_bound), upper_bound, max_count))


@contextmanager
def adapt_thread_count(ollama_pid: int, initial_count: int, set_thread_count: Callable[[int], None]) -> Iterator[None]:
    """Call `set_thread_count` from a background thread when the load outside Ollama's process tree changes."""
    stop_event = threading.Event()

    def monitor_load() -> None:
        thread_count, max_count, previous = initial_count, count_usable_cores(), None
        samples = deque([float(initial_count)] * _WINDOW_SIZE, maxlen=_WINDOW_SIZE)
        while not stop_event.wait(_SAMPLE_INTERVAL_S):
            # A runner may exit during a sample, and a failed change is retried at the next one.
            with suppress(psutil.Error, ToolqualError):
                cpu_s, now_s = _measure_other_cpu_time(ollama_pid), time.monotonic()
                if previous:
                    samples.append(len(_get_allowed_cpus()) - (cpu_s - previous[0]) / (now_s - previous[1]))
                previous = cpu_s, now_s
                if (new_count := choose_thread_count(thread_count, max_count, samples)) != thread_count:
                    set_thread_count(new_count)
                    thread_count = new_count

    thread = threading.Thread(target=monitor_load, name="engine-load-monitor", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()


def _measure_other_cpu_time(ollama_pid: int) -> float:
    """Return the cumulative busy seconds of the allowed CPUs, less those of the descendants of `ollama_pid`."""
    allowed_cpus, cpus = _get_allowed_cpus(), enumerate(psutil.cpu_times(percpu=True))
    busy_s = sum(cpu.user + cpu.nice + cpu.system for index, cpu in cpus if index in allowed_cpus)
    # The first four fields are user and system time, of the process and of its reaped children.
    return busy_s - sum(sum(child.cpu_times()[:4]) for child in psutil.Process(ollama_pid).children(recursive=True))


def _get_allowed_cpus() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def _read_cgroup_quotas(root: Path) -> Iterator[int]:
    """Yield the CPU quota, in whole cores, of this process's cgroup and of each ancestor."""
    for line in _read_if_present(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        file_names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        for ancestor in (group_path := Path(group.lstrip("/")), *group_path.parents):
            directory = root / "sys/fs/cgroup" / controllers / ancestor
            match [value for name in file_names for value in _read_if_present(directory / name).split()]:
                case [quota, period] if quota.isdigit():
                    yield int(quota) // int(period)


def _read_if_present(path: Path) -> str:
    with suppress(OSError):
        return path.read_text()
    return ""
