from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.job.support import job, plan_of, published, saved, table, trained
from tests.job.test_tasks import synthetic
from xgbjob.evaluation.gate import judge
from xgbjob_api.result import Baseline
from xgbjob_api.spec import JobSpec

COMPARE = {"maxRegressionPercent": 2}


@pytest.mark.parametrize(
    ("accept", "metrics", "current", "accepted"),
    [
        ({"threshold": 3}, {"rmse": 3}, None, True),
        ({"threshold": 3}, {"rmse": 3.01}, None, False),
        ({"threshold": 0.9, "metric": "r2"}, {"r2": 0.8}, None, False),
        ({"threshold": 0.9, "metric": "r2"}, {"rmse": 0}, None, False),
        (COMPARE, {"rmse": 10.19}, 10, True),
        (COMPARE, {"rmse": 10.21}, 10, False),
        (COMPARE | {"metric": "r2"}, {"r2": -1.01}, -1, True),
        (COMPARE | {"metric": "r2"}, {"r2": 0.48}, 0.5, False),
        (COMPARE | {"threshold": 5}, {"rmse": 9}, 10, False),
    ],
)
def test_the_verdict(accept, metrics, current, accepted):
    baseline = current and Baseline(run_id="old", metrics=dict.fromkeys(metrics, current))
    assert judge(JobSpec.parse(job("a.csv", accept=accept)), metrics, baseline)[0] == accepted


def current_model(written, folder):
    result = published(written, folder)
    return result, (result.signature, Path(result.model_uri).read_bytes())


@pytest.mark.parametrize("task", ["regression", "classification", "ranking"])
def test_the_current_model_is_scored_again_with_its_own_features(task, tmp_path):
    path = saved(tmp_path / "a.csv", synthetic(task))
    old = {"group": "query", "derive": {"z": "x * 2"}, "features": ["z", "colour"], "filter": "n > 3"}
    result, current = current_model(job(path, old, task=task, params={"n_estimators": 5}), tmp_path / "out")
    new = old | {"derive": {"z": "n"}, "features": ["z"]}
    model = trained(job(path, new, task=task, accept=COMPARE), 2, current)
    assert model.baseline.metrics == pytest.approx(result.metrics)
    assert model.evaluation.metrics != pytest.approx(result.metrics)


def test_the_baseline_is_of_the_new_rows_and_the_new_positive_class(tmp_path):
    rows = table().with_columns(y=pl.col("x") > 0)
    path = saved(tmp_path / "a.csv", rows)
    _, current = current_model(job(path, task="classification"), tmp_path / "out")
    data = {"evaluation": saved(tmp_path / "b.csv", rows.with_columns(~pl.col("y"))), "positiveLabel": False}
    assert (
        trained(job(path, data, task="classification", accept=COMPARE), 1, current).baseline.metrics["accuracy"] < 0.02
    )


def test_the_result_says_when_nothing_could_be_compared(tmp_path):
    path = saved(tmp_path / "a.csv", table())
    result, current = current_model(job(path, accept=COMPARE), tmp_path / "out")
    assert result.accepted
    assert "there is no current model" in result.verdict
    assert "another label" in plan_of(job(path, {"label": "x"}, accept=COMPARE), current).why_no_current
    assert "no column 'n'" in plan_of(job(saved(path, table().drop("n")), accept=COMPARE), current).why_no_current


def test_the_current_model_gets_no_credit_for_rows_that_it_was_trained_on(tmp_path):
    noise = np.random.default_rng(1).normal(0, 3, 3000)
    path = saved(tmp_path / "a.csv", table(3000).with_columns(pl.col("y") + noise))
    result, current = current_model(job(path, {"exclude": ["n"]}, params={"max_depth": 12}), tmp_path / "out")
    model = trained(job(path, accept=COMPARE), 2, current)
    assert model.baseline.metrics["rmse"] == pytest.approx(result.metrics["rmse"], rel=0.2)
    assert model.compared_with.metrics["rmse"] < model.baseline.metrics["rmse"]


def test_a_label_whose_ingredient_changed_is_another_label(tmp_path):
    path = saved(tmp_path / "a.csv", table())
    _, current = current_model(job(path, {"label": "l", "derive": {"l": "u", "u": "y * 100"}}), tmp_path / "out")
    changed = job(path, {"label": "l", "derive": {"l": "u", "u": "y"}}, accept=COMPARE)
    assert "another label" in plan_of(changed, current).why_no_current
