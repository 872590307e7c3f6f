"""Runs jobs for tests: through the real command, or, for speed, with threads in the place of Spark's tasks."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xgboost

from xgbjob.commands import cli
from xgbjob.dataset.batch import concatenate
from xgbjob.dataset.loading import load
from xgbjob.dataset.scratch import Scratch
from xgbjob.dataset.spool import Spool
from xgbjob.dataset.store import BatchStore
from xgbjob.distributed import collective
from xgbjob.distributed.worker_context import WorkerContext
from xgbjob.model.lineage import CurrentModel
from xgbjob.model.output_folder import LATEST
from xgbjob.plan import compares_models, make_plan
from xgbjob.publishing.publisher import Publisher
from xgbjob.publishing.run_store import RunStore, attempt_folder
from xgbjob.sources.inputs import find_inputs
from xgbjob.training.devices import Device
from xgbjob.training.errors import as_fault
from xgbjob.worker import work
from xgbjob_api.defaults import with_defaults
from xgbjob_api.faults import Fault
from xgbjob_api.runs import RunIdentity, training_hash
from xgbjob_api.spec import API_VERSION, KIND, JobSpec

ROOT = Path(__file__).parents[2]
REAL_DATA = ROOT.parent / "shared/data"
AMPLE = 2**40


def real(name):
    if not (REAL_DATA / name).exists():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"the public data set {name} is not in ../shared/data")
    return str(REAL_DATA / name)


def job(train, data=None, **fields):
    """A spec as a user writes it. Without a recipe, the label is y."""
    data = {"train": train, **({} if "recipe" in fields else {"label": "y"}), **(data or {})}
    return json.loads(json.dumps({"data": data, "output": {"uri": "models"}, **fields}, default=str))


def table(rows=400, seed=0):
    """Synthetic rows with a number, a whole number, a category and a label that depends on all three."""
    random = np.random.default_rng(seed)
    x, n, colour = random.normal(size=rows).round(3), random.integers(0, 24, rows), random.integers(0, 3, rows)
    y = (3 * x + n / 4 + np.array([0, 10, -5])[colour] + random.normal(0, 0.1, rows)).round(2)
    return pl.DataFrame({"x": x, "n": n, "colour": np.array(["red", "green", "blue"])[colour], "y": y})


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pl.DataFrame):
        content.write_parquet(path) if path.suffix == ".parquet" else content.write_csv(path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def plan_of(written, current=None):
    spec = JobSpec.parse(written)
    return make_plan(with_defaults(spec), find_inputs(spec.data), current)


def on_workers(workers, action):
    """What `action` gives on each of a number of threads that form a real XGBoost collective."""
    xgboost.set_config(verbosity=0)
    tracker = collective.Tracker(workers, "127.0.0.1")
    results, errors = [None] * workers, []

    def worker(rank):
        leave = collective.join(tracker.address, rank)
        try:
            results[rank] = action()
        except Exception as error:
            errors.append(as_fault(error) or error)
        leave()

    threads = [threading.Thread(target=worker, args=[rank], daemon=True) for rank in range(workers)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    tracker.close()
    if errors:
        raise errors[0]
    return results


def in_memory():
    return Spool(Scratch(Path(), 0), AMPLE, AMPLE)


def store_of(batch, spool=None):
    store = BatchStore(batch[:0], spool or in_memory(), 2)
    store.append(batch)
    store.flush()
    return store


def shards(written, workers=1):
    plan = plan_of(written)
    return on_workers(workers, lambda: load(plan, in_memory(), 1, lambda *_: None))


def loaded(written, workers=1):
    """The first worker's shard, and all workers' training and evaluation rows as frames with the label last."""
    found = shards(written, workers)
    names = [feature.name for feature in found[0].signature.features]
    sides = (
        concatenate([b for s in found for b in (getattr(s, side).empty, *getattr(s, side))])
        for side in ("train", "evaluation")
    )
    frames = [pl.DataFrame(r.features, schema=names, orient="row").hstack([pl.Series("=", r.label)]) for r in sides]
    return found[0], *frames


def trained(written, workers=1, current=None, device=Device, **limits):
    return trained_by(plan_of(written, current), workers, device, **limits)


def trained_by(plan, workers=1, device=Device, **limits):
    """`limits` are fields of each worker's context."""

    def run():
        with tempfile.TemporaryDirectory() as scratch:
            context = WorkerContext(1, 0, AMPLE, Path(scratch), AMPLE, lambda _: None)
            return work(plan, device(), replace(context, **limits))

    return on_workers(workers, run)[0]


def identity(spec=None, name="job", number=1, uid=None):
    hashed = training_hash(JobSpec.parse(spec)) if spec else "v1-0"
    uid = uid or str(uuid.uuid4())
    return RunIdentity(name=name, uid=uid, number=number, training_hash=hashed, created_at=datetime.now(UTC))


def published(written, output, workers=1):
    """A run, with its gate."""
    store, spec = RunStore(str(output)), JobSpec.parse(written)
    latest, run = store.result_at(LATEST), identity(written)
    current = CurrentModel.read(store, latest) if latest and compares_models(spec) else None
    publisher = Publisher(store, attempt_folder(run, 1), run, "", time.monotonic())
    publisher.record_spec(spec)
    publisher.record_inputs(find_inputs(spec.data))
    result = store.commit(publisher.publish(plan_of(written, current), trained(written, workers, current), 0))
    if result.accepted:
        store.promote(result)
    return result


def refusal(action, *arguments, **options):
    """The message of a fault that is the user's to mend."""
    with pytest.raises(Fault) as caught:
        action(*arguments, **options)
    assert caught.value.exit_status == 2, caught.value
    return caught.value.message


def manifest(path, written, name="job"):
    return saved(
        path, json.dumps({"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": name}, "spec": written})
    )


def command(*arguments, **options):
    """The command, in a process of its own."""
    line = [sys.executable, "-m", "xgbjob", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, timeout=300, check=False, **options)


def call(*arguments):
    """The command, in this process. Gives its exit status."""
    return cli.main(list(map(str, arguments)))


def predictions(location, source, folder, *options):
    assert call("predict", location, source, "--output", folder / "scored.parquet", *options) == 0
    return pl.read_parquet(folder / "scored.parquet")
