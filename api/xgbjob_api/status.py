"""The status of an XGBoostTrainingJob. It holds all that the operator needs to go on after a restart."""

from typing import Literal

from pydantic import AwareDatetime, Field

from xgbjob_api.base import Record
from xgbjob_api.result import Progress, Summary

Phase = Literal["Pending", "Running", "Succeeded", "Failed", "Suspended"]
Trigger = Literal["Created", "SpecChanged", "Scheduled"]
ConditionType = Literal["Ready", "Complete", "Reconciling", "Stalled", "Failed", "Suspended"]

HISTORY_LENGTH = 10


class Cause(Record):
    reason: str
    """One word, for programs."""
    message: str
    """What happened, and what to change."""


class Condition(Cause):
    type: ConditionType
    """What the condition is about."""
    status: Literal["True", "False"]
    """Whether it holds."""
    observed_generation: int
    """The generation of the spec that it describes."""
    last_transition_time: AwareDatetime
    """When status last changed."""


class Run(Cause):
    id: str
    """Names the run's folder and pods."""
    number: int
    """Counts the job's runs from 1, and again if its status is lost."""
    uid: str | None = None
    """Tells the run from any other of its number."""
    sequence: int | None = None
    """Orders the runs that share output.uri, whatever their numbers and however clocks were set."""
    trigger: Trigger
    """What started the run."""
    training_hash: str
    """The hash of the spec's training fields."""
    pin: str | None = None
    """The earlier run that this one serves, instead of training."""
    generation: int
    """The last generation of the spec that the run saw before it finished."""
    phase: Phase
    """Where the run stands."""
    created_at: AwareDatetime
    """When the run was decided on."""
    active_since: AwareDatetime | None = None
    """When the run began or was resumed; activeDeadlineSeconds counts from here."""
    finished_at: AwareDatetime | None = None
    """When the run succeeded, or failed for good."""
    metrics: dict[str, float] | None = None
    """The metrics of a model that was not accepted."""
    report_uri: str | None = None
    """The report of a model that was not accepted."""
    failures: int = 0
    """Failed attempts, which count against backoffLimit."""
    disruptions: int = 0
    """Attempts that the cluster ended, by preemption, eviction or the loss of a node."""
    yields: int = 0
    """How often the run gave its executors back to an older one."""
    last_failure: Cause | None = None
    """Why the latest failed or disrupted attempt ended."""
    retry_at: AwareDatetime | None = None
    """The next attempt starts no sooner than this."""
    kept_pods: list[str] = []
    """Driver pods of ended attempts that are kept for a day, for their logs."""
    attempt: int = 0
    """Counts the run's attempts from 1."""
    attempt_started_at: AwareDatetime | None = None
    """When the attempt was decided on; startDeadlineSeconds counts from here."""
    attempt_ended_at: AwareDatetime | None = None
    """When the attempt's outcome was recorded."""
    pod_settings_hash: str | None = None
    """The hash of the resources and pod settings that the attempt was started with."""
    gate_hash: str | None = None
    """The hash of the accept field that the attempt was started with."""
    driver_pod: str | None = None
    """The name of the attempt's driver pod."""
    driver_uid: str | None = None
    """That pod's UID, once it has been seen."""
    replaced_executors: list[str] = []
    """The UIDs of executors that were lost before the training began, and so play no part in it."""
    executor_loss: Cause | None = None
    """What became of an executor of this attempt, noted while its pod could still tell."""
    executor_deleted_at: AwareDatetime | None = None
    """When an executor was first seen to be deleted in mid-training."""
    progress: Progress | None = None
    """What the driver last reported."""
    progress_at: AwareDatetime | None = None
    """When progress last changed; progressDeadlineSeconds counts from here."""

    @property
    def has_begun_training(self) -> bool:
        return self.progress is not None and self.progress.stage != "startup"

    @property
    def is_publishing(self) -> bool:
        return self.progress is not None and self.progress.stage == "save"

    @property
    def attempt_is_open(self) -> bool:
        return self.attempt > 0 and self.attempt_ended_at is None


class PastRun(Record):
    id: str
    """The run's id, as output.pin takes it."""
    trigger: Trigger
    """What started the run."""
    phase: Phase
    """How it ended."""
    reason: str
    """Why, in one word."""
    created_at: AwareDatetime
    """When the run was decided on."""
    finished_at: AwareDatetime
    """When it ended."""
    metrics: dict[str, float] | None = None
    """The metrics of the model that it trained, accepted or not."""


class Success(Record):
    finished_at: AwareDatetime
    """When the run ended."""
    training_hash: str | None = None
    """The hash of the spec that the result is known to be of; none for a pinned result."""
    image: str | None = None
    """The image of its driver, with which `xgbjob get` reads the result."""
    image_pull_secrets: list[str] = []
    """The Secrets with which that image was pulled."""


class Schedule(Record):
    cron: str
    """The retrain.schedule that nextRunAt follows from."""
    time_zone: str
    """Its time zone."""
    next_run_at: AwareDatetime
    """When it fires next. A time that has passed waits for the current run to end, or for suspend to be unset."""


class GpuUse(Record):
    seconds: int
    """GPU seconds over all the job's runs, up to since."""
    held: int
    """How many GPUs its executors hold now."""
    since: AwareDatetime
    """When that number last changed."""


class JobStatus(Record):
    observed_generation: int = -1
    """The generation of the spec that this status describes."""
    phase: Phase | None = None
    """Where the job stands."""
    reason: str | None = None
    """Why, in one word."""
    message: str | None = None
    """What is happening or went wrong, and what to change."""
    conditions: list[Condition] = Field(
        default=[], json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    )
    """The phase as kubectl wait, Flux and Helm read it."""
    run: Run | None = None
    """The latest run."""
    result: Summary | None = None
    """The newest accepted run, or the pinned one. It is kept while a later one runs or fails."""
    last_success: Success | None = None
    """The last run that gave that result, or found it still up to date."""
    schedule: Schedule | None = None
    """The next scheduled run. There is none while output.pin is set."""
    history: list[PastRun] = []
    """The last ten finished runs, the newest first."""
    gpu_use: GpuUse | None = None
    """The GPU time that the job has used."""
