import json
import os
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.job.support import job, published, saved, table
from tests.job.test_repeated_rows import Population
from tests.job.test_tasks import synthetic
from xgbjob.dataset import row_sample
from xgbjob.evaluation.gate import judge
from xgbjob.model.scorer import Scorer
from xgbjob_api.faults import Fault, Reason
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
    assert judge(JobSpec.parse(job("a.csv", accept=accept)), metrics, 30, baseline)[0] == accepted


def assert_cannot_judge(result, why):
    assert not result.accepted
    assert why in result.verdict
    assert "remove accept.maxRegressionPercent for one run" in result.verdict


def test_too_few_rows_pass_no_gate(tmp_path):
    train, evaluation = saved(tmp_path / "a.csv", table()), saved(tmp_path / "b.csv", table(29, 1))

    def run(**accept):
        return published(job(train, {"evaluation": evaluation}, accept=accept), tmp_path / "out")

    assert "29 evaluation rows are too few" in run(threshold=100).verdict
    assert [run(**accept).accepted for accept in (COMPARE, {"minRows": 29}, {"minRows": 30})] == [False, True, False]


@pytest.mark.parametrize("task", ["regression", "classification", "ranking"])
def test_the_current_model_is_scored_again_with_its_own_features(task, tmp_path):
    path = saved(tmp_path / "a.csv", synthetic(task))
    old = {"group": "query", "derive": {"z": "x * 2"}, "features": ["z", "colour"], "filter": "n > 3"}
    first = published(job(path, old, task=task, params={"n_estimators": 5}), tmp_path / "out")
    new = old | {"derive": {"z": "n"}, "features": ["z"]}
    second = published(job(path, new, task=task, accept=COMPARE), tmp_path / "out", 2)
    assert second.baseline.metrics == pytest.approx(first.metrics)
    assert (second.baseline.rows, second.baseline.compared_with) == (second.rows.evaluation, None)
    assert second.metrics != pytest.approx(first.metrics)


def test_the_baseline_is_of_the_new_rows_and_the_new_positive_class(tmp_path):
    rows = table().with_columns(y=pl.col("x") > 0)
    path = saved(tmp_path / "a.csv", rows)
    published(job(path, task="classification"), tmp_path / "out")
    data = {"evaluation": saved(tmp_path / "b.csv", rows.with_columns(~pl.col("y"))), "positiveLabel": False}
    result = published(job(path, data, task="classification", accept=COMPARE), tmp_path / "out")
    assert result.baseline.metrics["accuracy"] < 0.02


def test_a_first_model_has_nothing_to_regress_from(tmp_path):
    result = published(job(saved(tmp_path / "a.csv", table()), accept=COMPARE), tmp_path / "out")
    assert result.accepted
    assert "there is no current model" in result.verdict


def test_a_model_that_cannot_be_compared_is_refused_until_the_gate_is_lifted(tmp_path):
    path, out = saved(tmp_path / "a.csv", table()), tmp_path / "out"
    label = {"label": "l", "derive": {"l": "u", "u": "round(y / 10)"}}
    published(job(path, label), out)
    others = [
        job(path, {"label": "x"}, accept=COMPARE),
        job(path, label | {"derive": {"l": "u", "u": "y"}}, accept=COMPARE),
        job(path, label | {"filter": "y between 0 and 14"}, task="classification", accept=COMPARE),
    ]
    for other in others:
        assert_cannot_judge(published(other, out), "another label or task")
    saved(path, table().drop("n"))
    assert_cannot_judge(published(job(path, label, accept=COMPARE), out), "no column 'n'")
    assert published(job(path, label), out).accepted
    assert published(job(path, label, accept=COMPARE), out).accepted


def test_other_classes_are_another_label(tmp_path):
    path, written = tmp_path / "a.csv", job(tmp_path / "a.csv", task="classification", accept=COMPARE)
    saved(path, table().with_columns(y="colour").drop("colour"))
    published(written, tmp_path / "out")
    saved(path, table().with_columns(y=pl.col("colour").str.head(1)).drop("colour"))
    assert_cannot_judge(published(written, tmp_path / "out"), "has other classes")


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_model_that_cannot_read_a_column_is_not_beaten_for_that(name, tmp_path):
    written = job(saved(tmp_path / name, table()), accept=COMPARE)
    published(written, tmp_path / "out")
    saved(tmp_path / name, table().with_columns(pl.format("{} kg", pl.col("x").round()).alias("x")))
    assert_cannot_judge(published(written, tmp_path / "out", 2), "cannot read column 'x'")


def test_values_that_neither_model_reads_are_no_obstacle(tmp_path):
    stray = pl.when(pl.int_range(100) < 2).then(pl.lit("oops")).otherwise(pl.col("x").cast(pl.String))
    evaluation = saved(tmp_path / "b.csv", table(100, 1).with_columns(x=stray))
    written = job(saved(tmp_path / "a.csv", table(4000)), {"evaluation": evaluation}, accept=COMPARE)
    published(written, tmp_path / "out")
    result = published(written, tmp_path / "out")
    assert (result.accepted, result.unreadable_values) == (True, {"x": 2})


