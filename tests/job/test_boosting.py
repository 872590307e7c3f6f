import numpy as np
import pytest
import xgboost

from xgbjob.evaluation import metrics
from xgbjob.evaluation.metrics import Scored
from xgbjob.evaluation.tasks import default_metric, metric_named, task_named
from xgbjob.training.boosting import EarlyStopping, Learner, boost
from xgbjob_api.metrics import METRICS
from xgbjob_api.params import OBJECTIVES


def learner():
    random = np.random.default_rng(0)
    features = random.normal(size=(600, 3))
    labels = features[:, 0] + random.normal(size=600)
    train = xgboost.QuantileDMatrix(features[:400], labels[:400])
    validation = xgboost.QuantileDMatrix(features[400:], labels[400:], ref=train)
    return Learner(xgboost.Booster({}, [train, validation]), train, validation)


def test_early_stopping_agrees_with_xgboosts_own():
    ours, stopping = learner(), EarlyStopping(metric_named("rmse"), 4)
    boost([ours], 100, [stopping])
    theirs = xgboost.train(
        {}, ours.train, 100, evals=[(ours.validation, "v")], early_stopping_rounds=4, verbose_eval=False
    )
    assert (stopping.rounds, stopping.score) == (theirs.best_iteration + 1, theirs.best_score)
    assert ours.booster.num_boosted_rounds() == theirs.num_boosted_rounds() < 100


def test_a_stopped_learner_goes_on_to_the_same_model():
    whole, resumed, seen = learner(), learner(), []
    boost([whole], 8, [])
    boost([resumed], 8, [lambda state: state.done == 3])
    boost([resumed], 8, [lambda state: seen.append(state.done)])
    assert seen == [4, 5, 6, 7, 8]
    assert resumed.booster.save_raw() == whole.booster.save_raw()


@pytest.mark.parametrize("name", METRICS)
def test_a_task_has_the_manifests_metrics_and_a_default_for_each_objective(name):
    task = task_named(name)
    assert tuple(metric.name for metric in task.metrics) == METRICS[name]
    for objective in OBJECTIVES[name]:
        classes = [0, 1] if objective.startswith("binary") else [0, 1, 2]
        assert default_metric(task.objective({"objective": objective}, classes)["objective"]).metric in task.metrics


@pytest.mark.parametrize("name", METRICS)
def test_merged_parts_give_the_metrics_of_the_whole_and_the_truth_is_better_than_a_guess(name):
    random, wanted = np.random.default_rng(0), task_named(name).metrics
    labels, guesses, queries = random.integers(0, 2, 900).astype(float), random.random(900), np.arange(900) // 10
    parts = [Scored(labels[at], guesses[at], queries[at]) for at in (slice(10), slice(10, 700), slice(700, None))]
    merged = metrics.merge(wanted, [metrics.partials(wanted, part) for part in parts]).metrics
    for metric in wanted:
        assert merged[metric.name] == pytest.approx(metric.of(Scored(labels, guesses, queries)))
        assert metric.is_better(metric.of(Scored(labels, labels, queries)), merged[metric.name])
