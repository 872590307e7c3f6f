"""A constraint holds for the column that its author meant."""

import json

import numpy as np
import polars as pl
import pytest
import xgboost

from tests.job.support import job, plan_of, refusal, saved, table, trained

DAY = [f"day_{part}" for part in ("year", "month", "day", "weekday", "hour")]


@pytest.fixture
def path(tmp_path):
    day = pl.date(2024, 1, 1) + pl.duration(days=pl.row_index() * 7 % 300)
    rows = table().select(pl.row_index("tag"), day.alias("day"), pl.col("x").alias("Net Area"), "n", "colour", "y")
    return saved(tmp_path / "a.csv", rows)


def resolved(path, data=None, **params):
    return plan_of(job(path, data, params=params)).spec.params[next(iter(params))]


@pytest.mark.parametrize(
    "signs",
    [
        [0, 0, -1, 0, 0],
        [0, -1, 0, 0],
        [0, 0, 0, 0, 0, -1, 0, 0],
        "(0,0,-1,0,0)",
        " [0, -1, 0, 0] ",
        {"net_area": -1, "day": 0, "tag": 0},
    ],
)
def test_a_direction_lands_on_its_column(signs, path):
    model = trained(job(path, params={"monotone_constraints": signs, "n_estimators": 20}))
    rows = np.array([[2024, 3, 5, 2, 0, area, 5, 1] for area in np.linspace(-2, 2, 20)])
    assert (np.diff(xgboost.Booster(model_file=bytearray(model.model)).inplace_predict(rows)) <= 0).all()
    assert model.params["monotone_constraints"] == {"Net Area": -1}


def test_a_grids_constraints_are_resolved_too(path):
    grid = {"monotone_constraints": [[0, 0, -1, 0, 0], "(0,0,1,0,0)", []], "n_estimators": [10]}
    trials = trained(job(path, tuning={"grid": grid})).search.trials
    assert [trial.params["monotone_constraints"] for trial in trials] == [{"Net Area": -1}, {"Net Area": 1}, {}]
    assert trials[0].score > 1.5 * trials[1].score


def test_positions_follow_the_listed_features(path):
    assert resolved(path, {"features": ["n", "day", "tag"]}, monotone_constraints=[1, 0, -1]) == {"n": 1, "tag": -1}


@pytest.mark.parametrize(
    ("groups", "named"),
    [
        ([[1, 2], [3, 4]], [[*DAY, "Net Area"], ["n", "colour"]]),
        ("[[0, 2, 3]]", [["Net Area", "n"], DAY]),
        ([["DAY", "n"]], [[*DAY, "n"]]),
        ([["day_month", "net area"]], [["day_month", "Net Area"]]),
    ],
)
def test_groups_hold_whole_columns(groups, named, path):
    assert resolved(path, interaction_constraints=groups) == named


def test_no_tree_mixes_groups(path):
    model = trained(job(path, params={"interaction_constraints": [[2, 3], [1, 4]], "n_estimators": 20}))

    def used(node):
        return {node["split"]}.union(*map(used, node["children"])) if "split" in node else set()

    booster = xgboost.Booster(model_file=bytearray(model.model))
    booster.feature_names = [feature.name for feature in model.signature.features]
    trees = [used(json.loads(tree)) for tree in booster.get_dump(dump_format="json")]
    assert {"Net Area", "n"} in trees
    assert all(tree <= {"Net Area", "n"} or tree <= {*DAY, "colour"} for tree in trees)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"monotone_constraints": [0, 1]}, "2 entries for the 5 columns 'tag', 'day'"),
        ({"monotone_constraints": "(0,0,0,0,0,1)"}, "6 entries"),
        ({"monotone_constraints": "(0,2,0,0)"}, "cannot read"),
        ({"monotone_constraints": "up"}, "cannot read"),
        ({"monotone_constraints": [1, 0, 0, 0, 0]}, "'tag', which is a running number"),
        ({"monotone_constraints": {"day": 1}}, "'day_year'"),
        ({"monotone_constraints": {"colour": 1}}, "no order"),
        ({"monotone_constraints": {"n": 1, "N": -1}}, "two directions"),
        ({"interaction_constraints": [[0, 5]]}, "position 5"),
        ({"interaction_constraints": [[-1]]}, "position -1"),
        ({"interaction_constraints": [["y"]]}, "not a feature"),
    ],
)
def test_a_constraint_that_cannot_hold_is_refused_before_any_row_is_read(params, cause, path):
    assert cause in refusal(plan_of, job(path, params=params))


def test_a_length_with_two_meanings_is_refused(tmp_path):
    keys = [(pl.row_index() + at).alias(f"id_{at}") for at in range(4)]
    path = saved(tmp_path / "a.parquet", table().select("x", pl.date(2024, 1, pl.col("n") + 1), *keys, "y"))
    assert "ambiguous" in refusal(resolved, path, monotone_constraints=[0, 1, 0, 0, 0, 0])
    assert resolved(path, monotone_constraints=[1, 0, 0, 0, 0, 0]) == {"x": 1}


def test_a_list_counts_as_one_column_or_as_its_positions(tmp_path):
    path = saved(tmp_path / "a.parquet", table().select(pl.concat_list("x", "n", -pl.col("x")).alias("v"), "n", "y"))
    whole = ["v_0", "v_1", "v_2"]
    assert resolved(path, monotone_constraints=[0, 1]) == {"n": 1}
    assert resolved(path, monotone_constraints=[0, 1, 0, 0]) == {"v_1": 1}
    assert resolved(path, monotone_constraints={"V": -1}) == dict.fromkeys(whole, -1)
    assert resolved(path, interaction_constraints=[[0], [1]]) == [whole, ["n"]]
    for features in (["v"], [*whole, "n"]):
        assert resolved(path, {"features": features}, interaction_constraints=[[0, 2]]) == [["v_0", "v_2"]]
