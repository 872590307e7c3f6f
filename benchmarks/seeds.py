"""The fare recipe's RMSE with two workers, ours and stock xgboost.spark's, over many seeds.

The recipe samples rows, and the two programs deal rows to workers differently. So one seed compares only their luck.
"""

import argparse
from functools import partial
from statistics import mean, stdev

from benchmarks import workloads
from benchmarks.measuring import print_header, print_row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds, work = parser.parse_args().seeds, workloads.small()[1]
    both = workloads.in_turn(work, seeds, partial(workloads.ours, workers=2), partial(workloads.stock, workers=2))
    print_header(work.title, "Mean RMSE", "Standard deviation", "Least", "Most")
    for name, each in zip(("xgbjob", "Stock xgboost.spark"), both, strict=True):
        errors = [run.rmse for run in each.runs]
        print_row(name, *(f"{summary(errors):.3f}" for summary in (mean, stdev, min, max)))


if __name__ == "__main__":
    main()
