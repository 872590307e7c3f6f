"""Races in which a naive operator would blame the wrong thing, lose a result, or wait for ever."""

from datetime import timedelta

import pytest

from tests.operator.builders import START, TRAINING, Scenario, job, summary
from xgbjob_api.faults import Reason
from xgbjob_api.protocol import TerminationMessage
from xgbjob_api.result import Progress
from xgbjob_api.status import Cause
from xgbjob_operator.kube.parsing import parse_pod
from xgbjob_operator.lifecycle.actions import DeleteNetworkPolicy, DeletePod
from xgbjob_operator.lifecycle.attempt import diagnosis
from xgbjob_operator.lifecycle.facts import Admission, Exit

STARTING, SAVING = Progress(stage="startup"), Progress(stage="save")


def test_an_executor_that_was_replaced_at_the_start_is_not_blamed_later():
    scenario = Scenario(job(backoffLimit=0)).start(STARTING)
    scenario.executor(1, deletion_timestamp=scenario.now, disruption="Preempted")
    scenario.step()
    scenario.executor(2, started=True)
    scenario.driver(progress=TRAINING)
    scenario.step()
    scenario.step(60)
    assert scenario.phase_and_reason == ("Running", "Training")
    scenario.executor(2, exit=Exit(137, scenario.now, oom_killed=True))
    scenario.fail(Reason.EXECUTOR_LOST)
    assert scenario.phase_and_reason == ("Failed", "ExecutorOOMKilled")


def test_an_edit_of_the_gate_applies_to_the_run_under_way():
    scenario = Scenario(job(accept={"threshold": 10})).start()
    scenario.edit(accept={"threshold": 1})
    assert (scenario.run.attempt_is_open, scenario.run.failures, scenario.run.number) == (False, 0, 1)


def test_resources_that_were_edited_in_mid_run_get_their_own_attempt():
    scenario = Scenario().start()
    scenario.edit(executors={"instances": 4})
    scenario.fail(Reason.GPU_OUT_OF_MEMORY)
    assert (scenario.status.phase, scenario.run.attempt, scenario.run.failures) == ("Pending", 2, 0)


def test_a_lost_node_spends_no_retry():
    conditions = [{"type": "Ready", "status": "False"}, {"type": "ContainersReady", "status": "True"}]
    metadata = {"name": "a", "uid": "a", "creationTimestamp": START.isoformat()}
    silent = parse_pod({"metadata": metadata, "spec": {}, "status": {"conditions": conditions}}).unreachable
    scenario = Scenario(job(backoffLimit=0)).start()
    scenario.executor(started=True, unreachable=silent)
    scenario.fail(Reason.EXECUTOR_LOST)
    scenario.step(21)
    assert (scenario.phase_and_reason, scenario.run.failures) == (("Pending", "Preempted"), 0)


@pytest.mark.parametrize("edit", [{"activeDeadlineSeconds": 1}, {"suspend": True}, {"seed": 1}])
def test_a_driver_that_is_publishing_is_allowed_to_finish(edit):
    scenario = Scenario().start(SAVING)
    first = scenario.run.id
    scenario.step(5)
    assert not scenario.edit(**edit).actions
    scenario.succeed()
    assert scenario.status.result.run_id == first


def test_a_driver_that_dies_while_publishing_gets_one_more_attempt_to_find_its_commit():
    scenario = Scenario(job(backoffLimit=0)).start(SAVING)
    scenario.end(None, oom_killed=True)
    assert scenario.status.phase == "Pending"
    scenario.step(10)
    scenario.start(SAVING).end(None, oom_killed=True)
    assert scenario.phase_and_reason == ("Failed", "DriverOOMKilled")


