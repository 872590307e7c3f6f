"""Evens out the workers' training rows, where reading alone has not."""

from xgbjob.dataset.batch import Batch, Chunks
from xgbjob.distributed import collective
from xgbjob_api.spec import JobSpec

# For these, XGBoost averages the workers' own quantiles. That is right only if all hold like rows.
_QUANTILE_OBJECTIVES = {"reg:absoluteerror", "reg:quantileerror"}


def is_needed(train: list[Batch], spec: JobSpec) -> bool:
    """A file that is sorted by time, and split by it, can leave half the workers with nothing to train on."""
    heights = collective.all_gather(sum(map(len, train)))
    objectives = {spec.params.get("objective"), *(spec.tuning.grid or {}).get("objective", [])}
    return len(heights) > 1 and (min(heights) * 2 < max(heights) or bool(objectives & _QUANTILE_OBJECTIVES))


def dealt_out(train: list[Batch]) -> list[Batch]:
    """Every worker takes every nth row of every chunk. Empties `train` as it goes, to free the memory."""
    mine = Chunks(train[0].every(1, len(train[0])))
    for _ in range(max(collective.all_gather(len(train)))):
        for rows in collective.broadcast_each(train.pop(0) if train else None):
            if rows:
                mine.add(rows.every(collective.world_size(), collective.rank()))
    return mine.finish()
