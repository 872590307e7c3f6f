"""Runs one attempt as the operator assigned it, and reports how it ended."""

import json
import logging
import os
import signal
import tempfile
import traceback
from pathlib import Path
from typing import NoReturn

from xgbjob import logs, pipeline
from xgbjob.distributed import startup
from xgbjob.distributed.spark_cluster import SparkCluster
from xgbjob.pod.annotation import ProgressAnnotation, api_server
from xgbjob.pod.failure import LogTail, without_secrets
from xgbjob.pod.spark_settings import executor_cores, spark_settings
from xgbjob.publishing.run_store import Outranked, RunStore
from xgbjob_api import protocol
from xgbjob_api.faults import Fault, Reason
from xgbjob_api.pod_settings import mebibytes
from xgbjob_api.protocol import Assignment, Latest, TerminationMessage
from xgbjob_api.result import Progress, Result
from xgbjob_api.spec import JobSpec

logger = logging.getLogger("xgbjob.pod")

_NOT_ACCEPTED = 3


def _spark_cluster(assignment: Assignment, spec: JobSpec) -> SparkCluster:
    template_file = Path(tempfile.mkdtemp()) / "executor.json"
    template_file.write_text(json.dumps(assignment.executor_pod))
    pod_name, pod_ip = os.environ[protocol.POD_NAME_VARIABLE], os.environ[protocol.POD_IP_VARIABLE]
    # A proxy in `env` is meant for the stores. Spark's Kubernetes client would use it for the API server too.
    direct = [os.environ.get("NO_PROXY") or os.environ.get("no_proxy"), os.environ["KUBERNETES_SERVICE_HOST"]]
    os.environ["NO_PROXY"] = ",".join(filter(None, direct))
    return SparkCluster(
        conf=spark_settings(assignment, spec, api_server=api_server(), pod_name=pod_name, template_file=template_file),
        driver_host=pod_ip,
        workers=spec.executors.instances,
        cores=executor_cores(spec),
        memory_bytes=mebibytes(spec.executor_memory) * 2**20,
        is_embedded=False,
    )


def _train(assignment: Assignment) -> TerminationMessage:
    spec, identity = JobSpec.parse(assignment.spec), assignment.identity
    logger.info("Run %s, attempt %d", identity.id, assignment.attempt)
    annotation = ProgressAnnotation(str(identity.namespace), os.environ[protocol.POD_NAME_VARIABLE])
    lines = logs.ProgressLines()

    def on_progress(progress: Progress) -> None:
        lines(progress)
        annotation.show(progress)

    outcome = pipeline.run(spec, identity, _spark_cluster(assignment, spec), on_progress, attempt=assignment.attempt)
    logs.log_result(outcome.result)
    return TerminationMessage(
        result=outcome.result.summary(),
        unchanged=outcome.unchanged,
        refused=outcome.refused,
        latest=Latest.of(outcome.latest),
    )


def _record_failure(assignment: Assignment, tail: LogTail) -> Result | None:
    """Gives the latest result, if that can be read."""
    latest = None
    try:
        store = RunStore(assignment.spec["output"]["uri"])
        # Raises where the location is another job's, which is no place for this one's files.
        latest = store.latest(assignment.identity)
        store.record_failure(assignment.identity, assignment.attempt, without_secrets(tail.text(), os.environ))
    except Fault as fault:
        logger.warning("The failure was not recorded in output.uri: %s", fault.reason)
    return latest


def _report(report: TerminationMessage) -> None:
    Path(protocol.TERMINATION_MESSAGE_FILE).write_text(report.encode())


def _exit(status: int) -> NoReturn:
    """At once: all is written, and the JVM ends with the container."""
    logging.shutdown()
    os._exit(status)


def main() -> NoReturn:
    startup.prepare()
    logs.set_up()
    # A later run may have another UID. It has the same fsGroup, and must be able to write beside this one.
    os.umask(0o002)
    tail = LogTail()
    logs.log.addHandler(tail)
    assignment = Assignment.model_validate_json(Path(protocol.ASSIGNMENT_FILE).read_bytes())

    def on_termination(number: int, _frame: object) -> NoReturn:
        logger.error("The pod was told to stop. The job's status and Events say why.")
        _record_failure(assignment, tail)
        _exit(128 + number)

    signal.signal(signal.SIGTERM, on_termination)
    try:
        report = _train(assignment)
        status = _NOT_ACCEPTED if report.refused else 0
    except Exception as error:
        fault = error if isinstance(error, Fault) else Fault(Reason.ERROR, f"{type(error).__name__}: {error}")
        details = getattr(fault, "__notes__", []) if fault is error else [traceback.format_exc()]
        logger.error("%s", without_secrets("\n".join([*details, str(fault)]), os.environ))
        report = TerminationMessage(
            reason=fault.reason,
            message=without_secrets(fault.message, os.environ),
            newer_sequence=fault.sequence if isinstance(fault, Outranked) else None,
        )
        status = fault.exit_status
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # First without the store, which may be what failed.
    _report(report)
    if report.reason and not report.newer_sequence:
        _report(report.model_copy(update={"latest": Latest.of(_record_failure(assignment, tail))}))
    _exit(status)


if __name__ == "__main__":
    main()
