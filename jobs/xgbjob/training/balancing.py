"""Evens out the workers' training rows, where reading alone has not."""

from xgbjob.training import peers
from xgbjob.training.rows import Chunks, Rows
from xgbjob_api.spec import JobSpec

# For these, XGBoost averages the workers' own quantiles. That is right only if all hold like rows.
_QUANTILE_OBJECTIVES = {"reg:absoluteerror", "reg:quantileerror"}


def is_needed(train: list[Rows], spec: JobSpec) -> bool:
    """A file that is sorted by time, and split by it, can leave half the workers with nothing to train on."""
    heights = peers.gather(sum(map(len, train)))
    objectives = {spec.params.get("objective"), *(spec.tuning.grid or {}).get("objective", [])}
    return len(heights) > 1 and (min(heights) * 2 < max(heights) or bool(objectives & _QUANTILE_OBJECTIVES))


def dealt_out(train: list[Rows]) -> list[Rows]:
    """Every worker takes every nth row of every chunk. Empties `train` as it goes, to free the memory."""
    mine = Chunks(train[0].every(1, len(train[0])))
    for _ in range(max(peers.gather(len(train)))):
        for rows in peers.in_turn(train.pop(0) if train else None):
            if rows:
                mine.add(rows.every(peers.count(), peers.rank()))
    return mine.finish()
