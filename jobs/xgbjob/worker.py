"""One worker's part of a run: read, tune, train, evaluate. One worker takes the same path as many."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from xgbjob.baseline import BaselinePlan
from xgbjob.dataset import folds, ordering
from xgbjob.dataset.loading import Shard, load
from xgbjob.dataset.scratch import Scratch
from xgbjob.dataset.statistics import ReportStatistics, profile
from xgbjob.distributed import collective
from xgbjob.distributed.worker_context import WorkerContext
from xgbjob.evaluation.gate import Incomparable
from xgbjob.evaluation.metrics import Evaluation
from xgbjob.evaluation.tasks import task_named
from xgbjob.model.lineage import RowSample
from xgbjob.plan import Plan
from xgbjob.progress import StageTimer
from xgbjob.training import allocator, comparison, memory, scoring
from xgbjob.training.devices import Device, open_device
from xgbjob.training.errors import as_fault
from xgbjob.training.matrices import MatrixBuilder
from xgbjob.training.parameters import ROUNDS, Params, objective_of
from xgbjob.training.trainer import Trainer
from xgbjob.tuning.search import tune
from xgbjob_api.result import Baseline, RowCounts, Search, Signature, Stage
from xgbjob_api.runtime import DeviceKind
from xgbjob_api.spec import JobSpec


@dataclass(frozen=True)
class Trained:
    """What the first worker hands to the driver."""

    model: bytes
    signature: Signature
    params: dict[str, Any]
    search: Search | None
    evaluation: Evaluation
    baseline: Baseline | Incomparable | None
    rows: RowCounts
    unreadable_values: dict[str, int]
    training_rows: RowSample | None
    statistics: ReportStatistics
    device: DeviceKind
    device_name: str
    workers: int
    seconds: dict[Stage, float]
    peak_memory_bytes: int
    spilled_bytes: int
    warnings: tuple[str, ...]


def run_worker(plan: Plan, context: WorkerContext) -> Trained | None:
    """What the barrier stage runs."""
    try:
        return work(plan, open_device(plan.spec.training_device, context.gpu, context.scratch), context)
    except Exception as error:
        if fault := as_fault(error):
            raise fault from None
        raise


def work(plan: Plan, device: Device, context: WorkerContext) -> Trained | None:
    """Call it inside XGBoost's collective. Only the first worker returns anything."""
    spec, stage, by_time = plan.spec, StageTimer(context.on_progress), plan.feature_plan.after is not None
    scratch = Scratch(context.scratch, context.scratch_bytes)
    device.check_peers()
    with stage("load") as advance, ThreadPoolExecutor(1) as background:
        warm = background.submit(device.warm_up)
        shard = load(plan, memory.make_spool(context, scratch, device), context.threads, advance)
        found = profile(shard.train, shard.counts.train, context.threads)
        if is_ordered := _ordering_pays(spec, shard, device):
            order = ordering.ZOrder(found.pilot_sample, shard.signature.features, context.threads, stage.heartbeat)
            with allocator.reusing_freed():
                shard = replace(shard, train=order.sorted(shard.train), evaluation=order.sorted(shard.evaluation))
        allocator.release_freed()
        warm.result()

    signature = shard.signature
    external = memory.external_memory(spec, signature, len(shard.train), found.densities, context, scratch, device)
    # Rows in their files' order get exactly plain XGBoost's bins.
    condenses = all(collective.all_gather(is_ordered)) and not plan.feature_plan.weight
    builder = MatrixBuilder(shard.train, signature, device, context.threads, external, stage.heartbeat, condenses)
    trainer = Trainer(builder, spec.seed)
    params: Params = spec.params
    search = None
    if spec.tuning.strategy != "none":
        with stage("tune") as advance:
            params, search = tune(spec, trainer, folds.k_fold(shard.train, spec.tuning.folds, by_time), advance)
    with stage("train") as advance:
        patience = spec.early_stopping_rounds
        holdout = folds.holdout(shard.train, by_time) if patience else None
        booster = trainer.fit(params, (holdout, patience) if holdout and patience else None, advance)
    with stage("transform") as advance:
        transformed = scoring.transform(booster, shard, device, advance)
    with stage("evaluate"):
        evaluation = scoring.evaluate(transformed.predicted, signature)
        baseline: Baseline | Incomparable | None = plan.baseline if isinstance(plan.baseline, Incomparable) else None
        if isinstance(plan.baseline, BaselinePlan) and spec.accept:
            baseline = comparison.compare(transformed.predicted, shard, plan.baseline, spec.accept.min_rows)

    peaks, spilled = zip(
        *collective.all_gather((memory.peak_memory(), external.peak_bytes if external else 0)), strict=True
    )
    if evaluation is None:
        return None
    used = {**params, "objective": objective_of(params, signature), ROUNDS: booster.num_boosted_rounds()}
    return Trained(
        bytes(booster.save_raw("ubj")),
        signature,
        dict(sorted(used.items())),
        search,
        evaluation,
        baseline,
        shard.counts.model_copy(update={"validation": holdout.validation_rows if holdout else None}),
        shard.unreadable_values,
        shard.training_rows,
        ReportStatistics(found.columns, found.report_sample, transformed.sample, transformed.means),
        device.kind,
        device.name,
        collective.world_size(),
        stage.seconds,
        max(peaks),
        sum(spilled),
        shard.warnings,
    )


def _ordering_pays(spec: JobSpec, shard: Shard, device: Device) -> bool:
    """A ranker's rows stay in the order of their queries."""
    rounds = spec.params[ROUNDS] if spec.tuning.strategy == "none" else math.inf
    pays = ordering.pays(len(shard.train), len(shard.signature.features), rounds)
    return pays and device.uses_host_memory and not task_named(spec.task).has_queries
