"""What a decision is made from: a job, its pods and the time, each cut down to what matters."""

from dataclasses import dataclass
from datetime import datetime

from xgbjob_api.protocol import TerminationMessage
from xgbjob_api.result import Progress
from xgbjob_api.runs import RunIdentity
from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Cause, JobStatus, Run


@dataclass(frozen=True, slots=True)
class Job:
    namespace: str
    name: str
    uid: str
    version: int
    generation: int
    spec: JobSpec | Cause
    """The spec, or why it is invalid."""
    status: JobStatus
    deleting: bool = False

    def identity(self, run: Run) -> RunIdentity:
        return RunIdentity(
            name=self.name,
            namespace=self.namespace,
            uid=run.uid or self.uid,
            number=run.number,
            sequence=run.sequence,
            training_hash=run.training_hash,
            created_at=run.created_at,
        )


@dataclass(frozen=True, slots=True)
class Exit:
    """How a pod's main container ended."""

    code: int
    at: datetime
    oom_killed: bool = False
    termination_message: TerminationMessage | None = None


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    uid: str
    owner_uid: str | None
    created_at: datetime
    image: str | None = None
    pull_secrets: tuple[str, ...] = ()
    images_hash: str | None = None
    """Of the chart's images and pull settings, when a driver was made."""
    gpus: int = 0
    scheduled: bool = False
    started: bool = False
    """Whether its main container has run."""
    containers_running: bool = False
    """Whether any of its containers is running."""
    ended: bool = False
    """Whether the kubelet is done with it."""
    stop_requested: bool = False
    """Whether the kubelet has been told to stop it."""
    gone: bool = False
    """Whether this is a tombstone: the last state seen of a deleted pod."""
    deletion_timestamp: datetime | None = None
    finalizing: bool = False
    """Whether its deletion waits only for a finalizer, so that forcing it would change nothing."""
    exit: Exit | None = None
    progress: Progress | None = None
    unschedulable: str | None = None
    """The scheduler's message."""
    waiting: Cause | None = None
    """The kubelet's message for a container that it has not started."""
    disruption: str | None = None
    """The cluster's message for why it evicted or preempted the pod."""
    storage_eviction: str | None = None
    """The kubelet's message for the pod's own storage limit, for passing which it evicted the pod."""
    unreachable: bool = False
    """Whether its node has stopped reporting."""
    failed_init: str | None = None
    """The init container that failed."""
    preparing_since: datetime | None = None
    """Since when its node has been mounting its volumes and setting up its network."""
    volumes: tuple[str, ...] = ()
    """While it is being prepared, the Secrets, ConfigMaps and claims that it mounts."""

    @property
    def termination_message(self) -> TerminationMessage | None:
        return self.exit.termination_message if self.exit else None

    @property
    def deleted(self) -> bool:
        return self.gone or self.deletion_timestamp is not None

    @property
    def live(self) -> bool:
        """Whether its main container is running, or may yet run."""
        return not (self.gone or self.ended or self.exit)

    @property
    def active(self) -> bool:
        """Whether it is live, and not terminating."""
        return self.live and not self.deleted


@dataclass(frozen=True, slots=True)
class Admission:
    """The API server's latest response to a request for one of an attempt's pods."""

    driver_pod: str
    of_driver: bool
    at: datetime
    refusal: Cause | None


@dataclass(frozen=True, slots=True)
class Facts:
    job: Job
    pods: tuple[Pod, ...]
    """All that carry the job's label. Anyone can set a label, so only owner references count."""
    now: datetime
    admission: Admission | None = None
    yield_to: str | None = None
    """A job with an older run that holds some of its executors and waits for the rest."""
    images_hash: str | None = None
    """Of the chart's images and pull settings now."""

    @property
    def drivers(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.owner_uid == self.job.uid]

    def driver(self, run: Run) -> Pod | None:
        """The driver of the run's latest attempt."""
        found = [pod for pod in self.drivers if pod.name == run.driver_pod and run.driver_uid in (None, pod.uid)]
        return min(found, key=lambda pod: pod.gone, default=None)

    def executors(self, driver_uid: str | None) -> list[Pod]:
        return [pod for pod in self.pods if driver_uid and pod.owner_uid == driver_uid]

    def seconds_since(self, moment: datetime | None) -> float:
        return (self.now - moment).total_seconds() if moment else 0
