"""One worker's part of a run: read, tune, train, evaluate. One worker takes the same path as many."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import xgboost

from xgbjob.arrays import Array
from xgbjob.dataset import statistics
from xgbjob.dataset.batch import Batch
from xgbjob.dataset.loading import Shard, load
from xgbjob.distributed import collective
from xgbjob.evaluation.tasks import task_named
from xgbjob.evaluation.tasks.task import Evaluation
from xgbjob.plan import Plan
from xgbjob.progress import Advance, Stages
from xgbjob.training.boosting import ROUNDS, Params, Trainer, score
from xgbjob.training.devices import Device
from xgbjob.tuning import folds
from xgbjob.tuning.grid import Best, CrossValidation, search_grid, winner
from xgbjob_api import result
from xgbjob_api.faults import invalid_data
from xgbjob_api.recipes import recipe_named
from xgbjob_api.result import Progress, Search, Signature, Stage
from xgbjob_api.runtime import DeviceKind


@dataclass(frozen=True)
class Trained:
    """What the first worker hands to the driver."""

    model: bytes
    signature: Signature
    params: dict[str, Any]
    search: Search | None
    evaluation: Evaluation
    baseline: Evaluation | None
    compared_with: Evaluation | None
    """The new model on the baseline's rows."""
    rows: result.RowCounts
    unreadable_values: dict[str, int]
    statistics: statistics.ReportStatistics
    device: DeviceKind
    device_name: str
    workers: int
    seconds: dict[Stage, float]


def work(plan: Plan, device: Device, threads: int, on_progress: Callable[[Progress], None]) -> Trained | None:
    """Call it inside XGBoost's collective. Only the first worker returns anything."""
    stage = Stages(on_progress)
    with ThreadPoolExecutor(1) as background:
        with stage("load") as advance:
            warm = background.submit(device.warm_up)
            shard = load(plan, threads, advance)
            warm.result()
        trainer = Trainer(shard.train, shard.signature, device, threads, plan.spec.seed)
        described = background.submit(statistics.describe, shard.train)
        params, search = plan.spec.params, None
        if plan.spec.tuning.strategy != "none":
            with stage("tune") as advance:
                search = _tune(plan, trainer, advance)
            params = {**params, **winner(search.trials, search.metric)}
        with stage("train") as advance:
            booster = _train(plan, trainer, params, advance)
            device.confirm(booster)
    with stage("transform"):
        scored = [(rows, trainer.predict(booster, rows)) for rows in shard.evaluation if len(rows)]
    with stage("evaluate"):
        evaluation = _evaluate(plan, scored)
        baseline, compared_with = _compare(plan, shard, scored)
        found = statistics.ReportStatistics(
            statistics.summarise(described.result()),
            statistics.sample(shard.train, shard.counts.train),
            statistics.sample(shard.evaluation, shard.counts.evaluation),
            _means(plan, shard, scored),
        )
    if evaluation is None:
        return None
    objective = {"objective": trainer.objective(params)["objective"]}
    return Trained(
        bytes(booster.save_raw("ubj")),
        shard.signature,
        dict(sorted({**params, **objective, ROUNDS: booster.num_boosted_rounds()}.items())),
        search,
        evaluation,
        baseline,
        compared_with,
        shard.counts,
        shard.unreadable_values,
        found,
        device.kind,
        device.name,
        collective.world_size(),
        stage.seconds,
    )


def _tune(plan: Plan, trainer: Trainer, advance: Advance) -> Search:
    spec, tuning = plan.spec, plan.spec.tuning
    cuts = folds.cross_validation(trainer.rows, tuning.folds, by_time=plan.feature_plan.after is not None)
    validation, patience = CrossValidation(trainer, cuts), spec.early_stopping_rounds
    if tuning.grid:
        trials = search_grid(validation, spec.params, tuning.grid, patience, advance)
    else:
        from xgbjob.tuning import auto  # Optuna takes a while to import.

        assert tuning.trials
        trials = auto.search(validation, spec.params, tuning.trials, patience, spec.seed, advance)
    return Search(metric=validation.metric, folds=tuning.folds, trials=trials)


def _train(plan: Plan, trainer: Trainer, params: Params, advance: Advance) -> xgboost.Booster:
    rounds, patience, fold = params[ROUNDS], plan.spec.early_stopping_rounds, None
    if patience:
        cut = folds.holdout(trainer.rows, by_time=plan.feature_plan.after is not None)
        fold = trainer.fold(params, cut.fit, cut.check)
    matrices = [fold.fit, fold.check] if fold else [trainer.matrix(params)]
    booster, best = trainer.booster(params, matrices), Best(task_named(plan.spec.task).score)
    for done in range(1, rounds + 1):
        booster.update(matrices[0], done - 1)
        advance(done, rounds)
        if fold and patience:
            best.offer(done, score(booster, fold))
            if best.is_stale(done, patience):
                break
    return booster[: best.rounds] if fold else booster


def _evaluate(plan: Plan, scored: list[tuple[Batch, Array]]) -> Evaluation | None:
    task, parts = task_named(plan.spec.task), []
    for theirs in collective.broadcast_each(
        [task.measure(rows.label, predictions, rows.query) for rows, predictions in scored]
    ):
        parts += theirs if collective.rank() == 0 else []
    if not parts:
        return None
    evaluation = task.evaluate(parts)
    if not all(map(math.isfinite, evaluation.metrics.values())):
        raise invalid_data("the model's predictions are not numbers; lower params.learning_rate, or rescale the label")
    return evaluation


def _compare(
    plan: Plan, shard: Shard, scored: list[tuple[Batch, Array]]
) -> tuple[Evaluation | None, Evaluation | None]:
    """The current model and the new one, on the evaluation rows that neither was trained on."""
    if not plan.current:
        return None, None
    task, classes = task_named(plan.spec.task), (plan.current[0].classes, shard.signature.classes)
    new = [
        (rows.where(rows.held_out), ours[rows.held_out])
        for rows, ours in scored
        if rows.held_out is not None and rows.held_out.any()
    ]
    current = [(rows, task.translated(rows.baseline, *classes)) for rows, _ in new if rows.baseline is not None]
    return _evaluate(plan, current), _evaluate(plan, new)


def _means(plan: Plan, shard: Shard, scored: list[tuple[Batch, Array]]) -> dict[str, Any]:
    wanted = {plot.feature for plot in recipe_named(plan.spec.recipe).plots if plot.style == "means"}
    return {
        feature.name: statistics.means_by(position, scored)
        for position, feature in enumerate(shard.signature.features)
        if feature.name in wanted and feature.categories is None and plan.spec.task == "regression"
    }
