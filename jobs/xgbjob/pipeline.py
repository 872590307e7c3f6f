"""A run, from the spec to the published model. The command line and the driver pod both call `run`."""

import sys
import time
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from xgbjob.distributed import startup
from xgbjob.distributed.session import Session
from xgbjob.distributed.spark_cluster import SparkCluster
from xgbjob.publishing.run_store import RunStore, attempt_folder
from xgbjob_api.defaults import with_defaults
from xgbjob_api.result import Progress, Result
from xgbjob_api.runs import RunIdentity
from xgbjob_api.spec import JobSpec


@dataclass(frozen=True)
class Outcome:
    result: Result
    unchanged: bool = False
    """Whether an earlier run's result stands, because neither the spec nor the files have changed."""
    latest: Result | None = None
    """What stays the latest, if the gate refused the result."""

    @property
    def refused(self) -> bool:
        """Whether the gate kept the model from becoming the latest. A pin overrules the gate."""
        return not (self.result.accepted or self.result.pinned_by)


def run(
    spec: JobSpec,
    identity: RunIdentity,
    cluster: SparkCluster,
    on_progress: Callable[[Progress], None],
    *,
    attempt: int = 1,
    is_reusable: Callable[[Result], bool] = lambda _: True,
) -> Outcome:
    """`spec` is as the user wrote it. Raises a Fault for every failure with a known cause."""
    started = time.monotonic()
    on_progress(Progress(stage="startup"))
    store = RunStore(spec.output.uri)
    latest = store.latest(identity)
    store.check_is_newest(identity, latest)
    if spec.output.pin:
        return _serve(store, store.pinned(spec.output.pin, by=identity))
    if latest and latest.pinned_by:
        latest = store.unpin(latest, by=identity)
    if committed := store.committed(identity.id):
        return _serve(store, committed)

    startup.limit_threads(cluster.cores)
    with Session(cluster, identity.id, preload=["xgbjob.worker"]) as session, ThreadPoolExecutor(1) as background:
        # The heavy libraries load here, while the JVM starts.
        from xgbjob.distributed.stage import run_stage
        from xgbjob.model.lineage import CurrentModel
        from xgbjob.plan import compares_models, make_plan
        from xgbjob.publishing.publisher import Publisher
        from xgbjob.sources.contents import LocalContents
        from xgbjob.sources.inputs import find_inputs
        from xgbjob.worker import run_worker

        inputs = find_inputs(spec.data)
        contents = LocalContents(inputs)
        is_same = latest and is_reusable(latest) and latest.is_of(identity.training_hash, inputs.fingerprint)
        if latest and is_same and _still_passes(spec, latest) and contents.are_as(latest.input_contents):
            return Outcome(latest, unchanged=True)
        current = CurrentModel.read(store, latest) if latest and compares_models(spec) else None
        plan = make_plan(with_defaults(spec), inputs, current)

        # Writing first shows, before any GPU time is spent, that the model can be published.
        publisher = Publisher(store, attempt_folder(identity, attempt), identity, inputs.fingerprint, started)
        store.announce(identity)
        publisher.record_spec(spec)
        publisher.record_inputs(inputs)

        progress = _ProgressListener(on_progress, background)
        with contents.recording() as recorded:
            trained = run_stage(session, partial(run_worker, plan), progress)
            publisher = replace(publisher, contents=recorded())
        session.release()
        on_progress(Progress(stage="save"))
        return _serve(store, store.commit(publisher.publish(plan, trained, progress.first_at - started)))


def _still_passes(spec: JobSpec, latest: Result) -> bool:
    """`accept` is no part of the training hash, so it may have been tightened since the latest model passed it."""
    from xgbjob.evaluation.gate import judge

    # Release 3088874 had no minRows, and an upgrade alone retrains nothing.
    is_exempt = spec.accept and not latest.inputs_uri and "min_rows" not in spec.accept.model_fields_set
    return judge(spec, latest.metrics, sys.maxsize if is_exempt else latest.rows.evaluation, None)[0]


def _serve(store: RunStore, committed: Result) -> Outcome:
    if Outcome(committed).refused:
        return Outcome(committed, latest=store.latest(committed.run))
    store.promote(committed)
    return Outcome(committed)


@dataclass
class _ProgressListener:
    """Passes the workers' progress on. Once they run, the driver is idle, and loads the plotting library."""

    on_progress: Callable[[Progress], None]
    background: Executor
    first_at: float = 0

    def __call__(self, progress: Progress) -> None:
        if not self.first_at:
            from xgbjob.publishing.report.report import preload

            self.first_at = time.monotonic()
            self.background.submit(preload)
        self.on_progress(progress)
