"""Orders of events in which a plainer operator would blame the wrong thing, lose a result, or wait for ever."""

from datetime import timedelta

import pytest

from tests.operator.builders import START, TRAINING, Story, job, summary
from xgbjob_api.faults import Reason
from xgbjob_api.protocol import TerminationMessage
from xgbjob_api.result import Progress
from xgbjob_api.status import Cause
from xgbjob_operator import diagnosis
from xgbjob_operator.actions import DeletePod, RemoveNetworkPolicy
from xgbjob_operator.facts import Admission, Exit
from xgbjob_operator.parsing import parse_pod

STARTING, SAVING = Progress(stage="startup"), Progress(stage="save")


def test_an_executor_that_was_replaced_at_the_start_has_no_say_later():
    story = Story(job(backoffLimit=0)).start(STARTING)
    story.executor(1, delete_by=story.now, disruption="Preempted")
    story.step()
    story.executor(2, started=True)
    story.driver(progress=TRAINING)
    story.step()
    story.step(60)
    assert story.standing == ("Running", "Training")
    story.executor(2, exit=Exit(137, story.now, oom_killed=True))
    story.fail(Reason.EXECUTOR_LOST)
    assert story.standing == ("Failed", "ExecutorOOMKilled")


def test_an_edit_of_the_gate_applies_to_the_run_under_way():
    story = Story(job(accept={"threshold": 10})).start()
    story.edit(accept={"threshold": 1})
    assert (story.run.attempt_is_open, story.run.failures, story.run.number) == (False, 0, 1)


def test_resources_that_were_edited_in_mid_run_get_their_own_attempt():
    story = Story().start()
    story.edit(executors={"instances": 4})
    story.fail(Reason.GPU_OUT_OF_MEMORY)
    assert (story.status.phase, story.run.attempt, story.run.failures) == ("Pending", 2, 0)


def test_a_lost_node_spends_no_retry():
    conditions = [{"type": "Ready", "status": "False"}, {"type": "ContainersReady", "status": "True"}]
    metadata = {"name": "a", "uid": "a", "creationTimestamp": START.isoformat()}
    silent = parse_pod({"metadata": metadata, "spec": {}, "status": {"conditions": conditions}}).unreachable
    story = Story(job(backoffLimit=0)).start()
    story.executor(started=True, unreachable=silent)
    story.fail(Reason.EXECUTOR_LOST)
    story.step(21)
    assert (story.standing, story.run.failures) == (("Pending", "Preempted"), 0)


@pytest.mark.parametrize("edit", [{"activeDeadlineSeconds": 1}, {"suspend": True}, {"seed": 1}])
def test_a_driver_that_is_publishing_is_let_finish(edit):
    story = Story().start(SAVING)
    first = story.run.id
    story.step(5)
    assert not story.edit(**edit).actions
    story.succeed()
    assert story.status.result.run_id == first


def test_a_driver_that_dies_while_publishing_gets_one_more_look_at_the_store():
    story = Story(job(backoffLimit=0)).start(SAVING)
    story.end(None, oom_killed=True)
    assert story.status.phase == "Pending"
    story.step(10)
    story.start(SAVING).end(None, oom_killed=True)
    assert story.standing == ("Failed", "DriverOOMKilled")


def test_a_run_ends_even_if_its_older_rival_never_does():
    story = Story(job(executors={"instances": 2}), rival="other/hog")
    for _ in range(500):
        story.step(20)
        story.pods = {name: pod for name, pod in story.pods.items() if story.run.attempt_is_open}
        if story.run.attempt_is_open:
            story.driver(scheduled=True, started=True, progress=STARTING)
            story.executor(1, scheduled=True)
            story.executor(2, unschedulable="no GPU")
    assert story.standing == ("Failed", "Unschedulable")
    assert story.run.yields > 1


def test_two_runs_that_share_a_quota_do_not_wait_for_each_other():
    story = Story(job(executors={"instances": 2}), rival="ml/older").start(STARTING)
    story.executor(scheduled=True)
    story.admission = Admission(
        story.run.driver_pod, False, story.now, Cause(reason="QuotaExceeded", message="no room")
    )
    story.step()
    story.step(4)
    assert story.standing == ("Pending", "Yielded")


def test_a_failed_init_container_is_named_and_its_log_kept():
    story = Story(job(backoffLimit=0))
    story.step()
    story.driver(scheduled=True, ended=True, failed_init="fetch")
    actions = story.step().actions
    assert "-c fetch" in story.status.message
    assert not [action for action in actions if hasattr(action, "pod")]


def test_a_driver_that_cannot_be_deleted_does_not_block_the_retry_for_ever():
    story = Story().start()
    story.driver(delete_by=story.now + timedelta(seconds=30))
    story.step()
    story.step(100)
    assert story.run.attempt == 1
    story.step(200)
    assert story.run.attempt == 2


def test_the_start_deadline_does_not_count_the_operators_absence():
    story = Story()
    story.step()
    story.step(1000)
    story.step()
    assert (story.status.phase, story.run.attempt) == ("Pending", 2)


@pytest.mark.parametrize(
    ("status", "words"), [(400, 'admission webhook "a" denied the request'), (500, 'failed calling webhook "a"')]
)
def test_a_policys_refusal_is_waited_out(status, words):
    assert diagnosis.refusal("driver", status, words).reason == "PodRefused"


def test_a_report_that_the_api_server_could_not_store_is_no_report():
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
    story = Story().start()
    executor = story.executor(started=True)
    story.succeed()
    assert story.step(60).actions == (DeletePod(executor), RemoveNetworkPolicy())
    del story.pods[executor.name]
    assert story.step(60).actions == ()
    assert story.step(24 * 3600).actions == (DeletePod(story.driver()), RemoveNetworkPolicy())


def test_a_pod_that_only_a_finalizer_holds_is_left_alone():
    story = Story().start()
    story.succeed()
    driver, when = story.driver(), START.isoformat()
    metadata = {"name": driver.name, "uid": driver.uid, "ownerReferences": [{"uid": "job", "controller": True}]}
    metadata |= {"creationTimestamp": when, "deletionTimestamp": when, "deletionGracePeriodSeconds": 0}
    metadata["finalizers"] = ["example.test/keep"]
    story.pods[driver.name] = parse_pod({"metadata": metadata, "spec": {}, "status": {"phase": "Succeeded"}})
    decision = story.step(3600)
    assert (decision.actions, decision.wake_at) == ((), None)
