"""Cuts the training rows into rows to fit and rows to check. Evaluation rows play no part."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from xgbjob.arrays import Array
from xgbjob.dataset.batch import Batch
from xgbjob.distributed import collective
from xgbjob_api.faults import invalid_data

_HELD_OUT = 0.1


def _order(rows: Batch) -> Array:
    assert rows.order is not None
    return rows.order


@dataclass(frozen=True)
class Cut:
    """Checks on the rows whose order is from `start` up to `stop`."""

    start: float
    stop: float
    by_time: bool
    """Then it fits only on earlier rows."""

    def fit(self, rows: Batch) -> Batch:
        return rows[(_order(rows) < self.start) | ((_order(rows) >= self.stop) & (not self.by_time))]

    def check(self, rows: Batch) -> Batch:
        return rows[(_order(rows) >= self.start) & (_order(rows) < self.stop)]


def cross_validation(train: Sequence[Batch], folds: int, by_time: bool) -> list[Cut]:
    shares = np.linspace(0, 1, folds + 2)[1:-1] if by_time else np.linspace(0, 1, folds + 1)[:-1]
    return _cuts(train, shares, by_time, "tuning.folds")


def holdout(train: Sequence[Batch], by_time: bool) -> Cut:
    return _cuts(train, np.array([1 - _HELD_OUT]), by_time, "earlyStoppingRounds")[0]


def _cuts(train: Sequence[Batch], shares: Array, by_time: bool, field: str) -> list[Cut]:
    starts = _quantiles(train, shares) if by_time else shares
    bounds = [*starts, np.inf]
    below = sum(collective.all_gather(sum(np.array([(_order(rows) < at).sum() for at in bounds]) for rows in train)))
    checked = np.diff(below)
    if not checked.all() or (checked == np.asarray(below)[-1]).any():
        what = "distinct times" if by_time else "distinct rows or groups"
        raise invalid_data(f"the training data has too few {what} for {field}; lower it, or leave it out")
    return [Cut(float(start), float(stop), by_time) for start, stop in pairwise(bounds)]


def _quantiles(train: Sequence[Batch], shares: Array) -> Array:
    """Over all workers, to within a thousandth of the rows."""
    times = np.concatenate([_order(rows) for rows in train])
    marks = np.quantile(times, np.linspace(0, 1, 1001), method="lower") if len(times) else times
    gathered = collective.all_gather((marks, np.full(len(marks), len(times))))
    values, weights = (np.concatenate(arrays) for arrays in zip(*gathered, strict=True))
    return np.asarray(np.quantile(values, shares, weights=weights, method="inverted_cdf"))
