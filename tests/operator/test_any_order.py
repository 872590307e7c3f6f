"""`decide` under thousands of seeded orders of events, ticks, crashes and stale reads.

The world here is the truth that an API server would hold. The operator's view of it may be from any earlier moment,
for the job and for the pods apart, and the operator may die between any two of its writes.
"""

import random
from dataclasses import replace
from datetime import timedelta

import pytest

from tests.operator.builders import START, edited, job, summary
from xgbjob_api.faults import Reason
from xgbjob_api.protocol import TerminationMessage
from xgbjob_api.result import Progress, Summary
from xgbjob_api.spec import JobSpec
from xgbjob_api.status import JobStatus
from xgbjob_operator.lifecycle.actions import Action, CreateDriver, DeletePod, StopPod
from xgbjob_operator.lifecycle.attempt import diagnosis
from xgbjob_operator.lifecycle.decision import decide
from xgbjob_operator.lifecycle.facts import Admission, Exit, Facts, Pod

BATCHES, ORDERS, STEPS = 4, 500, 60
EDITS = [
    *({"seed": seed} for seed in range(3)),
    {"executors": {"instances": 2}},
    {"suspend": True},
    {"backoffLimit": 0},
    {"activeDeadlineSeconds": 100},
    {"params": {"misspelt": 1}},
    {"retrain": {"token": "again"}},
]
SCHEDULES = [{}, {"retrain": {"schedule": "* * * * *"}}, {"retrain": {"schedule": "*/10 * * * *"}}]


