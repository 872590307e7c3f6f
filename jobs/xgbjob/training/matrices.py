"""Builds XGBoost's quantised matrices from the batch store, in memory or on the scratch disk."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xgboost

from xgbjob.arrays import Matrix
from xgbjob.dataset.batch import Batch
from xgbjob.dataset.queries import query_sizes
from xgbjob.dataset.store import BatchStore
from xgbjob.distributed import collective
from xgbjob.features.matrix import feature_types
from xgbjob.training import quantiles
from xgbjob.training.devices import Device
from xgbjob.training.memory import DEFAULT_BINS, ExternalMemory
from xgbjob_api.result import Signature

Selection = Callable[[Batch], Batch]

_CACHE = "matrix"


class _Batches(xgboost.DataIter):
    """Feeds batches one by one, so that the rows are never held twice, nor all at once on a GPU."""

    def __init__(self, batches: Callable[[], Iterator[dict[str, Any]]], cache_prefix: str | None = None) -> None:
        super().__init__(cache_prefix, release_data=True, on_host=False)
        self._batches = batches
        self.reset()

    def reset(self) -> None:
        self._left = self._batches()

    def next(self, input_data: Callable[..., None]) -> bool:
        if batch := next(self._left, None):
            input_data(**batch)
        return bool(batch)


@dataclass(frozen=True)
class MatrixBuilder:
    store: BatchStore
    signature: Signature
    device: Device
    threads: int
    external: ExternalMemory | None
    heartbeat: Callable[[], None]
    condenses: bool = False
    """Whether XGBoost sketches order statistics in place of the rows. Alike on all workers, and not for weights."""

    def build(
        self,
        max_bin: int | None,
        select: Selection = lambda batch: batch,
        *,
        ref: xgboost.DMatrix | None = None,
        weighted: bool = True,
    ) -> xgboost.DMatrix:
        """With `ref`, it takes that matrix's bins and skips the quantile sketch."""

        def batches() -> Iterator[dict[str, Any]]:
            if not rows:
                yield self._inputs(self.store.empty, weighted)  # A worker with no rows still has to take part.
            # A loop's variable would hold each batch while the next is read.
            yield from map(partial(self._inputs, weighted=weighted), filter(len, map(select, self.store)))

        rows = sum(len(select(batch)) for batch in self.store.without_features())
        options: dict[str, Any] = {"max_bin": max_bin, "nthread": self.threads, "enable_categorical": True}
        if ref is None and self.condenses:
            condensed = self._inputs(self._condensed(select, max_bin or DEFAULT_BINS), weighted=False)
            ref = xgboost.QuantileDMatrix(_Batches(lambda: iter([condensed])), **options)
        options["ref"] = ref
        if not (external := self.external):
            return xgboost.QuantileDMatrix(_Batches(batches), **options)
        external.scratch.require(rows * external.bytes_per_row)
        matrix = xgboost.ExtMemQuantileDMatrix(_Batches(batches, str(external.scratch.new_path(_CACHE))), **options)
        external.peak_bytes = max(external.peak_bytes, external.scratch.used(_CACHE))
        return matrix

    def _condensed(self, select: Selection, max_bin: int) -> Batch:
        stride = quantiles.stride_for(max(collective.all_gather(max(self.store.heights, default=0))), max_bin)

        def condense(batch: Batch) -> Matrix:
            self.heartbeat()
            return quantiles.order_statistics(select(batch).features, stride, max_bin, self.threads)

        features = np.concatenate([self.store.empty.features, *map(condense, self.store)])
        return Batch(features, np.zeros(len(features), np.float32))

    def _inputs(self, batch: Batch, weighted: bool) -> dict[str, Any]:
        self.heartbeat()
        if self.external:
            # XGBoost aborts the process when it cannot write a page, so there must be room for a page to spare.
            self.external.scratch.require(2 * len(batch) * self.external.bytes_per_row)
        weight = batch.weight if weighted else None
        inputs = {
            "data": self.device.put(batch.features),
            "label": batch.label,
            "weight": weight,
            "feature_names": [feature.name for feature in self.signature.features],
            "feature_types": feature_types(self.signature.features),
        }
        if batch.query is not None and len(batch):
            inputs["group"] = sizes = query_sizes(batch)
            if weight is not None:
                inputs["weight"] = np.add.reduceat(weight, np.cumsum(sizes) - sizes) / sizes
        return inputs
