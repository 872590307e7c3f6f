import numpy as np
import polars as pl
import pytest
import xgboost

from tests.job.support import job, refusal, saved, store_of, table, trained
from xgbjob import progress
from xgbjob.dataset import folds
from xgbjob.dataset.batch import Batch


@pytest.fixture
def path(tmp_path):
    return saved(tmp_path / "data.csv", table())


def test_a_grid_scores_fewer_rounds_as_a_model_of_its_own_would(path):
    grid = {"max_depth": [1, 4], "n_estimators": [3, 30], "max_bin": [2, 256]}
    model = trained(job(path, tuning={"grid": grid}), workers=2)
    assert len(model.search.trials) == 8
    assert model.params == min(model.search.trials, key=lambda trial: trial.score).params | {
        "objective": "reg:squarederror"
    }
    alone = trained(job(path, tuning={"grid": grid | {"n_estimators": [3]}}), workers=2)
    assert alone.search.trials == [trial for trial in model.search.trials if trial.params["n_estimators"] == 3]


@pytest.mark.parametrize("tuning", [{"grid": {"max_depth": [1, 4]}}, {"strategy": "auto", "trials": 3}])
def test_evaluation_rows_play_no_part_and_a_search_repeats(tuning, path, tmp_path):
    models = [
        trained(
            job(path, {"evaluation": saved(tmp_path / "b.csv", table(50, seed))}, tuning=tuning, earlyStoppingRounds=3)
        )
        for seed in (1, 2)
    ]
    assert models[0].search == models[1].search
    assert models[0].model == models[1].model


def test_auto_records_every_trial_and_keeps_what_the_user_set(path):
    model = trained(job(path, tuning={"strategy": "auto", "trials": 8, "folds": 2}, params={"eta": 0.3}), workers=2)
    assert len(model.search.trials) == 8
    assert all("learning_rate" not in trial.params for trial in model.search.trials)
    best = min((trial for trial in model.search.trials if not trial.pruned), key=lambda trial: trial.score)
    assert model.params == best.params | {"learning_rate": 0.3, "objective": "reg:squarederror"}


def test_early_stopping_publishes_the_best_round(tmp_path):
    noisy = table().with_columns(pl.col("y") + np.random.default_rng(1).normal(0, 8, 400))
    written = job(saved(tmp_path / "data.csv", noisy), params={"n_estimators": 1000}, earlyStoppingRounds=50)
    model = trained(written, workers=2)
    assert xgboost.Booster(model_file=bytearray(model.model)).num_boosted_rounds() == model.params["n_estimators"] < 30


def test_folds_by_time_never_fit_on_the_future():
    times = np.arange(1000.0)
    rows = Batch(np.zeros((1000, 1), np.float32), times, order=times)
    found = folds.k_fold(store_of(rows), 3, by_time=True)
    assert all(fold.train(rows).order.max() < fold.validation(rows).order.min() for fold in found)
    assert [len(fold.validation(rows)) for fold in found] == pytest.approx([250] * 3, abs=2)


def test_too_few_rows_for_the_folds_are_refused(tmp_path):
    data = {"evaluation": saved(tmp_path / "b.csv", table(5))}
    assert "too few" in refusal(trained, job(saved(tmp_path / "a.csv", table(2)), data, tuning={"grid": {"eta": [1]}}))


@pytest.mark.parametrize("constraints", [{"x": -1}, [-1, 0, 0], "(-1,0,0)"])
def test_constraints_hold(constraints, path):
    model = trained(job(path, params={"monotone_constraints": constraints, "interaction_constraints": [["x", "n"]]}))
    low, high = xgboost.Booster(model_file=bytearray(model.model)).inplace_predict(np.array([[-2, 1, 1], [2, 1, 1.0]]))
    assert high <= low


def test_a_constraint_on_an_unknown_feature_is_refused(path):
    assert "did you mean 'colour'" in refusal(trained, job(path, params={"monotone_constraints": {"color": 1}}))


def test_one_long_trial_does_not_look_like_a_stall(path, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_REPORTS", 0)
    heard = []
    trained(job(path, tuning={"grid": {"n_estimators": [20]}}), on_progress=heard.append)
    assert len({each for each in heard if (each.stage, each.done) == ("tune", 0)}) > 20
