"""What is published beside a model's numbers: its warnings, a report however broken, and its kind."""

import json
import sys
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
import xgboost

from tests.job.support import identity, job, plan_of, predictions, published, real, saved, table, trained
from tests.job.test_report import Page
from tests.job.test_tasks import synthetic
from xgbjob.commands import terminal
from xgbjob.publishing.publisher import Publisher
from xgbjob.publishing.run_store import RunStore, encode
from xgbjob_api.faults import Fault, Reason

REPORT = "xgbjob.publishing.report"
SECTIONS = {"Predicted against actual", "Learning curve", "Feature importance", "Sample predictions"}


@pytest.fixture
def written(tmp_path):
    return job(saved(tmp_path / "a.csv", table()), params={"n_estimators": 3})


def publish(written, model, folder):
    return Publisher(RunStore(str(folder)), "run", identity(), "", time.monotonic()).publish(plan_of(written), model, 0)


def test_warnings_are_kept_whole_and_stay_text(written, tmp_path):
    warnings = ["<script>alert(1)</script> & {{ 7 * 7 }}", "naïve " * 2000]
    model = replace(trained(written), warnings=[*warnings, warnings[0], "a\x1b[2J\udcff.csv"])
    result = publish(written, model, tmp_path)
    assert json.loads(encode(result))["warnings"] == [*warnings, r"a\x1b[2J\udcff.csv"]
    page = Page(result.report_uri)
    assert "script" not in page.tags
    assert [page.text.count(warning) for warning in warnings] == [1, 1]


@pytest.mark.parametrize("validation", [None, 0, 32])
def test_rows_that_were_held_back_are_shown(validation, written, tmp_path, capsys):
    model = trained(written)
    result = publish(written, replace(model, rows=model.rows.model_copy(update={"validation": validation})), tmp_path)
    terminal.print_result(result)
    assert ("(32 of them held back" in capsys.readouterr().out) == bool(validation)
    assert ("held back for early stopping32" in Page(result.report_uri).text) == bool(validation)


@pytest.mark.parametrize(
    ("broken", "error", "lost"),
    [
        ("charts.learning_curve", ValueError("<img src=x>"), {"Learning curve"}),
        ("charts.importance", pl.exceptions.PanicException("<img src=x>"), {"Feature importance"}),
        ("charts.Figure", MemoryError("<img src=x>"), SECTIONS - {"Sample predictions"}),
        ("page._decoded", IndexError("<img src=x>"), {"Sample predictions"}),
        ("chart_choice", None, SECTIONS - {"Sample predictions"}),
        ("page", None, {"Sample predictions"}),
    ],
)
def test_a_broken_report_costs_only_the_part_that_broke(broken, error, lost, written, tmp_path, monkeypatch):
    if error:
        monkeypatch.setattr(f"{REPORT}.{broken}", Mock(side_effect=error))
    else:
        monkeypatch.setitem(sys.modules, f"{REPORT}.{broken}", None)
    result = published(written, tmp_path / "out")
    assert len(predictions(tmp_path / "out", tmp_path / "a.csv", tmp_path)) == 400
    assert type(error or ModuleNotFoundError()).__name__ in result.warnings[0]
    page = Page(result.report_uri)
    assert {section for section in SECTIONS if section not in page.text} == lost
    assert all(warning in page.text for warning in result.warnings)
    assert "img" not in page.tags


def test_a_report_that_cannot_be_stored_fails_the_attempt(written, tmp_path, monkeypatch):
    def write(_store, path, _data):
        if path.endswith(".html"):
            raise Fault(Reason.STORAGE_ERROR, "the bucket is away")

    monkeypatch.setattr(RunStore, "write", write)
    with pytest.raises(Fault, match="the bucket is away"):
        published(written, tmp_path / "out")


def as_a_server_loads(path):
    """A model server is not told the task, and goes by the TypeError."""
    for estimator in (xgboost.XGBRegressor(), xgboost.XGBClassifier()):
        try:
            estimator.load_model(path)
        except TypeError:
            continue
        return estimator
    return None


@pytest.mark.parametrize("features", [["x", "n"], ["x", "colour"]])
@pytest.mark.parametrize(
    ("task", "rows", "kind"),
    [
        ("regression", "y > -99", xgboost.XGBRegressor),
        ("classification", "y > -99", xgboost.XGBClassifier),
        ("classification", "y > 0", xgboost.XGBClassifier),
        ("ranking", "y > -99", xgboost.XGBRanker),
    ],
)
def test_scikit_learns_classes_load_a_model_as_what_it_is(task, rows, kind, features, tmp_path):
    path = saved(tmp_path / "a.parquet", frame := synthetic(task))
    data = {"group": "query", "filter": rows, "features": features}
    result = published(job(path, data, task=task, params={"n_estimators": 5}), tmp_path / "out")
    expected = predictions(tmp_path / "out", path, tmp_path)
    inputs = frame.select(features).with_columns(pl.col(pl.String).cast(pl.Categorical)).to_pandas()

    (own := kind()).load_model(Path(result.model_uri))
    for estimator in (own, as_a_server_loads(result.model_uri)):
        found = estimator.predict(inputs)
        if classes := result.signature.classes:
            found = np.array(classes)[found]
            assert estimator.predict_proba(inputs) == pytest.approx(expected.select("^probability_.*$").to_numpy())
        assert found.tolist() == expected["prediction"].to_list()


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail.Exception), ("", pytest.skip.Exception)])
def test_a_missing_public_data_set_fails_in_ci(ci, outcome, monkeypatch):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as caught:
        real("no/such.csv")
    assert caught.type is outcome
