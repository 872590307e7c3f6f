"""The fare recipe on millions of rows, beside plain XGBoost: the time of each whole command, and the peak memory."""

from dataclasses import replace

from benchmarks import tables, workloads
from benchmarks.measuring import print_header, print_row
from benchmarks.workloads import Workload

# Plain XGBoost reaches its peak in the first rounds.
_ROUNDS_FOR_THE_PEAK = 20


def _peak_in_batches(work: Workload) -> float:
    run = workloads.plain(replace(work, params={"n_estimators": _ROUNDS_FOR_THE_PEAK}), "--batches")
    return float(run.result["peakMemoryBytes"] / 2**20)


def main() -> None:
    arguments = workloads.options(__doc__, rows=[2_000_000, 4_000_000, 10_000_000])
    workloads.warm_up()
    print_header("Work", "xgbjob", "Plain XGBoost", "Speed-up", "Mean RMSE of the two", "Worker's peak", "Stages")
    for rows in sorted(arguments.rows):
        work = tables.fares(rows)
        ours, plain = workloads.in_turn(work, arguments.repeats, workloads.ours, workloads.plain)
        times = f"{ours.seconds:.1f} s", f"{plain.seconds:.1f} s", f"{plain.seconds / ours.seconds:.2f}"
        errors = f"{ours.rmse:.4f}, {plain.rmse:.4f}"
        print_row(work.title, *times, errors, f"{ours.peak_megabytes:,.0f} MB", workloads.stages(ours.middle.result))

    peak = _peak_in_batches(work)
    print_header("Work", "Worker's peak", "Plain XGBoost fed in batches", "Ratio")
    print_row(work.title, f"{ours.peak_megabytes:,.0f} MB", f"{peak:,.0f} MB", f"{ours.peak_megabytes / peak:.2f}")


if __name__ == "__main__":
    main()