def test_a_run_ends_even_if_the_older_run_that_it_yields_to_never_does():
    scenario = Scenario(job(executors={"instances": 2}), yield_to="other/hog")
    for _ in range(500):
        scenario.step(20)
        scenario.pods = {name: pod for name, pod in scenario.pods.items() if scenario.run.attempt_is_open}
        if scenario.run.attempt_is_open:
            scenario.driver(scheduled=True, started=True, progress=STARTING)
            scenario.executor(1, scheduled=True)
            scenario.executor(2, unschedulable="no GPU")
    assert scenario.phase_and_reason == ("Failed", "Unschedulable")
    assert scenario.run.yields > 1


def test_two_runs_that_share_a_quota_do_not_wait_for_each_other():
    scenario = Scenario(job(executors={"instances": 2}), yield_to="ml/older").start(STARTING)
    scenario.executor(scheduled=True)
    scenario.admission = Admission(
        scenario.run.driver_pod, False, scenario.now, Cause(reason="QuotaExceeded", message="no room")
    )
    scenario.step()
    scenario.step(4)
    assert scenario.phase_and_reason == ("Pending", "Yielded")


def test_a_failed_init_container_is_named_and_its_log_kept():
    scenario = Scenario(job(backoffLimit=0))
    scenario.step()
    scenario.driver(scheduled=True, ended=True, failed_init="fetch")
    actions = scenario.step().actions
    assert "-c fetch" in scenario.status.message
    assert not [action for action in actions if hasattr(action, "pod")]


def test_a_driver_that_cannot_be_deleted_does_not_block_the_retry_for_ever():
    scenario = Scenario().start()
    scenario.driver(deletion_timestamp=scenario.now + timedelta(seconds=30))
    scenario.step()
    scenario.step(100)
    assert scenario.run.attempt == 1
    scenario.step(200)
    assert scenario.run.attempt == 2


def test_the_start_deadline_does_not_count_the_operators_absence():
    scenario = Scenario()
    scenario.step()
    scenario.step(1000)
    scenario.step()
    assert (scenario.status.phase, scenario.run.attempt) == ("Pending", 2)


@pytest.mark.parametrize(
    ("status", "words"), [(400, 'admission webhook "a" denied the request'), (500, 'failed calling webhook "a"')]
)
def test_a_denial_by_an_admission_policy_is_retried(status, words):
    assert diagnosis.refusal("driver", status, words).reason == "PodRefused"


def test_a_termination_message_that_the_api_server_could_not_store_is_ignored():
    assert TerminationMessage.decode(TerminationMessage(result=summary(workers=10**30)).encode()) is None


@pytest.mark.parametrize(
    ("container", "cause"),
    [
        ({"resources": {"requests": {"cpu": "8"}}}, "set cores instead"),
        ({"name": "spark-kubernetes-executor", "image": "mine"}, "set spec.image"),
    ],
)
def test_a_template_that_would_not_do_what_it_seems_to_is_refused(container, cause):
    assert cause in job(executors={"podTemplate": {"spec": {"containers": [container]}}}).spec.message


def test_a_network_policy_that_a_crash_left_goes_with_the_runs_pods():
    scenario = Scenario().start()
    executor = scenario.executor(started=True)
    scenario.succeed()
    assert scenario.step(60).actions == (DeletePod(executor), DeleteNetworkPolicy())
    del scenario.pods[executor.name]
    assert scenario.step(60).actions == ()
    assert scenario.step(24 * 3600).actions == (DeletePod(scenario.driver()), DeleteNetworkPolicy())


def test_a_pod_that_only_a_finalizer_holds_is_left_alone():
    scenario = Scenario().start()
    scenario.succeed()
    driver, when = scenario.driver(), START.isoformat()
    metadata = {"name": driver.name, "uid": driver.uid, "ownerReferences": [{"uid": "job", "controller": True}]}
    metadata |= {"creationTimestamp": when, "deletionTimestamp": when, "deletionGracePeriodSeconds": 0}
    metadata["finalizers"] = ["example.test/keep"]
    scenario.pods[driver.name] = parse_pod({"metadata": metadata, "spec": {}, "status": {"phase": "Succeeded"}})
    decision = scenario.step(3600)
    assert (decision.actions, decision.requeue_at) == ((), None)
