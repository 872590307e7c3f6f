import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.job.support import AMPLE, store_of
from xgbjob.dataset import store as store_module
from xgbjob.dataset.batch import Batch, concatenate
from xgbjob.dataset.queries import group_by_query
from xgbjob.dataset.scratch import Scratch
from xgbjob.dataset.spool import Spool
from xgbjob.dataset.store import BatchStore
from xgbjob_api.faults import Fault, Reason


@pytest.fixture(autouse=True)
def batches_of_a_thousand_rows(monkeypatch):
    monkeypatch.setattr(store_module, "BATCH_VALUES", 1)


@pytest.fixture(params=["memory", "disk"])
def spool(request, tmp_path):
    limit = AMPLE if request.param == "memory" else 0
    return Spool(Scratch(tmp_path, AMPLE), limit, limit)


def numbered(rows, **more):
    numbers = np.arange(rows, dtype=np.float32)
    return Batch(np.column_stack([numbers, numbers % 3]), numbers, **more)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.integers(0, 3500), max_size=6))
def test_how_rows_arrive_does_not_change_the_batches(cuts):
    rows = numbered(3500)
    store = BatchStore(rows[:0], Spool(None, AMPLE, AMPLE), 1)
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), 3500], strict=True):
        store.append(rows[start:stop])
    store.flush()
    assert store.heights == [1000, 1000, 1000, 500]
    assert np.array_equal(concatenate(list(store)).features, rows.features)


def test_every_reading_is_recoded_once(spool):
    store = store_of(numbered(2500, weight=np.arange(2500.0)), spool)
    store.recode({1: np.array([2, np.nan, 0])}, None)
    for _ in range(2):
        read = concatenate(list(store))
        assert read.label[[0, 1000, 2000]].tolist() == [0, 1000, 2000]
        assert np.array_equal(read.features[:, 0], read.label)
        assert np.array_equal(read.weight, read.label)
        assert np.array_equal(read.features[:, 1], np.array([2, np.nan, 0])[read.label.astype(int) % 3], equal_nan=True)


def test_files_go_with_their_batches(tmp_path):
    store = store_of(numbered(2500), Spool(Scratch(tmp_path, 10**6), 8000, AMPLE))
    assert len(list(tmp_path.iterdir())) == 2
    assert sum(map(len, store.drain())) == 2500
    assert not list(tmp_path.iterdir())


def test_features_that_fit_in_memory_never_fill_a_small_disk(tmp_path):
    scratch = Scratch(tmp_path, 20_000)
    store = store_of(numbered(5000), Spool(scratch, 0, AMPLE))
    assert (len(store), scratch.used()) == (5000, 8000)


def test_features_that_fit_nowhere_name_the_disk(tmp_path):
    with pytest.raises(Fault, match=r"executors\.memory") as caught:
        store_of(numbered(5000), Spool(Scratch(tmp_path, 20_000), 0, 0))
    assert caught.value.reason == Reason.DISK_FULL


def test_a_disk_that_fills_during_a_write_is_named(tmp_path):
    with pytest.raises(Fault, match="DiskFull"), Scratch(tmp_path, AMPLE).writing(1), open("/dev/full", "wb") as full:  # noqa: PTH123
        full.write(b"x")


def test_batches_end_at_query_boundaries(spool):
    queries = np.random.default_rng(0).integers(0, 300, 6000).astype(np.uint64)
    queries[::4] = 77  # Longer than a batch.
    batches = list(group_by_query(store_of(numbered(6000, query=queries), spool)))
    assert len(batches) > 3
    assert sum(len(set(batch.query)) for batch in batches) == len(set(queries))
    assert np.array_equal(concatenate(batches).features[:, 0], np.argsort(queries, kind="stable"))
