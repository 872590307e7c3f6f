"""Whether ordered rows ever boost more slowly: our train stage, beside plain XGBoost's matrix and boosting."""

from statistics import median

from benchmarks import tables, workloads
from benchmarks.measuring import print_header, print_row

_SHAPES = {
    "Uniform noise": tables.uniform_noise,
    "100 columns": tables.numbers(100),
    "Mostly categories": tables.mostly_categories,
}


def main() -> None:
    arguments = workloads.options(__doc__, rows=[2_000_000])
    workloads.warm_up()
    print_header(
        "Work", "xgbjob's train stage", "Plain XGBoost in file order", "Ratio", "Mean RMSE of the two", "Whole commands"
    )
    for rows in arguments.rows:
        for title, make in _SHAPES.items():
            work = tables.shape(title, make, rows)
            ours, plain = workloads.in_turn(work, arguments.repeats, workloads.ours, workloads.plain)
            ordered = median(run.result["timings"]["train"] for run in ours.runs)
            as_read = median(run.result["trainSeconds"] for run in plain.runs)
            times = f"{ordered:.1f} s", f"{as_read:.1f} s", f"{ordered / as_read:.2f}"
            whole = f"{ours.seconds:.1f} s, {plain.seconds:.1f} s"
            print_row(work.title, *times, f"{ours.rmse:.4f}, {plain.rmse:.4f}", whole)


if __name__ == "__main__":
    main()