class World:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.schedule = self.rng.choice(SCHEDULES)
        self.job, self.now = job(**self.schedule), START
        self.pods: dict[str, Pod] = {}
        self.made = 0
        self.admission: Admission | None = None
        self.past = [(self.job, ())]
        self.published: list[Summary] = []
        self.recorded: list[JobStatus] = []

    def reconcile(self, *, faulty: bool) -> None:
        seen_job, seen_pods = self.job, tuple(self.pods.values())
        if faulty and self.rng.random() < 0.4:
            seen_job, seen_pods = (
                self.rng.choice(self.past[-15:])[0],
                self.rng.choice([self.past[0], *self.past[-15:]])[1],
            )
        yield_to = "ml/older" if faulty and self.rng.random() < 0.2 else None
        facts = Facts(seen_job, seen_pods, self.now, self.admission, yield_to)
        decision = decide(facts)
        if decision.needs_live_facts:
            facts = replace(facts, job=self.job, pods=tuple(self.pods.values()))
            decision = decide(facts)
        if decision.status != facts.job.status:
            if facts.job.version != self.job.version:
                return
            self.store(decision.status)
        if facts.job.generation == self.job.generation and decision.status.phase in ("Pending", "Running"):
            assert decision.requeue_at, "an unfinished run would never be reconciled again"
        if (planned := decision.status.schedule) and isinstance(spec := facts.job.spec, JobSpec) and not spec.suspend:
            assert decision.requeue_at, "a tick would be slept through"
            if decision.status.run.finished_at:
                assert decision.requeue_at <= max(planned.next_run_at, self.now + timedelta(seconds=2))
        for action in decision.actions:
            if faulty and self.rng.random() < 0.2:
                self.admission = None
                return
            self.execute(action, refused=faulty and self.rng.random() < 0.1)

    def store(self, status: JobStatus) -> None:
        before = self.job.status
        if before.result and status.result != before.result:
            assert status.result, "a recorded result was dropped"
            assert self.published.index(status.result) > self.published.index(before.result), "a result went back"
        assert not {"Reconciling", "Stalled"} <= {each.type for each in status.conditions if each.status == "True"}
        self.check_runs(before, status)
        self.job = replace(self.job, status=status, version=self.job.version + 1)
        self.recorded.append(status)

    def check_runs(self, before: JobStatus, status: JobStatus) -> None:
        if not (run := status.run):
            return
        ended = range(run.number if run.finished_at else run.number - 1, 0, -1)
        assert [int(past.id.split("-")[1]) for past in status.history] == list(ended)[:10], (
            "a run has no history entry, or several"
        )
        if run.trigger != "Scheduled":
            return
        if before.run.id != run.id:
            assert before.run.finished_at, "a tick cut a run short"
            assert before.schedule.next_run_at <= self.now < status.schedule.next_run_at, "not one run for a tick"
            assert not self.job.spec.suspend
        was_ready, is_ready = (each.conditions[0].status == "True" for each in (before, status))
        if was_ready and before.observed_generation == status.observed_generation:
            assert is_ready, "a scheduled run took Ready away"
            assert not {"Reconciling", "Stalled"} & {each.type for each in status.conditions}

    def execute(self, action: Action, *, refused: bool) -> None:
        match action:
            case CreateDriver(run=run):
                name = str(run.driver_pod)
                refused = refused or any(pod.name == name for pod in self.pods.values())
                self.admission = Admission(
                    name, True, self.now, diagnosis.refusal("driver", 403, "no") if refused else None
                )
                if not refused:
                    self.add(name, self.job.uid)
            case DeletePod(pod, force) if pod.uid in self.pods:
                self.require_recorded(self.pods[pod.uid])
                self.change(pod.uid, deletion_timestamp=pod.deletion_timestamp or self.now)
                if force or not pod.scheduled or pod.ended:
                    self.remove(pod.uid)
            case StopPod(pod) if pod.uid in self.pods:
                self.require_recorded(self.pods[pod.uid])
                self.change(pod.uid, stop_requested=True)

    def require_recorded(self, pod: Pod) -> None:
        run = self.job.status.run
        assert not (run and run.attempt_is_open and run.driver_pod == pod.name), "ended a pod whose outcome was open"

    def add(self, name: str, owner: str) -> None:
        self.made += 1
        self.pods[str(self.made)] = Pod(name, str(self.made), owner, self.now)

    def change(self, uid: str, **fields: object) -> None:
        self.pods[uid] = replace(self.pods[uid], **fields)

    def remove(self, uid: str) -> None:
        self.pods = {key: pod for key, pod in self.pods.items() if uid not in (pod.uid, pod.owner_uid)}

    def end(self, pod: Pod, termination_message: TerminationMessage | None = None, **fields: object) -> None:
        sidecar = self.rng.random() < 0.2
        container_exit = Exit(
            0 if termination_message and termination_message.result else 1,
            self.now,
            self.rng.random() < 0.1,
            termination_message,
        )
        self.change(pod.uid, exit=container_exit, containers_running=sidecar, ended=not sidecar, **fields)

    def pod_event(self, pod: Pod) -> None:
        roll, driver = self.rng.random(), pod.owner_uid == self.job.uid
        if roll < 0.05:
            self.remove(pod.uid)
        elif roll < 0.1 and not pod.deletion_timestamp:
            self.change(pod.uid, disruption="Evicted", deletion_timestamp=self.now)
        elif not pod.live:
            return
        elif not pod.started and roll < 0.3 and not pod.scheduled:
            self.change(pod.uid, unschedulable="no room")
        elif not pod.started:
            self.change(pod.uid, scheduled=True, unschedulable=None, started=True, containers_running=True)
        elif roll < 0.25:
            self.end(
                pod,
                self.rng.choice([None, TerminationMessage(reason=self.rng.choice(list(Reason)))]) if driver else None,
            )
        elif driver and roll < 0.5:
            self.published.append(summary(f"{pod.name}-{pod.uid}"))
            self.end(pod, TerminationMessage(result=self.published[-1]))
            self.check_result_is_collected(self.pods[pod.uid])
        elif driver and roll < 0.75:
            self.add(f"executor-{self.made}", pod.uid)
        elif driver:
            self.change(pod.uid, progress=Progress(stage=self.rng.choice(["startup", "train", "save"]), done=self.made))

    def check_result_is_collected(self, pod: Pod) -> None:
        """Whenever the operator next reconciles, and whatever the spec has become by then."""
        run = self.job.status.run
        if run and run.attempt_is_open and run.driver_pod == pod.name and run.driver_uid in (None, pod.uid):
            later = Facts(edited(self.job, **self.rng.choice(EDITS)), (*self.pods.values(),), self.now + timedelta(9))
            assert decide(later).status.result == self.published[-1]

    def step(self) -> None:
        roll = self.rng.random()
        if roll < 0.4:
            self.reconcile(faulty=True)
        elif roll < 0.8 and self.pods:
            self.pod_event(self.rng.choice(list(self.pods.values())))
        elif roll < 0.95:
            self.now += timedelta(seconds=self.rng.choice([1, 5, 5, 11, 30, 130, 1000]))
        else:
            self.job = edited(self.job, **self.schedule | self.rng.choice(EDITS))
        self.past.append((self.job, tuple(self.pods.values())))
        self.check_one_live_driver()

    def check_one_live_driver(self) -> None:
        assert sum(pod.live and pod.owner_uid == self.job.uid for pod in self.pods.values()) <= 1

    def settle(self) -> None:
        """Now no pod ever moves again, as on dead nodes. Time alone must end the run and clear it away."""
        self.job = edited(self.job)
        for _ in range(60):
            self.reconcile(faulty=False)
            self.check_one_live_driver()
            if self.job.status.phase in ("Succeeded", "Failed") and not self.pods:
                return
            self.now += timedelta(hours=9)
        pytest.fail(f"the run never ended: {self.job.status.run}, {self.pods}")


@pytest.mark.parametrize("batch", range(BATCHES))
def test_one_live_driver_no_lost_result_and_every_run_ends(batch: int) -> None:
    reached = set()
    for seed in range(batch * ORDERS, (batch + 1) * ORDERS):
        world = World(seed)
        try:
            for _ in range(STEPS):
                world.step()
            world.settle()
        except BaseException as error:
            error.add_note(f"seed {seed}")
            raise
        reached |= {message.reason for status in world.recorded for message in [status, *status.conditions]}
    assert reached >= {
        "Trained",
        "Serving",
        "DriverLost",
        "Preempted",
        "NoProgress",
        "DeadlineExceeded",
        "Suspended",
        "PodRefused",
    }