def test_a_deleted_model_is_refused_with_the_way_on(tmp_path):
    written = job(saved(tmp_path / "a.csv", table()), accept=COMPARE)
    Path(published(written, tmp_path / "out").model_uri).unlink()
    assert_cannot_judge(published(written, tmp_path / "out"), "is no longer in output.uri")


def test_a_storage_error_is_no_verdict(tmp_path, monkeypatch):
    def unreachable(*_):
        raise Fault(Reason.STORAGE_ERROR, "the bucket does not answer")

    written = job(saved(tmp_path / "a.csv", table()), accept=COMPARE)
    published(written, tmp_path / "out")
    monkeypatch.setattr(Scorer, "readers", unreachable)
    with pytest.raises(Fault, match="does not answer"):
        published(written, tmp_path / "out")


def noisy(rows=1000, seed=0, days=(0, 100)):
    """A deep model scores an RMSE near 0 on those of these rows that it was trained on, and near 1.15 on others."""
    random = np.random.default_rng(seed)
    a, b, noise = random.normal(size=(3, rows)).round(4)
    return pl.DataFrame({"a": a, "b": b, "day": random.integers(*days, rows), "y": (a + noise).round(4)})


def after(day):
    return {"split": {"after": {"column": "day", "value": day}}}


@pytest.fixture(params=["recorded", "a small sample of rows", "no sample of rows", "no inputs"])
def runs(request, tmp_path, monkeypatch):
    """Publishes a deep model, as one that records less and less, and then gates shallow ones, which are better."""
    out = tmp_path / "out"
    if request.param == "a small sample of rows":
        monkeypatch.setattr(row_sample, "_SIZE", 500)

    class Runs:
        kind = request.param

        def first(self, train, data=None):
            for path in tmp_path.rglob("*.csv"):
                os.utime(path, (time.time() - 60,) * 2)
            result = published(job(train, data, params={"max_depth": 14, "n_estimators": 30}), out)
            if self.kind in ("no sample of rows", "no inputs"):
                for path in out.rglob("training-rows.json"):
                    path.unlink()
            if self.kind == "no inputs":
                next(out.rglob("inputs.json")).unlink()
                (out / "latest.json").write_text(result.model_copy(update={"inputs_uri": None}).model_dump_json())
            return result

        def next(self, train, data=None):
            return published(job(train, data, params={"max_depth": 2, "n_estimators": 15}, accept=COMPARE), out, 2)

    return Runs()


def assert_fair(result, rows=None):
    assert result.accepted, result.verdict
    assert result.baseline.metrics["rmse"] > 1
    assert rows is None or result.baseline.rows == rows


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, after(60)),
        (after(80), after(60)),
        (after(60), {}),
        ({"exclude": ["b"]}, {}),
        ({}, {"split": {"key": ["b"]}}),
    ],
)
def test_the_current_model_gets_no_credit_for_rows_that_it_was_trained_on(old, new, runs, tmp_path):
    path = saved(tmp_path / "a.csv", noisy(4000))
    runs.first(path, old)
    result = runs.next(path, new)
    assert_fair(result)
    assert result.baseline.rows < result.rows.evaluation * 0.6
    assert result.baseline.compared_with["rmse"] < result.baseline.metrics["rmse"]


def test_rows_appended_to_a_file_do_not_make_its_old_rows_new(runs, tmp_path):
    path = saved(tmp_path / "a.csv", noisy(4000))
    runs.first(path)
    assert_fair(runs.next(saved(path, pl.concat([noisy(4000), noisy(100, 1)])), after(60)))


def test_old_training_files_are_no_evaluation_files_and_new_ones_unlock_the_gate(runs, tmp_path):
    a, b, c = (saved(tmp_path / f"in/{name}.csv", noisy(seed=seed)) for seed, name in enumerate("abc"))
    runs.first([a, b], {"evaluation": c})
    assert_cannot_judge(runs.next([a, c], {"evaluation": b}), "was trained on all these evaluation rows")
    d = saved(tmp_path / "in/d.csv", noisy(seed=3))
    assert_fair(runs.next([a, c], {"evaluation": [b, d]}), rows=1000)


def test_the_same_evaluation_files_are_compared_whole(runs, tmp_path):
    a, b = (saved(tmp_path / f"{name}.csv", noisy(seed=seed)) for seed, name in enumerate("ab"))
    first = runs.first(a, {"evaluation": b})
    result = runs.next(saved(a, noisy(seed=2)), {"evaluation": b})
    assert_fair(result, rows=1000)
    assert result.baseline.metrics == pytest.approx(first.metrics)


