"""Every reported metric is that of the published model on all evaluation rows, however many workers there are."""

import numpy as np
import polars as pl
import pytest
import xgboost
from sklearn import metrics as sk

from tests.job.support import job, predictions, published, real, refusal, saved, table, trained

MQ_COLUMNS = ["relevance", "query", *(f"f{n}" for n in range(46))]
PARAMS = {"max_depth": 4, "learning_rate": 0.1, "n_estimators": 40}


def reference(scored, result):
    """The metrics, by scikit-learn or by their definition, from the output of `xgbjob predict`."""
    signature = result.signature
    if signature.task == "classification":
        names = sorted(map(str, signature.classes))
        actual = scored[signature.label].cast(pl.String).to_numpy()
        chances = scored.select(f"probability_{name}" for name in names).to_numpy()
        return {
            "auc": np.mean([sk.roc_auc_score(actual == n, chances[:, i]) for i, n in enumerate(names) if n in actual]),
            "logloss": sk.log_loss(actual, chances, labels=names),
            "accuracy": sk.accuracy_score(actual, scored["prediction"].cast(pl.String)),
        }
    scored = scored.with_columns(actual=pl.col(signature.label).cast(pl.Float64))
    if signature.task == "regression":
        pair = scored["actual"], scored["prediction"]
        return {
            "rmse": sk.root_mean_squared_error(*pair),
            "mae": sk.mean_absolute_error(*pair),
            "r2": sk.r2_score(*pair),
        }
    queries = [(rows["actual"].to_numpy(), rows["prediction"].to_numpy()) for _, rows in scored.group_by("query")]
    return {
        "ndcg": np.mean([sk.ndcg_score([2**y - 1], [score]) if y.any() else 1 for y, score in queries]),
        "map": np.mean([sk.average_precision_score(y > 0, score) if y.any() else 1 for y, score in queries]),
    }


def plain_xgboost(train, evaluation, result):
    """The task's score for XGBoost alone, with the same parameters."""
    signature = result.signature
    both = pl.concat([train, evaluation]).to_pandas()
    label = both[signature.label]
    label = label.map({name: code for code, name in enumerate(signature.classes)}) if signature.classes else label
    features = both[[feature.column for feature in signature.features]]
    features = features.astype({f.column: "category" for f in signature.features if f.categories})
    query = both["query"] if signature.task == "ranking" else None
    fit, check = (
        xgboost.DMatrix(
            features[rows], label[rows], qid=None if query is None else query[rows], enable_categorical=True
        )
        for rows in (slice(train.height), slice(train.height, None))
    )
    params = {name: value for name, value in result.params.items() if name != "n_estimators"} | {"nthread": 1}
    params |= {"num_class": len(signature.classes)} if params["objective"].startswith("multi") else {}
    params |= {"eval_metric": "ndcg"} if query is not None else {}
    return float(xgboost.train(params, fit, PARAMS["n_estimators"]).eval(check).rpartition(":")[2])


