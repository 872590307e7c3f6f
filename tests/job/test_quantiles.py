from pathlib import Path

import numpy as np
import pytest

from tests.job.support import AMPLE, on_workers, store_of
from xgbjob.dataset import store
from xgbjob.dataset.batch import Batch
from xgbjob.dataset.scratch import Scratch
from xgbjob.distributed import collective
from xgbjob.training.devices import Device
from xgbjob.training.matrices import MatrixBuilder
from xgbjob.training.memory import ExternalMemory
from xgbjob_api.data import Csv
from xgbjob_api.result import Feature, Signature

ROWS, BINS = 60_000, 32


def columns():
    random = np.random.default_rng(0)
    skewed, holes = np.sort(random.lognormal(0, 2, ROWS)), np.where(random.random(ROWS) < 0.9, np.nan, np.arange(ROWS))
    rare, alone, codes = random.integers(0, 2, ROWS) * 10.0, np.full(ROWS, np.nan), random.integers(0, 99, ROWS)
    rare[[5, 40_000]], alone[7], codes[11] = [3, 4], 1, 99
    return np.column_stack([skewed, holes, rare, alone, np.full(ROWS, np.nan), codes]).astype(np.float32)


def cuts(features, workers, external, condenses):
    named = [Feature(name=f"f{at}", column="", categories=[*range(100)] if at == 5 else None) for at in range(6)]
    signature = Signature(csv=Csv(), columns={}, derive={}, features=named, label="y", task="regression")

    def build():
        own = np.array_split(features, [ROWS // 3] if workers > 1 else [])[collective.rank()]
        rows = store_of(Batch(own, np.zeros(len(own), np.float32)))
        matrix = MatrixBuilder(rows, signature, Device(), 2, external, lambda: None, condenses).build(BINS)
        starts, values = matrix.get_quantile_cut()
        return np.split(values, starts[1:-1].astype(int))

    return on_workers(workers, build)[0]


@pytest.mark.parametrize(("workers", "is_paged"), [(1, False), (2, False), (1, True)])
def test_order_statistics_give_the_bins_of_all_the_rows(workers, is_paged, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "BATCH_VALUES", 6 * 25_000)
    features, external = columns(), ExternalMemory(Scratch(Path(tmp_path), AMPLE), 20) if is_paged else None
    ours, plain = (cuts(features, workers, external, condenses) for condenses in (True, False))
    for at in (0, 1):
        values = features[:, at][~np.isnan(features[:, at])]
        shares = np.searchsorted(np.sort(values), ours[at]) / len(values)
        assert shares == pytest.approx(np.linspace(0, 1, BINS + 1), abs=0.01)
    for at in (2, 3, 4, 5):
        assert np.array_equal(ours[at], plain[at])
