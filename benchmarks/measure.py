"""Timing, and peak memory, for the benchmarks."""

import platform
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import psutil

USBENCH = sys.executable, "-m", "usbench"


class Finished(NamedTuple):
    seconds: float
    gigabytes: float
    output: str


def describe_machine() -> None:
    busy = psutil.cpu_percent(1)
    print(f"{platform.platform()}, {psutil.cpu_count()} cores, {busy:.0f}% busy at the start")


def seconds(run: Callable[..., Any], *arguments: Any, repeats: int = 1) -> float:
    """The median of `repeats` runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


@contextmanager
def peak_memory(pid: int | None = None) -> Iterator[list[float]]:
    """A list whose one item is the process's peak resident gigabytes so far."""
    process, done, peak = psutil.Process(pid), threading.Event(), [0.0]

    def watch() -> None:
        with suppress(psutil.Error):
            while not done.wait(0.005):
                peak[0] = max(peak[0], process.memory_info().rss / 1e9)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()


def whole_process(*command: object) -> Finished:
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
    with peak_memory(process.pid) as peak:
        output = process.communicate()[0]
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Finished(time.perf_counter() - start, peak[0], output)
