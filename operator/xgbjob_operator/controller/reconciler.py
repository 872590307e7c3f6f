"""The one path that job events, pod events and requeue timers all lead to: gather, decide, store the status, act."""

import logging
from dataclasses import replace
from datetime import UTC, datetime

from xgbjob_api.status import JobStatus
from xgbjob_operator.controller.cache import Cache
from xgbjob_operator.controller.effects import Effects
from xgbjob_operator.controller.events import EventRecorder
from xgbjob_operator.controller.work_queue import WorkQueue
from xgbjob_operator.kube.client import REQUEST_ERRORS, ApiError, KubeClient, job_path, pod_path
from xgbjob_operator.kube.leader_election import LeaderElection
from xgbjob_operator.kube.parsing import parse_job, parse_pod
from xgbjob_operator.lifecycle.decision import decide
from xgbjob_operator.lifecycle.facts import Admission, Facts, Job
from xgbjob_operator.lifecycle.gang_scheduling import is_partially_scheduled, older_competitor
from xgbjob_operator.monitoring.metrics import Metrics
from xgbjob_operator.resources.names import JOB_UID_LABEL

logger = logging.getLogger(__name__)

_REQUEUE_AFTER_CONFLICT_SECONDS = 0.2
_REQUEUE_AFTER_ERROR_SECONDS = 3
_REQUEUE_AFTER_BUG_SECONDS = 60
# Timers do not follow the wall clock when it is set, or while a machine sleeps. Schedules do.
_MAX_REQUEUE_SECONDS = 3600


class Reconciler:
    def __init__(
        self, kube: KubeClient, cache: Cache, effects: Effects, events: EventRecorder, metrics: Metrics
    ) -> None:
        self._kube = kube
        self._cache = cache
        self._effects = effects
        self._events = events
        self._metrics = metrics
        # Both are found out again within seconds of a restart.
        self._admissions: dict[str, Admission] = {}
        self._partially_scheduled: dict[str, Job] = {}

    async def work(self, queue: WorkQueue, election: LeaderElection) -> None:
        while True:
            uid = await queue.get()
            await election.wait()
            with self._metrics.reconcile_seconds.time():
                queue.done(uid, await self._reconcile_or_requeue(uid))

    async def _reconcile_or_requeue(self, uid: str) -> float | None:
        """Whatever goes wrong with one job only delays that job."""
        if (job := self._cache.jobs.get(uid)) is None:
            self._admissions.pop(uid, None)
            self._partially_scheduled.pop(uid, None)
            self._cache.prune_gone(uid, self._cache.pods(uid))
            return None
        try:
            return await self._reconcile(job)
        except REQUEST_ERRORS as error:
            if isinstance(error, ApiError) and error.status == 409:
                return _REQUEUE_AFTER_CONFLICT_SECONDS
            self._metrics.reconcile_errors.inc()
            logger.warning("%s/%s is requeued after an error: %r", job.namespace, job.name, error)
            return _REQUEUE_AFTER_ERROR_SECONDS
        except Exception:
            self._metrics.reconcile_errors.inc()
            logger.exception("%s/%s could not be reconciled", job.namespace, job.name)
            return _REQUEUE_AFTER_BUG_SECONDS

    async def _reconcile(self, job: Job) -> float | None:
        """Returns the seconds until the job is to be reconciled again."""
        facts = Facts(
            job=job,
            pods=self._cache.pods(job.uid),
            now=datetime.now(UTC).replace(microsecond=0),
            admission=self._admissions.get(job.uid),
            yield_to=older_competitor(job, list(self._partially_scheduled.values())),
            images_hash=self._effects.defaults.images_hash,
        )
        decision = decide(facts)
        if decision.needs_live_facts:
            if (live := await self._live(facts)) is None:
                return None
            facts, decision = live, decide(live)

        await self._update_status(facts, decision.status)
        if decision.trained:
            self._events.record_warnings(facts.job, decision.trained, facts.now)
        self._cache.prune_gone(job.uid, facts.pods)
        if is_partially_scheduled(facts, decision.status.run):
            self._partially_scheduled[job.uid] = facts.job
        else:
            self._partially_scheduled.pop(job.uid, None)
        for action in decision.actions:
            if admission := await self._effects.execute(facts.job, action, facts.now):
                self._admissions[job.uid] = admission
        if decision.requeue_at is None:
            return None
        return min((decision.requeue_at - facts.now).total_seconds(), _MAX_REQUEUE_SECONDS)

    async def _live(self, cached: Facts) -> Facts | None:
        """The same facts from the server itself; None if the job is gone."""
        job = cached.job
        body = await self._kube.get(job_path(job.namespace, job.name))
        if body is None or body["metadata"]["uid"] != job.uid:
            return None
        listed = self._kube.items(pod_path(job.namespace), f"{JOB_UID_LABEL}={job.uid}")
        pods = {pod.uid: pod for pod in [parse_pod(item) async for item in listed]}
        # What was last seen of pods that are no more. One that the cache learnt of only now may be newer than the list.
        earlier = {pod.uid for pod in cached.pods} - pods.keys()
        departed = [replace(pod, gone=True) for pod in self._cache.pods(job.uid) if pod.uid in earlier]
        return replace(cached, job=parse_job(body, job), pods=(*pods.values(), *departed))

    async def _update_status(self, facts: Facts, status: JobStatus) -> None:
        """The only writer of status. It fails with a conflict if the job has changed since it was read."""
        job = facts.job
        if status == job.status:
            return
        fields = {"/metadata/resourceVersion": str(job.version), "/status": status.document()}
        stored = await self._kube.json_patch(f"{job_path(job.namespace, job.name)}/status", fields)
        if job.uid in self._cache.jobs:
            self._cache.update_job(stored)
        self._events.record(job, status, facts.now)
        self._metrics.count(job.status, status)
