"""A run, from the spec to the published model. The command line and the driver pod both call `run`."""

import importlib
import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from xgbjob.spark.platform import Platform
from xgbjob.spark.session import Session
from xgbjob.storage.store import RunStore, attempt_folder
from xgbjob_api.recipes import with_defaults
from xgbjob_api.result import Progress, Result
from xgbjob_api.runs import RunIdentity, training_fields
from xgbjob_api.spec import JobSpec


@dataclass(frozen=True)
class Outcome:
    result: Result
    unchanged: bool = False
    """Whether an earlier run's result stands, because neither the spec nor the files have changed."""


def run(
    spec: JobSpec,
    identity: RunIdentity,
    platform: Platform,
    on_progress: Callable[[Progress], None],
    *,
    attempt: int = 1,
    may_reuse: bool = True,
) -> Outcome:
    """`spec` is as the user wrote it. Raises a Fault for every failure with a known cause."""
    started = time.monotonic()
    on_progress(Progress(stage="startup"))
    store = RunStore(spec.output.uri)
    latest = store.latest(identity)
    if committed := store.committed(identity.id):
        return _finish(store, committed)

    with Session(platform, identity.id) as session:
        # The heavy libraries load here, while the JVM starts.
        from xgbjob.plan import find_inputs, make_plan
        from xgbjob.publishing import publish
        from xgbjob.spark.stage import train_on_spark

        inputs = find_inputs(spec.data)
        same = latest and (latest.run.training_hash, latest.input_fingerprint)
        if latest and may_reuse and same == (identity.training_hash, inputs.fingerprint):
            return Outcome(latest, unchanged=True)
        plan = make_plan(with_defaults(spec), inputs)

        # Writing this first shows, before any GPU time is spent, that the model can be published.
        folder = attempt_folder(identity, attempt)
        store.write(f"{folder}/spec.json", _provenance(spec))

        loading: list[float] = []

        def relay(progress: Progress) -> None:
            if not loading:
                loading.append(time.monotonic())
                threading.Thread(target=importlib.import_module, args=["xgbjob.report.page"]).start()
            on_progress(progress)

        trained = train_on_spark(session, plan, relay)
        on_progress(Progress(stage="save"))
        result = publish(store, folder, identity, trained, inputs.fingerprint, started, loading[0] - started)
        return _finish(store, store.commit(result))


def _finish(store: RunStore, committed: Result) -> Outcome:
    store.promote(committed)
    return Outcome(committed)


def _provenance(spec: JobSpec) -> bytes:
    """What shaped the model, less the locations: a URL can hold a signature."""
    fields = training_fields(spec) | {"data": spec.data.model_dump(exclude_unset=True, exclude={"train", "evaluation"})}
    return json.dumps(fields, indent=2).encode() + b"\n"
