"""`xgbjob run` beside stock xgboost.spark and plain XGBoost, in turn, on the same cores, data and parameters."""

from benchmarks import workloads
from benchmarks.measuring import print_header, print_row


def main() -> None:
    arguments = workloads.options(__doc__, rows=[2_000_000])
    workloads.warm_up()
    print_header(
        *("Work", "xgbjob", "Stock xgboost.spark", "Plain XGBoost"),
        *("Stock / xgbjob", "xgbjob / plain", "Mean RMSE of the three"),
    )
    for work in [*workloads.small(), *(workloads.synthetic("fare", rows) for rows in arguments.rows if rows)]:
        three = workloads.in_turn(work, arguments.repeats, workloads.ours, workloads.stock, workloads.plain)
        ours, stock, plain = (runs.seconds for runs in three)
        times = (f"{seconds:.1f} s" for seconds in (ours, stock, plain))
        errors = ", ".join(f"{runs.rmse:.3f}" for runs in three)
        print_row(work.title, *times, f"{stock / ours:.1f}", f"{ours / plain:.2f}", errors)


if __name__ == "__main__":
    main()
