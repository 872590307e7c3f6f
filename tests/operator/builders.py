"""Jobs, pods and results for tests, each of which states only what matters to it."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from xgbjob_api.faults import Reason
from xgbjob_api.protocol import TerminationMessage
from xgbjob_api.result import Progress, Summary
from xgbjob_api.status import JobStatus, Run
from xgbjob_operator.kube.parsing import parse_job
from xgbjob_operator.lifecycle.decision import Decision, decide
from xgbjob_operator.lifecycle.facts import Admission, Exit, Facts, Job, Pod

START = datetime(2030, 1, 1, tzinfo=UTC)
SPEC = {"recipe": "fare", "data": {"train": "sample://fare"}, "output": {"uri": "pvc://models/fare"}}
TRAINING = Progress(stage="train", done=1, total=10)


def job_body(name: str = "fare", uid: str = "job", version: int = 1, **spec: Any) -> dict[str, Any]:
    metadata = {"namespace": "ml", "name": name, "uid": uid, "resourceVersion": str(version), "generation": 1}
    return {"metadata": metadata, "spec": SPEC | spec}


def job(name: str = "fare", uid: str = "job", **spec: Any) -> Job:
    return parse_job(job_body(name, uid, **spec))


def edited(before: Job, **spec: Any) -> Job:
    return replace(before, spec=job(**spec).spec, generation=before.generation + 1, version=before.version + 1)


def summary(run_id: str = "fare-1", **fields: Any) -> Summary:
    result = {
        "runId": run_id,
        "device": "cpu",
        "deviceName": "a processor",
        "workers": 1,
        "rows": {"train": 80, "evaluation": 20, "dropped": 0},
        "metrics": {"rmse": 2.5},
        "params": {"max_depth": 8},
        "timings": {"train": 1.5},
        "modelUri": f"pvc://models/fare/runs/{run_id}/model.ubj",
        "sparkModelUri": f"pvc://models/fare/runs/{run_id}/spark",
        "reportUri": f"pvc://models/fare/runs/{run_id}/report.html",
        "accepted": True,
        "finishedAt": START,
    }
    return Summary.model_validate(result | fields)


@dataclass
class Scenario:
    """One job on a fake clock. `step` decides and stores the status; the test plays the cluster's part."""

    job: Job = field(default_factory=job)
    pods: dict[str, Pod] = field(default_factory=dict)
    now: datetime = START
    admission: Admission | None = None
    yield_to: str | None = None
    images_hash: str | None = None

    @property
    def status(self) -> JobStatus:
        return self.job.status

    @property
    def run(self) -> Run:
        assert self.status.run
        return self.status.run

    @property
    def phase_and_reason(self) -> tuple[str | None, str | None]:
        return self.status.phase, self.status.reason

    @property
    def true_conditions(self) -> set[str]:
        return {condition.type for condition in self.status.conditions if condition.status == "True"}

    @property
    def facts(self) -> Facts:
        return Facts(self.job, tuple(self.pods.values()), self.now, self.admission, self.yield_to, self.images_hash)

    def step(self, seconds: float = 0) -> Decision:
        self.now += timedelta(seconds=seconds)
        decision = decide(self.facts)
        self.job = replace(self.job, status=decision.status)
        return decision

    def edit(self, **spec: Any) -> Decision:
        self.job = edited(self.job, **spec)
        return self.step()

    def driver(self, **fields: Any) -> Pod:
        return self._pod(str(self.run.driver_pod), self.job.uid, fields)

    def executor(self, number: int = 1, **fields: Any) -> Pod:
        return self._pod(f"{self.run.driver_pod}-executor-{number}", f"uid-{self.run.driver_pod}", fields)

    def _pod(self, name: str, owner: str, fields: dict[str, Any]) -> Pod:
        self.pods[name] = replace(self.pods.get(name) or Pod(name, f"uid-{name}", owner, self.now), **fields)
        return self.pods[name]

    def start(self, progress: Progress = TRAINING) -> "Scenario":
        self.step()
        self.driver(scheduled=True, started=True, containers_running=True, progress=progress)
        self.step()
        return self

    def end(
        self, termination_message: TerminationMessage | None, *, oom_killed: bool = False, **fields: Any
    ) -> Decision:
        container_exit = Exit(
            0 if termination_message and termination_message.result else 1, self.now, oom_killed, termination_message
        )
        self.driver(**{"exit": container_exit, "containers_running": False, "ended": True} | fields)
        return self.step()

    def succeed(self, **fields: Any) -> Decision:
        return self.end(TerminationMessage(result=summary(self.run.id)), **fields)

    def fail(self, reason: Reason = Reason.STORAGE_ERROR) -> Decision:
        return self.end(TerminationMessage(reason=reason, message="it broke"))
