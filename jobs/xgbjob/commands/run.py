"""`xgbjob run`."""

import sys
import uuid
from argparse import Namespace
from contextlib import redirect_stdout
from datetime import UTC, datetime
from typing import Any

from xgbjob import logs, pipeline
from xgbjob.commands import terminal
from xgbjob.commands.manifest import anchored, read_manifests
from xgbjob.commands.output_option import output_location
from xgbjob.distributed import startup
from xgbjob.distributed.spark_cluster import embedded
from xgbjob.model.output_folder import LATEST
from xgbjob.publishing.run_store import RunStore, encode
from xgbjob_api.faults import invalid_spec, listing
from xgbjob_api.runs import RunIdentity, training_hash
from xgbjob_api.spec import JobSpec


def _overrides(arguments: Namespace) -> dict[str, Any]:
    overrides: dict[str, Any] = {"executors": {}}
    if arguments.output:
        overrides["output"] = {"uri": output_location(arguments.output)}
    if arguments.device:
        overrides["device"] = arguments.device
        overrides["executors"]["gpus"] = int(arguments.device == "cuda")
    if arguments.workers:
        overrides["executors"]["instances"] = arguments.workers
    return overrides


def _meets_thresholds(spec: JobSpec, metrics: dict[str, float]) -> bool:
    from xgbjob.evaluation.gate import judge  # It loads the data libraries, which would hold up the JVM's start.

    return judge(spec, metrics, None)[0]


def main(arguments: Namespace) -> int:
    manifest, *others = read_manifests(arguments.manifest, _overrides(arguments))
    if others:
        names = listing(job.name for job in (manifest, *others))
        raise invalid_spec(f"{arguments.manifest} holds the jobs {names}; run takes a file with one")
    spec = anchored(manifest.spec, arguments.manifest.parent)
    cluster = embedded(spec)
    startup.limit_threads(cluster.cores)

    latest = RunStore(spec.output.uri).result_at(LATEST)
    identity = RunIdentity(
        name=manifest.name,
        uid=str(uuid.uuid4()),
        number=latest.served_by.number + 1 if latest else 1,
        training_hash=training_hash(spec),
        created_at=datetime.now(UTC),
    )
    # Whoever asks here for another device, number of workers or threshold wants to see it used.
    may_reuse = (
        latest is not None
        and (latest.device, latest.workers) == (spec.training_device, cluster.workers)
        and (not spec.accept or _meets_thresholds(spec, latest.metrics))
    )

    logs.set_up()
    with redirect_stdout(sys.stderr), terminal.showing_progress() as on_progress:
        outcome = pipeline.run(spec, identity, cluster, on_progress, may_reuse=may_reuse)

    if arguments.json:
        sys.stdout.buffer.write(encode(outcome.result))
    else:
        terminal.print_result(outcome.result)
    if outcome.refused:
        print(f"NotAccepted: {outcome.result.verdict}", file=sys.stderr)
        return 3
    if outcome.unchanged:
        print("Unchanged: the spec and the files are as they were, so nothing was trained", file=sys.stderr)
    return 0