def synthetic(task):
    rows = table(1200).with_columns(query=pl.row_index() // 12)
    labels = {"classification": pl.when(pl.col("y") > 9).then(7).when(pl.col("y") > 1).then(3).otherwise(-1)}
    labels["ranking"] = (pl.col("y") / 5).clip(0, 3).floor()
    return rows.with_columns(y=labels.get(task, pl.col("y")))


CASES = {
    "bank": (
        "classification",
        "y",
        lambda: pl.read_csv(real("tables/bank-additional.csv"), separator=";", infer_schema_length=None),
    ),
    "wine": (
        "classification",
        "quality",
        lambda: pl.read_csv(real("tables/winequality-red.csv"), separator=";", infer_schema_length=None),
    ),
    "housing": ("regression", "median_house_value", lambda: pl.read_csv(real("tables/california_housing.csv"))),
    "mq2008": (
        "ranking",
        "relevance",
        lambda: pl.read_csv(real("tables/mq2008.test"), has_header=False, new_columns=MQ_COLUMNS),
    ),
    **{task: (task, "y", lambda task=task: synthetic(task)) for task in ("regression", "classification", "ranking")},
}


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("case", CASES)
def test_metrics_are_exact_and_as_good_as_plain_xgboosts(case, workers, tmp_path):
    task, label, read = CASES[case]
    rows = read()
    held_out = (pl.col("query").rank("dense") if task == "ranking" else pl.row_index()) % 4 == 0
    train, evaluation = rows.filter(~held_out), rows.filter(held_out)
    # Sorted by label, each worker's own AUC is meaningless, and every query is spread over the workers.
    paths = [saved(tmp_path / f"{name}.csv", side.sort(label)) for name, side in (("a", train), ("b", evaluation))]
    data = {"evaluation": paths[1], "label": label} | ({"group": "query"} if "query" in rows else {})
    result = published(job(paths[0], data, task=task, params=PARAMS), tmp_path / "models", workers)

    assert result.metrics == pytest.approx(
        reference(predictions(tmp_path / "models", paths[1], tmp_path), result), 1e-5
    )
    plain = plain_xgboost(train, evaluation, result)
    if task == "ranking":
        assert result.metrics["ndcg"] > plain * 0.98
    else:
        assert result.metrics["logloss" if result.signature.classes else "rmse"] < plain * 1.02


@pytest.mark.parametrize(
    ("negative", "positive", "given", "classes"),
    [
        ("no", "yes", None, ["no", "yes"]),
        ("legit", "fraud", "fraud", ["legit", "fraud"]),
        ("yes", "no", False, ["yes", "no"]),
        (False, True, None, ["false", "true"]),
        (2.0, 10.0, None, [2, 10]),
        (2, 1, 1, [2, 1]),
    ],
)
def test_the_model_gives_the_probability_of_the_positive_class(negative, positive, given, classes, tmp_path):
    rows = table().with_columns(y=pl.when(pl.col("x") > 0).then(pl.lit(positive)).otherwise(pl.lit(negative)))
    written = job(
        saved(tmp_path / "a.parquet", rows), {"positiveLabel": given, "features": ["x"]}, task="classification"
    )
    model = trained(written)
    assert model.signature.classes == classes
    assert xgboost.Booster(model_file=bytearray(model.model)).inplace_predict(np.array([[2.0]])) > 0.9


def test_faulty_labels_are_refused(tmp_path):
    path, classify = saved(tmp_path / "a.csv", table()), {"task": "classification"}
    other = saved(tmp_path / "b.csv", "x,n,colour,y\n0,0,mauve,0\n")
    assert "'mauve', which no training row" in refusal(
        trained, job(path, {"label": "colour", "evaluation": other}, **classify), 2
    )
    assert "needs two classes" in refusal(trained, job(path, {"label": "colour", "positiveLabel": "red"}, **classify))
    assert "two or more" in refusal(trained, job(path, {"label": "colour", "filter": "colour = 'red'"}, **classify))
    two = {"label": "colour", "filter": "colour != 'red'", "positiveLabel": "gren"}
    assert "did you mean 'green'" in refusal(trained, job(path, two, **classify))
    assert "whole number from 0 to 31" in refusal(trained, job(path, {"group": "n"}, task="ranking"), 2)
    assert "is the task regression?" in refusal(trained, job(saved(path, table(9000)), **classify))
    assert "label must be" in refusal(trained, job(path, params={"objective": "reg:gamma"}))


def test_queries_stay_whole_through_splits_folds_and_early_stopping(tmp_path):
    path = saved(tmp_path / "a.csv", synthetic("ranking").sample(fraction=1, shuffle=True, seed=0))
    tuned = {"tuning": {"grid": {"max_depth": [1, 3]}}, "earlyStoppingRounds": 3}
    model = trained(job(path, {"group": "query", "weight": "n"}, task="ranking", **tuned), workers=3)
    assert model.rows.train % 12 == model.rows.evaluation % 12 == 0
    assert model.evaluation.metrics["ndcg"] > 0.9
    assert "cuts" in refusal(trained, job(path, {"group": "query", "split": {"key": ["n"]}}, task="ranking"), 2)


def test_weights_shape_the_model(tmp_path):
    rows = pl.concat(
        [table().with_columns(y=0.0, w=3), table().with_columns(y=100.0, w=1), table(1).with_columns(w=-1)]
    )
    other = saved(tmp_path / "b.csv", table().with_columns(y=25.0, w=1))
    model = trained(job(saved(tmp_path / "a.csv", rows), {"weight": "w", "evaluation": other}))
    assert model.evaluation.metrics["rmse"] < 0.01
    assert model.rows.dropped_by == {"badWeight": 1}


@pytest.mark.parametrize("task", ["regression", "classification", "ranking"])
def test_a_worker_with_no_rows_takes_part(task, tmp_path):
    # A small gzip file is one piece, which goes to one worker.
    synthetic(task).write_csv(path := tmp_path / "a.csv.gz", compression="gzip")
    written = job(path, {"group": "query"}, task=task, tuning={"grid": {"max_depth": [1, 3]}}, params={"num_round": 10})
    one, two = trained(written), trained(written, workers=2)
    assert two.evaluation.metrics == pytest.approx(one.evaluation.metrics, rel=0.02)
    assert [trial.score for trial in two.search.trials] == pytest.approx([t.score for t in one.search.trials], rel=0.02)


@pytest.mark.parametrize("classes", [["1", "2", "4+"], ["yes", "no", "NA"]])
def test_a_class_that_may_be_no_class_must_be_declared_or_dropped(classes, tmp_path):
    path = saved(
        tmp_path / "a.csv", table().with_columns(y=pl.col("colour").replace(["red", "green", "blue"], classes))
    )
    assert repr(classes[2]) in refusal(trained, job(path, task="classification"))
    assert len(trained(job(path, {"categorical": ["y"]}, task="classification")).signature.classes) == 3
    assert len(trained(job(path, {"csv": {"nullValues": classes[2:]}}, task="classification")).signature.classes) == 2


@pytest.mark.parametrize(
    "params", [{"objective": "reg:absoluteerror"}, {"objective": "reg:quantileerror", "quantile_alpha": 0.5}]
)
def test_a_file_sorted_and_split_by_time_trains_as_well_on_many_workers(params, tmp_path):
    path = saved(tmp_path / "a.csv", table(4000).with_row_index("t"))
    written = job(path, {"split": {"after": {"column": "t", "value": 1500}}, "exclude": ["t"]}, params=params)
    one, three = (trained(written, workers).evaluation.metrics["mae"] for workers in (1, 3))
    assert three < one * 1.3
