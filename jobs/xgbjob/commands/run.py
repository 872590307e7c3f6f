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
from xgbjob_api.result import Result
from xgbjob_api.runs import RunIdentity, next_sequence, training_hash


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


def main(arguments: Namespace) -> int:
    manifest, *others = read_manifests(arguments.manifest, _overrides(arguments))
    if others:
        names = listing(job.name for job in (manifest, *others))
        raise invalid_spec(f"{arguments.manifest} holds the jobs {names}; run takes a file with one")
    spec = anchored(manifest.spec, arguments.manifest.parent)
    cluster = embedded(spec)
    startup.limit_threads(cluster.cores)

    store, now = RunStore(spec.output.uri), datetime.now(UTC)
    newest = store.newest_run(store.result_at(LATEST))
    sequence, number = newest.order if newest else (0, 0)
    identity = RunIdentity(
        name=manifest.name,
        uid=str(uuid.uuid4()),
        number=number + 1,
        sequence=next_sequence(now, after=sequence),
        training_hash=training_hash(spec),
        created_at=now,
    )

    def is_reusable(latest: Result) -> bool:
        """Whoever asks here for another device or number of workers wants to see it used."""
        return (latest.device, latest.workers) == (spec.training_device, cluster.workers)

    logs.set_up()
    with redirect_stdout(sys.stderr), terminal.showing_progress() as on_progress:
        outcome = pipeline.run(spec, identity, cluster, on_progress, is_reusable=is_reusable)

    if arguments.json:
        sys.stdout.buffer.write(encode(outcome.result))
    else:
        terminal.print_result(outcome.result)
    terminal.print_warnings(outcome.result)
    if outcome.refused:
        print(f"NotAccepted: {outcome.result.verdict}", file=sys.stderr)
        return 3
    if outcome.unchanged:
        print("Unchanged: the spec and the files are as they were, so nothing was trained", file=sys.stderr)
    return 0
