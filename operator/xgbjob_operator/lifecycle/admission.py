"""Which pod a starting attempt asks the API server for, and how often."""

from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Run
from xgbjob_operator.lifecycle.actions import Action, CreateDriver, DryRunExecutor
from xgbjob_operator.lifecycle.facts import Admission, Facts

_RETRY_SECONDS = 10


def last_response(facts: Facts, run: Run) -> Admission | None:
    """The last response about the pods that the attempt now waits for: first its driver, then its executors."""
    last = facts.admission
    return last if last and (last.driver_pod, last.of_driver) == (run.driver_pod, run.driver_uid is None) else None


def missing(facts: Facts, spec: JobSpec, run: Run) -> Action | None:
    """The request for a pod that a starting attempt should have by now, and lacks."""
    if run.driver_uid is None:
        return CreateDriver(spec, run)
    short = sum(pod.live for pod in facts.executors(run.driver_uid)) < spec.executors.instances
    return DryRunExecutor(spec, run) if run.progress and short else None


def due(facts: Facts, run: Run | None) -> list[Action]:
    spec = facts.job.spec
    if not (run and run.attempt_is_open and run.phase == "Pending" and isinstance(spec, JobSpec)):
        return []
    response = last_response(facts, run)
    if response and facts.seconds_since(response.at) < _RETRY_SECONDS:
        return []
    return [request] if (request := missing(facts, spec, run)) else []
