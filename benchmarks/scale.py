"""The fare recipe on synthetic CSV, and on ten times as much: whether time and memory keep to the data's growth."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks import workloads
from benchmarks.measuring import print_header, print_row

_STAGES = ("startup", "load", "train", "save")


def _files(rows: int, seeds: range) -> list[Path]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(partial(workloads.sample, "fare", rows, "csv"), seeds))


def main() -> None:
    arguments = workloads.options(__doc__, repeats=1, cpu_rows=500_000)
    if not (rows := arguments.rows):
        return
    train, evaluation = _files(rows, range(0, 20, 2)), _files(rows // 4, range(1, 20, 2))
    workloads.warm_up(arguments.device)
    print_header("Training + evaluation rows", "Whole command", *_STAGES, "Memory", "Features as float32")
    for files in (1, 10):
        data = {"train": train[:files], "evaluation": evaluation[:files]}
        runs = []
        for _ in range(arguments.repeats):
            with tempfile.TemporaryDirectory() as folder:
                runs.append(workloads.train({"recipe": "fare", "data": data, "device": arguments.device}, Path(folder)))
        taken, result = sorted(runs, key=lambda run: run[0].seconds)[len(runs) // 2]
        counts = result["rows"]["train"], result["rows"]["evaluation"]
        features = 4 * sum(counts) * len(result["signature"]["features"]) / 2**20
        print_row(
            " + ".join(f"{count:,}" for count in counts),
            *(f"{seconds:.1f} s" for seconds in (taken.seconds, *map(result["timings"].get, _STAGES))),
            *(f"{megabytes:,.0f} MB" for megabytes in (taken.megabytes, features)),
        )


if __name__ == "__main__":
    main()