def test_a_window_is_compared_on_the_files_that_it_was_not_trained_on(runs, tmp_path):
    for month in range(3):
        saved(tmp_path / f"in/{month}.csv", noisy(seed=month))
    runs.first(tmp_path / "in", {"window": {"train": 2}})
    saved(tmp_path / "in/3.csv", noisy(seed=3))
    result = runs.next(tmp_path / "in", {"window": {"train": 1, "evaluation": 3}})
    assert_fair(result, rows=1000 if runs.kind == "no inputs" else 2000)


def test_a_few_new_rows_are_enough_after_a_split_by_fraction(runs, tmp_path):
    saved(tmp_path / "in/a.csv", noisy())
    runs.first(tmp_path / "in")
    saved(tmp_path / "in/b.csv", noisy(100, 1, days=(100, 110)))
    assert runs.next(tmp_path / "in", after(100)).baseline.rows == 100


def test_too_few_unseen_rows_are_refused(runs, tmp_path):
    path = saved(tmp_path / "a.csv", noisy())
    runs.first(path)
    assert_cannot_judge(runs.next(path, after(95)), "accept.minRows is 30")


@pytest.mark.parametrize("runs", ["recorded", "a small sample of rows"], indirect=True)
def test_training_rows_are_known_again_in_other_files(runs, tmp_path):
    a, b, c = (saved(tmp_path / f"{name}.csv", noisy(seed=seed)) for seed, name in enumerate("abc"))
    runs.first([a, b], {"evaluation": c})
    export = saved(tmp_path / "export.parquet", noisy(seed=1).reverse())
    assert_cannot_judge(runs.next(a, {"evaluation": export}), "was trained on all these")
    assert_fair(runs.next(a, {"evaluation": saved(b, pl.concat([noisy(seed=1), noisy(seed=5)]))}))


@pytest.mark.parametrize("values", [20, 40])
def test_fresh_rows_that_equal_training_rows_by_chance_are_compared_too(values, tmp_path):
    def month(number):
        random = np.random.default_rng(number)
        rows = pl.DataFrame(random.integers(0, values, (3000, 3)), schema=["a", "b", "c"])
        saved(tmp_path / f"in/{number}.csv", rows.with_columns(y=pl.col("a") > random.uniform(0, values, 3000)))

    written = job(tmp_path / "in", {"window": {"train": 1}}, task="classification", accept=COMPARE)
    month(1)
    month(2)
    first = published(written, tmp_path / "out")
    month(3)
    baseline = published(written, tmp_path / "out", 2).baseline
    assert baseline.rows == 3000
    assert baseline.metrics["auc"] == pytest.approx(first.metrics["auc"], abs=0.025)


def test_a_file_rewritten_with_its_size_and_time_is_another_file(tmp_path):
    def write(name, seed):
        rows = noisy(seed=seed).select(pl.all() + 500).cast(pl.Float64).write_csv(float_precision=4)
        os.utime(saved(tmp_path / name, rows), (1e9, 1e9))
        return tmp_path / name

    written = job(write("a.csv", 0), {"evaluation": write("b.csv", 1)}, accept=COMPARE)
    published(written, tmp_path / "out")
    write("a.csv", 1)
    write("b.csv", 0)
    assert_cannot_judge(published(written, tmp_path / "out"), "was trained on all these")


@pytest.mark.parametrize("has_ids", [False, True])
def test_equal_rows_are_compared_as_the_current_model_dealt_them(has_ids, tmp_path):
    records = Population(10, 2).draw(9000, 0).with_row_index("id")
    records = records if has_ids else records.drop("id")
    data, params = {"features": [f"column_{at}" for at in range(10)]}, {"max_depth": 12, "n_estimators": 20}
    saved(tmp_path / "in/b.csv", records[:8000])
    first = published(job(tmp_path / "in", data, params=params), tmp_path / "out")
    saved(tmp_path / "in/a.csv", records[8000:])
    same, reseeded = (
        published(job(tmp_path / "in", data, seed=seed, accept=COMPARE | {"threshold": 0}), tmp_path / "out", 2)
        for seed in (0, 1)
    )
    assert same.baseline.rows == same.rows.evaluation
    assert reseeded.baseline.rows == pytest.approx(reseeded.rows.evaluation / 5, rel=0.2)
    for result in (same, reseeded):
        assert result.baseline.metrics["rmse"] == pytest.approx(first.metrics["rmse"], rel=0.06)


def test_the_inputs_are_recorded(tmp_path):
    a, b = saved(tmp_path / "a.csv", table()), saved(tmp_path / "b.csv", table(50, 1))
    files = json.loads(Path(published(job(a, {"evaluation": b}), tmp_path / "out").inputs_uri).read_text())["files"]
    assert [(each["location"], each["side"], each["size"]) for each in files] == [
        (str(a), "train", a.stat().st_size),
        (str(b), "evaluation", b.stat().st_size),
    ]
    assert all(each["version"] for each in files)
