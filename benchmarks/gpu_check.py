"""Runs every GPU test, then times the fare recipe on synthetic rows, and prints one table.

It exits with 1 if a test or a timed command fails. A target that is missed only shows in the table.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import SubprocessError
from typing import Any, Literal
from xml.etree import ElementTree

from benchmarks import workloads
from benchmarks.measuring import Measurement, cores, measure, print_header, print_row

_TESTS = "tests/job/test_gpu.py"
_PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-W", "ignore::pytest.PytestConfigWarning"]
_DEFAULT_ROWS = {"cuda": 20_000_000, "cpu": 20_000}
_SPEED_UPS = {"parquet": 4.5, "csv": 5.0}
_SCALE = 10
_TIMED = (*_SPEED_UPS, "scale")
_COMMAND_SECONDS = 200
_TESTS_AT_ONCE = 8


@dataclass(frozen=True)
class Row:
    case: str
    measured: str
    target: str
    outcome: Literal["pass", "missed", "skipped", "FAIL"]
    seconds: float | None = None

    @classmethod
    def against(cls, case: str, measured: str, target: str, met: bool, seconds: float | None = None) -> "Row":
        return cls(case, measured, target, "pass" if met else "missed", seconds)

    @property
    def cells(self) -> list[str]:
        seconds = "-" if self.seconds is None else f"{self.seconds:.1f}"
        return [
            cell.replace("|", "/") or "-" for cell in (self.case, self.measured, self.target, self.outcome, seconds)
        ]


@dataclass
class Check:
    device: str
    rows: int
    limit: float
    folder: Path
    started: float = field(default_factory=time.monotonic)
    runs: dict[str, tuple[Measurement, dict[str, Any]]] = field(default_factory=dict)

    def say(self, text: str) -> None:
        sys.stderr.write(f"[{time.monotonic() - self.started:3.0f} s] {text}\n")

    @property
    def timeout(self) -> float:
        """For the next command, so that one that hangs leaves time for the others and for the table."""
        return min(_COMMAND_SECONDS, self.started + self.limit - time.monotonic())

    def attempt(self, case: str, action: Callable[..., list[Row] | None], *arguments: object) -> list[Row]:
        """Whatever goes wrong becomes a row."""
        started = time.monotonic()
        try:
            rows = action(*arguments) or []
        except Exception as error:
            why = f"{type(error).__name__}: {error}"
            self.say(f"{case}: {why}")
            rows = [Row(case, why.partition("\n")[0][:80], "", "FAIL", time.monotonic() - started)]
        for row in rows:
            self.say(" | ".join(row.cells))
        return rows

    def test(self, name: str) -> list[Row]:
        with tempfile.TemporaryDirectory() as folder:
            report, started, crash = Path(folder, "report.xml"), time.monotonic(), None
            options = ["--tb=short", f"--basetemp={folder}/t", f"--junitxml={report}", "-o", "junit_family=xunit1"]
            try:
                measure([*_PYTEST, *options, f"{_TESTS}::test_{name}"], self.timeout)
            except SubprocessError as error:
                if not report.exists():
                    raise
                self.say(f"{name}: {(crash := error)}")
            found = ElementTree.parse(report)
        seconds = time.monotonic() - started
        notes = {each.attrib["name"]: each.attrib["value"] for each in found.iter("property")}
        if (skipped := found.find(".//skipped")) is not None:
            return [Row(name, skipped.get("message", ""), "", "skipped", seconds)]
        if (failure := found.find(".//failure")) is not None:
            notes["measured"] = failure.get("message", "").partition("\n")[0][:80]
        return [Row(name, notes.get("measured", ""), notes.get("target", ""), "FAIL" if crash else "pass", seconds)]

    def inputs(self, case: str) -> dict[str, list[tuple[str, int, str, int]]]:
        """The arguments of `workloads.sample` for each file."""
        form, files = ("parquet", _SCALE) if case == "scale" else (case, 1)
        return {
            "train": [("fare", self.rows, form, 2 * number) for number in range(files)],
            "evaluation": [("fare", self.rows // 4, form, 2 * number + 1) for number in range(files)],
        }

    def generate(self, cases: list[str]) -> None:
        files = {file for case in cases for side in self.inputs(case).values() for file in side}
        largest_first = sorted(files, key=lambda file: (-file[1], file))
        with ThreadPoolExecutor(cores()) as pool:
            list(pool.map(lambda file: workloads.sample(*file), largest_first))
        os.sync()  # Or the disk would still be busy during the timed runs.
        self.say(f"{len(files)} synthetic files are in {workloads.GENERATED}")

    def time_ours(self, case: str) -> None:
        self.say(f"{case}: timing xgbjob")
        data = {side: [workloads.sample(*file) for file in files] for side, files in self.inputs(case).items()}
        (folder := self.folder / case).mkdir()
        taken, result = workloads.train({"recipe": "fare", "data": data, "device": self.device}, folder, self.timeout)
        if result["device"] != self.device:
            raise ValueError(f"it trained on {result['device']}")
        self.runs[case] = taken, result
        self.say(f"{case}: {taken.seconds:.1f} s on {result['deviceName']} ({workloads.stages(result)})")

    def against_stock(self, form: str) -> list[Row]:
        self.say(f"{form}: timing stock xgboost.spark")
        work = workloads.synthetic("fare", self.rows, form, self.device)
        stock = workloads.stock(work, timeout=self.timeout)
        seconds, rmse = stock.seconds, stock.rmse
        taken, result = self.runs[form]
        speed_up, target, ours = seconds / taken.seconds, _SPEED_UPS[form], result["metrics"]["rmse"]
        times = f"{speed_up:.1f}x: {taken.seconds:.1f} s ({workloads.stages(result)}) against {seconds:.1f} s"
        case = f"{form}: {_size(result)} against stock xgboost.spark"
        return [
            Row.against(case, times, f"{target:g}x", speed_up >= target, taken.seconds + seconds),
            Row.against(f"{form}: RMSE", f"{ours:.4f} against {rmse:.4f}", "within 1%", abs(ours / rmse - 1) <= 0.01),
        ]

    def scale_time(self) -> list[Row]:
        taken, result = self.runs["scale"]
        ratio = taken.seconds / self.runs["parquet"][0].seconds
        measured = f"{ratio:.1f}x the time: {taken.seconds:.1f} s ({workloads.stages(result)})"
        return [Row.against(f"scale: {_size(result)}", measured, f"at most {_SCALE}x", ratio <= _SCALE, taken.seconds)]

    def scale_memory(self) -> list[Row]:
        taken, result = self.runs["scale"]
        rows = result["rows"]["train"] + result["rows"]["evaluation"]
        features = 4 * rows * len(result["signature"]["features"]) / 2**20
        peaks = {"worker": result["peakMemoryBytes"] / 2**20, "whole command": taken.megabytes}
        return [
            Row.against(
                f"scale: the {whose}'s host memory",
                f"{peak / features:.2f}x: {peak:,.0f} MB for {features:,.0f} MB of float32 features",
                "under 1.5x",
                peak < 1.5 * features,
            )
            for whose, peak in peaks.items()
        ]

    def run(self, tests: list[str], timed: list[str]) -> list[Row]:
        ours = [case for case in _TIMED if case in timed or (case == "parquet" and "scale" in timed)]
        at_once = min(cores(), _TESTS_AT_ONCE)
        with ThreadPoolExecutor(1) as background, ThreadPoolExecutor(at_once) as pool:
            generated = background.submit(self.attempt, "synthetic inputs", self.generate, ours)
            table = self.attempt("first run", workloads.warm_up, self.device)
            self.say(f"running {len(tests)} tests, {at_once} at a time")
            for rows in pool.map(lambda name: self.attempt(name, self.test, name), tests):
                table += rows
            table += generated.result()

        # From here on, one thing at a time; ours first, as they are what a lack of time must not cost.
        for case in ours:
            table += self.attempt(f"{case}: xgbjob", self.time_ours, case)
        scale = []
        if "scale" in self.runs:
            scale += self.attempt("scale: time", self.scale_time) + self.attempt("scale: memory", self.scale_memory)
        for form in _SPEED_UPS:
            if form in timed and form in self.runs:
                table += self.attempt(f"{form}: stock xgboost.spark", self.against_stock, form)
        return table + scale


def _size(result: dict[str, Any]) -> str:
    return f"{result['rows']['train']:,} + {result['rows']['evaluation']:,} synthetic rows"


def _tests() -> list[str]:
    listed = measure([*_PYTEST, "--collect-only", _TESTS]).output.splitlines()
    return [line.partition("::test_")[2] for line in listed if "::test_" in line]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=list(_DEFAULT_ROWS), default="cuda", help="cpu is a rehearsal")
    parser.add_argument("--rows", type=int, help="default: {cuda:,} on cuda, {cpu:,} on cpu".format(**_DEFAULT_ROWS))
    parser.add_argument(
        "--only", nargs="+", metavar="NAME", help=f"{', '.join(_TIMED)}, tests, or part of a test's name"
    )
    parser.add_argument("--limit", type=float, default=540, help="seconds after which what is left fails; default: 540")
    arguments = parser.parse_args()
    # The machine's pytest plugins play no part, so that a rehearsal elsewhere is the same run.
    os.environ.update(XGBJOB_TEST_DEVICE=arguments.device, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")

    names, tests = arguments.only or ["tests", *_TIMED], _tests()
    parts = ["" if name == "tests" else name.removeprefix("test_") for name in names if name not in _TIMED]
    if unknown := [part for part in parts if not any(part in test for test in tests)]:
        parser.error(f"no case matches {unknown[0]!r}; there are {', '.join([*_TIMED, *tests])}")
    chosen = [test for test in tests if any(part in test for part in parts)]

    with tempfile.TemporaryDirectory() as folder:
        check = Check(
            arguments.device, arguments.rows or _DEFAULT_ROWS[arguments.device], arguments.limit, Path(folder)
        )
        table = check.run(chosen, [name for name in names if name in _TIMED])
    check.say("done")
    print_header("Case", "Measured", "Target", "Outcome", "Seconds")
    for row in table:
        print_row(*row.cells)
    return int(any(row.outcome == "FAIL" for row in table))


if __name__ == "__main__":
    sys.exit(main())
