"""Cuts the training rows into folds. Evaluation rows play no part."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from xgbjob.arrays import Array
from xgbjob.dataset.batch import Batch
from xgbjob.dataset.store import BatchStore
from xgbjob.distributed import collective
from xgbjob_api.faults import invalid_data

_HELD_OUT = 0.1


def _order(batch: Batch) -> Array:
    assert batch.order is not None
    return batch.order


@dataclass(frozen=True)
class Fold:
    """Validates on the rows whose order is from `start` up to `stop`."""

    start: float
    stop: float
    by_time: bool
    """Then it trains only on earlier rows."""
    validation_rows: int
    """Over all workers."""

    def train(self, batch: Batch) -> Batch:
        return batch.where((_order(batch) < self.start) | ((_order(batch) >= self.stop) & (not self.by_time)))

    def validation(self, batch: Batch) -> Batch:
        return batch.where((_order(batch) >= self.start) & (_order(batch) < self.stop))


def k_fold(train: BatchStore, folds: int, by_time: bool) -> list[Fold]:
    shares = np.linspace(0, 1, folds + 2)[1:-1] if by_time else np.linspace(0, 1, folds + 1)[:-1]
    return _folds(train, shares, by_time, "tuning.folds")


def holdout(train: BatchStore, by_time: bool) -> Fold:
    return _folds(train, np.array([1 - _HELD_OUT]), by_time, "earlyStoppingRounds")[0]


def _folds(train: BatchStore, shares: Array, by_time: bool, field: str) -> list[Fold]:
    starts = _quantiles(train, shares) if by_time else shares
    bounds = [*starts, np.inf]
    below = sum(
        collective.all_gather(
            sum(np.array([(_order(batch) < at).sum() for at in bounds]) for batch in train.without_features())
        )
    )
    validated = np.diff(below)
    if not validated.all() or (validated == np.asarray(below)[-1]).any():
        what = "distinct times" if by_time else "distinct rows or groups"
        raise invalid_data(f"the training data has too few {what} for {field}; lower it, or leave it out")
    return [
        Fold(float(start), float(stop), by_time, int(rows))
        for (start, stop), rows in zip(pairwise(bounds), validated, strict=True)
    ]


def _quantiles(train: BatchStore, shares: Array) -> Array:
    """Over all workers, to within a thousandth of the rows."""
    times = np.concatenate([_order(batch) for batch in train.without_features()])
    quantiles = np.quantile(times, np.linspace(0, 1, 1001), method="lower") if len(times) else times
    gathered = collective.all_gather((quantiles, np.full(len(quantiles), len(times))))
    values, weights = (np.concatenate(arrays) for arrays in zip(*gathered, strict=True))
    return np.asarray(np.quantile(values, shares, weights=weights, method="inverted_cdf"))
