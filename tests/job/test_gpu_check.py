import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.spark


def test_the_gpu_check_passes_its_rehearsal_on_a_cpu():
    line = [sys.executable, "-m", "benchmarks.gpu_check", "--device", "cpu", "--rows", "2000"]
    done = subprocess.run(line, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr

    table = [row.strip("| ").split(" | ") for row in done.stdout.splitlines() if row.startswith("|")]
    outcomes = {case: outcome for case, _, _, outcome, _ in table[2:]}
    assert outcomes["fare_recipe"] == outcomes["spilling_with_tuning_and_early_stopping"] == "pass"
    assert all(case.startswith("two_workers") for case, outcome in outcomes.items() if outcome == "skipped")
    # At this size a target may be missed, but each has to be measured.
    timed = [outcome for case, outcome in outcomes.items() if case.startswith(("csv", "parquet", "scale"))]
    assert len(timed) == 7
    assert set(timed) <= {"pass", "missed"}
