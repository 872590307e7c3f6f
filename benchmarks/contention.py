"""The fare recipe alone, and beside busy loops on half the cores. It should be at most about 2.5 times as slow."""

import os
import subprocess
import sys
from contextlib import ExitStack

from benchmarks import tables, workloads
from benchmarks.measuring import cores, print_header, print_row
from benchmarks.workloads import Run, Workload

_LOOPS = max(1, cores() // 2)


def _beside_busy_loops(work: Workload) -> Run:
    # A loop ends by itself if this process is killed.
    loop = [sys.executable, "-c", f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100_000))"]
    with ExitStack() as stack:
        for _ in range(_LOOPS):
            stack.callback(stack.enter_context(subprocess.Popen(loop)).kill)
        return workloads.ours(work)


def main() -> None:
    arguments = workloads.options(__doc__, rows=[500_000])
    workloads.warm_up()
    print_header("Work", "Alone", f"With {_LOOPS} of {cores()} cores busy", "Ratio")
    for rows in arguments.rows:
        work = tables.fares(rows)
        alone, crowded = workloads.in_turn(work, arguments.repeats, workloads.ours, _beside_busy_loops)
        times = f"{alone.seconds:.1f} s", f"{crowded.seconds:.1f} s"
        print_row(work.title, *times, f"{crowded.seconds / alone.seconds:.2f}")


if __name__ == "__main__":
    main()
