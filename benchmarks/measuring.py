"""Runs a command, and notes its time and peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float
    """The peak of all its processes' resident memory together, the JVM's too."""
    output: str


def measure(command: Sequence[object]) -> Measurement:
    environment = os.environ | {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=errors, env=environment)
        while True:
            try:
                status = process.wait(0.25)
                break
            except psutil.TimeoutExpired:
                peak = max(peak, _resident(process))
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if status:
            raise subprocess.SubprocessError(f"{command} failed:\n{errors.read()[-3000:]}")
        return Measurement(seconds, peak / 2**20, output.read())


def xgbjob(*arguments: object) -> Measurement:
    """As a module, so that a checkout on PYTHONPATH serves as well as an installed one."""
    return measure([sys.executable, "-m", "xgbjob", *arguments])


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
