"""The manifest's rules, the recipes' defaults, and the training hash."""

import pytest

from tests.job.support import ROOT, identity, job, refusal
from xgbjob_api import crd, generate
from xgbjob_api.defaults import with_defaults
from xgbjob_api.runs import training_hash
from xgbjob_api.spec import JobSpec


def filled(**fields):
    return with_defaults(JobSpec.parse(job("a.csv", **fields)))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"data": {"lable": "y"}}, "spec.data: unknown field 'lable'; did you mean 'label'?"),
        ({"early_stopping_rounds": 3}, "did you mean 'earlyStoppingRounds'?"),
        ({"params": {"learnig_rate": 1}}, "did you mean 'learning_rate'?"),
        ({"params": {"subsample": 2}}, "subsample: should be less than or equal to 1"),
        ({"params": {"max_depth": True}}, "max_depth"),
        ({"params": {"eta": 1, "learning_rate": 1}}, "given twice"),
        ({"params": {"missing": 0.0}}, "nullValues"),
        ({"params": {"use_gpu": True}}, "executors.gpus"),
        ({"params": {"objective": "binary:logistic"}}, "not an objective for regression"),
        ({"params": {"eta": 1}, "tuning": {"grid": {"eta": [1]}}}, "in both params and tuning.grid"),
        ({"tuning": {"grid": {"depth": [1]}}}, "unknown parameter 'depth'"),
        ({"tuning": {"grid": {"max_depth": list(range(40)), "gamma": list(range(40))}}}, "1,600 combinations"),
        ({"tuning": {"trials": 5}}, "only for strategy auto"),
        ({"data": {"label": None}}, "data.label is required"),
        ({"data": {"evaluation": "b.csv", "split": {"fraction": 0.5}}}, "only one of"),
        ({"data": {"evaluation": "s4://a/b"}}, "s4:// cannot be used"),
        ({"data": {"evaluation": "s3://key:secret@a/b"}}, "may not hold credentials"),
        ({"data": {"evaluation": "pvc://a/../b"}}, "'..'"),
        ({"data": {"evaluation": "sample://fares"}}, "did you mean 'sample://fare'?"),
        ({"data": {"csv": {"encoding": "klingon"}}}, "not a text encoding"),
        ({"output": {"uri": "https://example.test/a"}}, "https:// cannot be used"),
        ({"task": "ranking"}, "requires data.group"),
        ({"accept": {"metric": "auc", "threshold": 1}}, "regression has no auc"),
        ({"seed": "1"}, "spec.seed"),
    ],
)
def test_a_faulty_spec_is_refused_by_its_field(fields, cause):
    message = refusal(filled, **fields)
    assert cause in message
    assert "secret" not in message


def test_older_spellings_are_understood():
    params = {"num_round": 7, "eta": "1e-2", "lambda": 2, "tree_method": "gpu_hist"}
    assert filled(params=params).params == {
        "n_estimators": 7,
        "learning_rate": 0.01,
        "reg_lambda": 2,
        "tree_method": "hist",
    }


def test_params_merge_with_the_recipes_and_leave_its_grid():
    assert filled(recipe="fare", params={"eta": 0.1}).params == filled(recipe="fare").params | {"learning_rate": 0.1}
    assert filled(recipe="rental", params={"max_depth": 3}).tuning.grid == {"n_estimators": [10, 100]}
    assert filled(recipe="rental", params={"max_depth": 3, "num_round": 5}).tuning.strategy == "none"
    assert "max_depth" not in filled(recipe="fare", tuning={"grid": {"max_depth": [2, 3]}}).params
    assert filled(recipe="fare", tuning={"strategy": "auto"}, params={"gamma": 2}).params == {"gamma": 2}


def test_strategy_grid_needs_a_grid_from_the_job_or_its_recipe():
    assert filled(recipe="rental", tuning={"strategy": "grid"}).tuning.grid == filled(recipe="rental").tuning.grid
    for fields in ({"recipe": "fare"}, {}):
        assert "tuning.grid is required" in refusal(filled, **fields, tuning={"strategy": "grid"})


def test_the_split_defaults_only_where_there_are_no_evaluation_files():
    assert [filled(recipe=name).data.split.fraction for name in ("fare", "rental")] == [0.2, 0.3]
    assert filled(recipe="rental", data={"evaluation": "b.csv"}).data.split is None


def test_the_training_hash_covers_only_what_shapes_the_model():
    def hashed(**fields):
        return training_hash(JobSpec.parse(job("a.csv", recipe="fare", **fields)))

    # If this changes, an upgrade retrains every job.
    assert hashed(params={"eta": 0.1, "max_depth": 3}, data={"filter": "a > 1"}) == "v1-fdc57424b1787ab2"
    harmless = [{"executors": {"instances": 4}}, {"accept": {"threshold": 1}}, {"device": "cuda"}, {"image": None}]
    harmless += [{"retrain": {"schedule": "@daily", "timeZone": "Asia/Tokyo", "token": ""}}]
    assert {hashed(**fields) for fields in harmless} == {hashed()}
    shaping = [{}, {"seed": 1}, {"image": "a"}, {"params": {"gamma": 0}}, {"output": {"uri": "b"}}]
    shaping += [{"retrain": {"token": token}} for token in "ab"]
    assert len({hashed(**fields) for fields in shaping}) == len(shaping)


def test_long_names_with_a_common_start_get_short_distinct_run_ids():
    first, second = (identity(name="a.b" * 80 + end, uid="u").id for end in "xy")
    assert first != second
    assert len(first) < 45


def test_generated_files_are_fresh():
    for path, content in generate.generated_files().items():
        assert (ROOT / path).read_text() == content, "run `make generate`"


def test_every_field_of_the_crd_is_described():
    def undescribed(node, path):
        for name, field in node.get("properties", {}).items():
            yield from [] if field.get("description") else [f"{path}.{name}"]
            yield from undescribed(field.get("items", field), f"{path}.{name}")

    assert not list(undescribed(crd.definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"], ""))
