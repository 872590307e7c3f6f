"""What a decision can ask to have done. Each is safe to do twice."""

from dataclasses import dataclass

from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Run
from xgbjob_operator.lifecycle.facts import Pod


@dataclass(frozen=True)
class CreateDriver:
    spec: JobSpec
    run: Run


@dataclass(frozen=True)
class DryRunExecutor:
    """Asks, in a dry run, whether an executor would be admitted. Spark only logs that its own were not."""

    spec: JobSpec
    run: Run


@dataclass(frozen=True)
class StopPod:
    """Stops a pod's containers, and leaves the pod for its logs."""

    pod: Pod


@dataclass(frozen=True)
class DeletePod:
    pod: Pod
    force: bool = False


@dataclass(frozen=True)
class DeleteNetworkPolicy:
    pass


Action = CreateDriver | DryRunExecutor | StopPod | DeletePod | DeleteNetworkPolicy
