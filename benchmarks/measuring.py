"""Runs a command, and notes its time and peak memory."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float
    """The peak of all its processes' resident memory together, the JVM's too."""
    output: str


def cores() -> int:
    """Those that this process may use, which in a container are fewer than the machine has."""
    count = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        count = min(count, max(1, quota // period))
    return count


def measure(command: Sequence[object], timeout: float = math.inf) -> Measurement:
    """A command that fails, or is ended for taking too long, raises SubprocessError with the end of its output."""
    if timeout <= 0:
        raise subprocess.SubprocessError("no time was left to start it")
    environment = os.environ | {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+", errors="replace") as errors:
        started, peak, status = time.perf_counter(), 0, None
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=errors, env=environment, cwd=ROOT)
        while status is None and time.perf_counter() - started < timeout:
            try:
                status = process.wait(0.25)
            except psutil.TimeoutExpired:
                peak = max(peak, _resident(process))
        seconds = time.perf_counter() - started
        if status is None:
            _kill(process)
        output.seek(0)
        errors.seek(0)
        if status != 0:
            how = f"was ended after {seconds:.0f} s" if status is None else f"exited with status {status}"
            ends = "".join(stream.read()[-3000:] for stream in (output, errors))
            raise subprocess.SubprocessError(f"{how}\n{' '.join(map(str, command))}\n{ends}")
        return Measurement(seconds, peak / 2**20, output.read())


def xgbjob(*arguments: object, timeout: float = math.inf) -> Measurement:
    """As a module, so that a checkout on PYTHONPATH serves as well as an installed one."""
    return measure([sys.executable, "-m", "xgbjob", *arguments], timeout)


def _kill(process: psutil.Process) -> None:
    for each in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()


def _resident(process: psutil.Process) -> int:
    try:
        return sum(int(each.memory_info().rss) for each in [process, *process.children(recursive=True)])
    except psutil.Error:
        return 0


def print_row(*cells: object) -> None:
    """A row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))
