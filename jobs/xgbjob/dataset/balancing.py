"""Evens out the workers' training rows, where reading alone has not."""

from collections.abc import Iterator
from itertools import chain, islice, repeat

import numpy as np

from xgbjob.dataset.batch import Batch
from xgbjob.dataset.store import BatchStore
from xgbjob.distributed import collective
from xgbjob_api.spec import JobSpec

# For these, XGBoost averages the workers' own quantiles. That is right only if all hold like rows.
_QUANTILE_OBJECTIVES = {"reg:absoluteerror", "reg:quantileerror"}


def is_needed(train: BatchStore, spec: JobSpec) -> bool:
    """A file that is sorted by time, and split by it, can leave half the workers with nothing to train on."""
    heights = collective.all_gather(len(train))
    objectives = {spec.params.get("objective"), *(spec.tuning.grid or {}).get("objective", [])}
    return len(heights) > 1 and (min(heights) * 2 < max(heights) or bool(objectives & _QUANTILE_OBJECTIVES))


def drain_in_step(store: BatchStore) -> Iterator[Batch]:
    """Empties the store, in as many batches on every worker."""
    steps = max(collective.all_gather(len(store.heights)))
    return islice(chain(store.drain(), repeat(store.empty)), steps)


def round_robin(train: BatchStore) -> BatchStore:
    """Every worker takes every nth row of every batch."""
    mine = train.empty_like()
    for own in drain_in_step(train):
        for batch in collective.broadcast_each(own):
            mine.append(batch.take(np.arange(collective.rank(), len(batch), collective.world_size())))
    mine.flush()
    return mine
