"""The fare recipe's RMSE with two workers, ours and the baseline's, over many seeds.

The recipe samples rows, and the two programs deal rows to workers differently. So one seed compares only their luck.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import mean, stdev

from benchmarks import workloads
from benchmarks.measuring import print_header, print_row
from benchmarks.workloads import Workload


def _once(work: Workload, seed: int, folder: Path) -> tuple[float, float]:
    _, result = workloads.train(work.spec | {"seed": seed, "executors": {"instances": 2}}, folder)
    described = work.description(workers=2)
    described["params"] = described["params"] | {"random_state": seed}
    settings = map(json.dumps, (described, {"spark.master": "local[2]"}))
    return result["metrics"]["rmse"], workloads.rival("stock", *settings, folder / "stock")[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    work, errors = workloads.small()[1], []
    for seed in range(parser.parse_args().seeds):
        with tempfile.TemporaryDirectory() as folder:
            errors.append(_once(work, seed, Path(folder)))
    print_header(work.title, "Mean RMSE", "Standard deviation", "Least", "Most")
    for name, values in zip(("xgbjob", "Baseline"), zip(*errors, strict=True), strict=True):
        print_row(name, *(f"{summary(values):.3f}" for summary in (mean, stdev, min, max)))


if __name__ == "__main__":
    main()
