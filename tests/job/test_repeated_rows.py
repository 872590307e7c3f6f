"""Rows that are equal by chance are dealt separately, and copies of one record stay together."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.job.support import job, loaded, saved, shards, table, trained
from xgbjob.sources.csv import source as csv_source

seeded = settings(max_examples=25, derandomize=True, deadline=None, database=None)


@dataclass(frozen=True)
class Population:
    """Synthetic records with a noisy label of 0 or 1. `values` is how many a column has, and 0 means continuous."""

    columns: int
    values: int
    correlation: float = 0

    def draw(self, rows, seed):
        random = np.random.default_rng(seed)
        shared, own = random.normal(size=(rows, 1)), random.normal(size=(rows, self.columns))
        x = np.sqrt(self.correlation) * shared + np.sqrt(1 - self.correlation) * own
        if self.values:
            x = np.digitize(x, np.linspace(-1.5, 1.5, self.values + 1)[1:-1]) / (self.values - 1) * 2 - 1
        y = random.random(rows) < 1 / (1 + np.exp(-1.5 * x[:, 0] + 0.7 * x[:, -1]))
        x = np.round((x + 1) / 2 * (self.values - 1)).astype(int) if self.values else x.round(5)
        return pl.DataFrame(x).with_columns(y=y.astype(int))


def copied(records, times):
    return records[np.repeat(np.arange(records.height), times)].sample(fraction=1, shuffle=True, seed=0)


def sides(written, workers=1):
    return [Counter(side.cast(pl.Float32).rows()) for side in loaded(written, workers)[1:]]


def reported_and_fresh(rows, fresh, folder, data=None, **fields):
    """The RMSE that a run reports, and that of its model on fresh rows."""
    params = {"max_depth": 10, "n_estimators": 25, "min_child_weight": 0}
    data = {"split": {"fraction": 0.4}, **(data or {})}
    model = trained(job(saved(folder / "rows.parquet", rows), data, params=params, **fields))
    features = fresh.select(feature.column for feature in model.signature.features).to_numpy()
    predicted = xgboost.Booster({"nthread": 1}, model_file=bytearray(model.model)).inplace_predict(features)
    return model.evaluation.metrics["rmse"], np.sqrt(np.mean((predicted - fresh["y"].to_numpy()) ** 2))


@seeded
@given(
    population=st.builds(
        Population, st.sampled_from([2, 4, 8, 12, 30]), st.sampled_from([2, 3, 10, 0]), st.sampled_from([0, 0.7, 0.98])
    ),
    times=st.sampled_from([1, 1, 2, 3]),
    has_ids=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_the_reported_metric_is_that_of_fresh_rows(population, times, has_ids, seed, tmp_path_factory):
    records = population.draw(6000, seed)
    rows = copied(records.with_row_index("id") if has_ids else records, times)
    data = {"features": records.drop("y").columns}
    found = reported_and_fresh(rows, population.draw(20_000, seed + 1), tmp_path_factory.mktemp("rows"), data)
    assert found[0] == pytest.approx(found[1], rel=0.045)


def test_a_table_of_few_values_is_learnt_with_early_stopping_and_folds(tmp_path):
    path = saved(tmp_path / "a.csv", Population(3, 4).draw(10_000, 0))
    evaluation = saved(tmp_path / "b.csv", Population(3, 4).draw(10_000, 1))
    fields = {"task": "classification", "earlyStoppingRounds": 10, "tuning": {"grid": {"max_depth": [2, 6]}}}
    split, whole = (trained(job(path, data, **fields), 2) for data in ({}, {"evaluation": evaluation}))
    for model in (split, whole):
        assert model.evaluation.metrics["auc"] == pytest.approx(0.77, abs=0.025)
        assert model.params["n_estimators"] > 5
        assert model.rows.validation == pytest.approx(model.rows.train / 10, rel=0.1)
        assert min(trial.score for trial in model.search.trials) == pytest.approx(
            model.evaluation.metrics["logloss"], rel=0.04
        )


def with_zeros(rows, seed):
    """Half are all zeros but for a column of few values."""
    is_zero = pl.Series(np.random.default_rng(seed).random(rows) < 0.5)
    return table(rows, seed).with_columns(pl.when(is_zero).then(0.0).otherwise(pl.col("x", "y")).name.keep())


@pytest.mark.parametrize(
    ("records", "times"),
    [
        (table(2000), 3),
        (table(2000), 25),
        (table(2000), 1 + (np.arange(2000) % 50 == 0)),
        (table(2000), np.where(np.arange(2000) < 40, np.arange(2000) + 30, 1)),
        (table(2000), np.random.default_rng(0).poisson(2, 2000)),
        (table(2000).select("x", "y"), 1 + np.arange(2000) % 2),
        (Population(30, 2).draw(2000, 0), 1 + np.arange(2000) % 3),
        (Population(30, 2).draw(2000, 0), 12),
    ],
    ids=["stacked", "stacked often", "a few", "oversampled", "resampled", "one feature", "flags", "flags often"],
)
def test_copies_stay_together(records, times, tmp_path):
    train, evaluation = sides(job(saved(tmp_path / "a.csv", copied(records, times))), workers=2)
    assert not train.keys() & evaluation.keys()


def lookup_table(products):
    product = pl.Series(np.random.default_rng(0).integers(0, products, 6000))
    return pl.DataFrame({"product": product, "aisle": product // 7, "y": product * 37 % 1009 / 100})


@pytest.mark.parametrize(
    "rows",
    [
        lookup_table(8),
        lookup_table(300),
        lookup_table(300).to_dummies("aisle"),
        pl.DataFrame({"dose": np.arange(6000) % 40, "y": np.arange(6000) % 40 * 1.5}),
        with_zeros(6000, 0),
        with_zeros(6000, 0).select("x", "y"),
    ],
    ids=["8 products", "300 products", "one-hot", "replicates", "zeros", "one row of zeros"],
)
def test_a_common_row_is_on_both_sides(rows, tmp_path):
    train, evaluation = sides(job(saved(tmp_path / "a.csv", rows)))
    common = [row for row, count in (train + evaluation).items() if count > 15]
    assert sum(evaluation[row] for row in common) / sum((train + evaluation)[row] for row in common) == pytest.approx(
        0.2, abs=0.025
    )
    assert np.mean([row in train for row in common]) == 1


def bills(rows, seed):
    """Some amounts are far more common than others, and the total follows from its parts."""
    random = np.random.default_rng(seed)
    fare, extra, tip = (random.geometric(p, rows) * step for p, step in ((0.05, 0.7), (0.5, 0.55), (0.15, 0.31)))
    return pl.DataFrame({"fare": fare, "extra": extra, "total": fare + extra + tip, "y": tip}).select(pl.all().round(2))


def test_rows_are_equal_by_chance_though_a_column_follows_from_the_others(tmp_path):
    train, evaluation = sides(job(saved(tmp_path / "a.csv", bills(3000, 0))), workers=2)
    pairs = [row for row, count in (train + evaluation).items() if count == 2]
    assert np.mean([train[row] == 1 for row in pairs]) == pytest.approx(2 * 0.2 * 0.8, abs=0.08)


def test_copies_stay_together_beside_rows_that_are_common(tmp_path):
    rows = copied(with_zeros(4000, 0), 1 + np.arange(4000) % 2)
    train, evaluation = sides(job(saved(tmp_path / "a.csv", rows)))
    both = train.keys() & evaluation.keys()
    assert len(both) > 40
    assert {row[0] for row in both} == {0}


@pytest.mark.parametrize("name", [pl.col("id"), pl.format("c-{}", "id")], ids=["number", "text"])
def test_an_id_tells_copies_from_chance(name, tmp_path):
    population = Population(11, 2)
    rows = copied(population.draw(4000, 0).with_row_index("id").with_columns(id=name), 1 + np.arange(4000) % 4 * 2)
    found = reported_and_fresh(rows, population.draw(20_000, 1), tmp_path, {"exclude": ["id"]})
    assert found[0] == pytest.approx(found[1], rel=0.045)


@pytest.mark.parametrize("records", [table(2000), Population(30, 2).draw(2000, 0)], ids=["continuous", "flags"])
def test_copies_that_were_numbered_afterwards_stay_together(records, tmp_path):
    path = saved(tmp_path / "a.csv", copied(records, 2).with_row_index("id"))
    train, evaluation = sides(job(path, {"exclude": ["id"]}))
    assert not train.keys() & evaluation.keys()


@pytest.mark.parametrize(("times", "has_ids"), [(1, False), (3, False), (2, True)])
def test_equal_rows_keep_their_sides_whatever_the_workers_files_and_added_rows(times, has_ids, tmp_path, monkeypatch):
    monkeypatch.setattr(csv_source, "BLOCK_BYTES", 2000)
    records = Population(6, 3).draw(4000, 0)
    data = {"features": records.drop("y").columns, "filter": "column_0 + column_1 > 0"}
    records = records.with_row_index("id") if has_ids else records
    rows = copied(records[:3000], times)
    alone = sides(job(saved(tmp_path / "all.csv", rows), data))
    saved(tmp_path / "parts/a.parquet", rows[1000:].reverse())
    saved(tmp_path / "parts/b.csv", rows[:1000])
    assert sides(job(tmp_path / "parts", data), workers=3) == alone
    saved(tmp_path / "parts/0.csv", copied(records[3000:], times))
    assert all(before <= after for before, after in zip(alone, sides(job(tmp_path / "parts", data), 2), strict=True))


def test_a_key_keeps_equal_rows_together(tmp_path):
    path = saved(tmp_path / "a.csv", Population(4, 4).draw(2000, 0))
    (shard,) = shards(job(path, {"split": {"key": ["column_0", "column_1"]}}))
    assert shard.signature.hash_split.rows_per_record is None
