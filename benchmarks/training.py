"""`xgbjob run` beside the baseline and the floor, in turn, on the same cores, data and parameters."""

import json
import os
import tempfile
from pathlib import Path
from statistics import median

import psutil

from benchmarks import workloads
from benchmarks.measuring import print_header, print_row
from benchmarks.workloads import Workload


def _once(work: Workload, folder: Path) -> list[tuple[float, float]]:
    """The seconds and RMSE of each of the three."""
    cores, description = os.cpu_count() or 1, json.dumps(work.description(workers=1))
    # On a CPU, one worker with all the cores. On a GPU, the cores read in parallel.
    conf = {"spark.master": f"local[{cores}]", "spark.driver.memory": f"{psutil.virtual_memory().total // 3 >> 20}m"}
    conf["spark.task.cpus"] = str(cores if work.device == "cpu" else 1)

    ours, result = workloads.train(work.spec, folder)
    stock = workloads.rival("stock", description, json.dumps(conf), folder / "stock")
    floor = workloads.rival("floor", description, folder / "floor")
    return [(ours.seconds, result["metrics"]["rmse"]), stock, floor]


def main() -> None:
    arguments = workloads.options(__doc__, repeats=3, cpu_rows=2_000_000)
    on_gpu = arguments.device == "cuda"
    chosen = [] if on_gpu else workloads.small()
    if rows := arguments.rows:
        chosen += [
            workloads.synthetic("fare", rows, form, arguments.device) for form in ["csv", "parquet"][: 1 + on_gpu]
        ]

    workloads.warm_up(arguments.device)
    print_header("Work", "xgbjob", "Baseline", "Floor", "Baseline / xgbjob", "xgbjob / floor", "RMSE of the three")
    for work in chosen:
        rounds = []
        for _ in range(arguments.repeats):
            with tempfile.TemporaryDirectory() as folder:
                rounds.append(_once(work, Path(folder)))
        ours, stock, floor = (median(seconds for seconds, _ in runs) for runs in zip(*rounds, strict=True))
        times = (f"{seconds:.1f} s" for seconds in (ours, stock, floor))
        errors = ", ".join(f"{rmse:.3f}" for _, rmse in rounds[0])
        print_row(work.title, *times, f"{stock / ours:.1f}", f"{ours / floor:.2f}", errors)


if __name__ == "__main__":
    main()
