import numpy as np
import polars as pl
import pytest
import xgboost

from tests.job.support import job, saved, store_of, table, trained
from xgbjob.dataset import ordering, store
from xgbjob.dataset.batch import Batch, concatenate
from xgbjob.dataset.ordering import ZOrder
from xgbjob_api.result import Feature

NUMBER, CATEGORY = Feature(name="x", column="x"), Feature(name="c", column="c", categories=list(range(50)))


@pytest.fixture
def calls(monkeypatch):
    """Orders small tables too, and notes each side that is ordered."""
    heights, call = [], ZOrder.sorted
    monkeypatch.setattr(ordering, "_MIN_ROWS", 100)
    monkeypatch.setattr(ZOrder, "sorted", lambda self, rows: heights.append(len(rows)) or call(self, rows))
    return heights


@pytest.fixture(params=[2**24, 6000], ids=["one batch", "many batches"])
def in_order(request, monkeypatch):
    monkeypatch.setattr(store, "BATCH_VALUES", request.param // 2)

    def sort(batch, features):
        ordered = ZOrder(batch[: len(batch) // 6], features, 2).sorted(store_of(batch))
        assert max(ordered.heights) <= ordered.batch_height
        return concatenate(list(ordered))

    return sort


def test_neighbours_are_alike_in_the_features_that_matter(in_order):
    random = np.random.default_rng(0)
    features = np.column_stack([random.lognormal(size=(30_000, 5)), random.integers(0, 50, 30_000)]).astype(np.float32)
    label = np.log(features[:, 3]) + random.normal(size=50)[features[:, 5].astype(int)]
    ordered = in_order(Batch(features, label), [NUMBER] * 5 + [CATEGORY])
    assert np.abs(np.diff(ordered.label)).mean() < 0.2 * np.abs(np.diff(label)).mean()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[np.nan], [7], [0, np.nan], [-3e38, 0, 3e38], [0, 1e-44], [1e9, 1e9 + 64]], ids=str)
def test_no_row_is_lost_whatever_the_values(values, in_order):
    features = np.random.default_rng(0).choice(np.array(values, np.float32), (3000, 2))
    ordered = in_order(Batch(features, np.nan_to_num(features[:, 0]), weight=np.arange(3000)), [NUMBER] * 2)
    assert np.array_equal(np.sort(ordered.weight), np.arange(3000))
    assert np.array_equal(ordered.features, features[ordered.weight], equal_nan=True)


def test_the_model_is_plain_xgboosts_where_the_bins_are_exact(calls, tmp_path):
    rows = table(4000).select(pl.col("x").round(1), "n", "y")
    data = {"evaluation": saved(tmp_path / "b.csv", rows[:500])}
    model = trained(job(saved(tmp_path / "a.csv", rows), data, params={"n_estimators": 40}))
    features = rows.drop("y").to_numpy()
    plain = xgboost.train({}, xgboost.QuantileDMatrix(features, rows["y"].to_numpy()), 40)
    assert calls == [4000, 500]
    ours = xgboost.Booster(model_file=bytearray(model.model))
    assert ours.inplace_predict(features) == pytest.approx(plain.inplace_predict(features), abs=1e-4)


@pytest.mark.parametrize("workers", [1, 2])
def test_the_same_inputs_give_the_same_model_with_any_threads_and_memory(calls, workers, tmp_path):
    files = [saved(tmp_path / f"{seed}.csv", table(1500, seed)) for seed in range(4)]
    written = job(files, {"label": "colour"}, task="classification", params={"n_estimators": 30, "subsample": 0.5})
    first, second = trained(written, workers), trained(written, workers, threads=2, memory_bytes=0)
    assert calls
    assert first.evaluation.metrics == pytest.approx(second.evaluation.metrics, rel=1e-6)
    assert trained(written, workers).model == first.model


@pytest.mark.parametrize("weight", [None, "n"])
def test_ordered_rows_are_tuned_and_stopped_early_as_well_as_others(weight, calls, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "BATCH_VALUES", 6000)
    fields = {"earlyStoppingRounds": 5, "tuning": {"grid": {"max_depth": [1, 4], "max_bin": [16, 64]}}}
    written = job(saved(tmp_path / "a.csv", table(12_000)), {"weight": weight}, **fields)
    ordered = trained(written, 2)
    assert calls
    monkeypatch.setattr(ordering, "_MIN_ROWS", 10**9)
    assert ordered.evaluation.metrics["rmse"] == pytest.approx(trained(written, 2).evaluation.metrics["rmse"], rel=0.05)


def test_a_rankers_rows_stay_in_their_queries(calls, tmp_path):
    rows = table(2000).with_columns(y=(pl.col("x") > 0).cast(int), query=pl.int_range(pl.len()) // 10)
    model = trained(job(saved(tmp_path / "a.csv", rows), {"group": "query"}, task="ranking"))
    assert not calls
    assert model.evaluation.metrics["ndcg"] > 0.99
