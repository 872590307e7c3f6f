"""The one path that job events, pod events and wake-ups all lead to: gather, decide, store the status, act."""

import logging
from dataclasses import replace
from datetime import UTC, datetime

from xgbjob_api.status import JobStatus
from xgbjob_operator.cache import Cache
from xgbjob_operator.cluster import CALL_ERRORS, ApiError, Cluster, job_path, pod_path
from xgbjob_operator.contention import is_half_placed, older_rival
from xgbjob_operator.decision import decide
from xgbjob_operator.effects import Effects
from xgbjob_operator.events import Events
from xgbjob_operator.facts import Admission, Facts, Job
from xgbjob_operator.leadership import Leadership
from xgbjob_operator.metrics import Metrics
from xgbjob_operator.names import JOB_UID_LABEL
from xgbjob_operator.parsing import parse_job, parse_pod
from xgbjob_operator.work_queue import WorkQueue

logger = logging.getLogger(__name__)

_AFTER_CONFLICT_SECONDS = 0.2
_AFTER_ERROR_SECONDS = 3
_AFTER_BUG_SECONDS = 60
# Timers do not follow the wall clock when it is set, or while a machine sleeps. Schedules do.
_LONGEST_SLEEP_SECONDS = 3600


class Reconciler:
    def __init__(self, cluster: Cluster, cache: Cache, effects: Effects, events: Events, metrics: Metrics) -> None:
        self._cluster = cluster
        self._cache = cache
        self._effects = effects
        self._events = events
        self._metrics = metrics
        # Both are found out again within seconds of a restart.
        self._admissions: dict[str, Admission] = {}
        self._half_placed: dict[str, Job] = {}

    async def work(self, queue: WorkQueue, leadership: Leadership) -> None:
        while True:
            uid = await queue.take()
            await leadership.wait()
            with self._metrics.reconcile_seconds.time():
                queue.release(uid, await self._guarded(uid))

    async def _guarded(self, uid: str) -> float | None:
        """Whatever goes wrong with one job only delays that job."""
        if (job := self._cache.jobs.get(uid)) is None:
            self._admissions.pop(uid, None)
            self._half_placed.pop(uid, None)
            self._cache.forget_gone(uid, self._cache.pods(uid))
            return None
        try:
            return await self._reconcile(job)
        except CALL_ERRORS as error:
            if isinstance(error, ApiError) and error.status == 409:
                return _AFTER_CONFLICT_SECONDS
            self._metrics.reconcile_errors.inc()
            logger.warning("%s/%s will be tried again: %r", job.namespace, job.name, error)
            return _AFTER_ERROR_SECONDS
        except Exception:
            self._metrics.reconcile_errors.inc()
            logger.exception("%s/%s could not be reconciled", job.namespace, job.name)
            return _AFTER_BUG_SECONDS

    async def _reconcile(self, job: Job) -> float | None:
        """Returns the seconds until the job is to be looked at again."""
        facts = Facts(
            job=job,
            pods=self._cache.pods(job.uid),
            now=datetime.now(UTC).replace(microsecond=0),
            admission=self._admissions.get(job.uid),
            rival=older_rival(job, list(self._half_placed.values())),
            images_hash=self._effects.defaults.images_hash,
        )
        decision = decide(facts)
        if decision.needs_live_facts:
            if (live := await self._live(facts)) is None:
                return None
            facts, decision = live, decide(live)

        await self._store(facts, decision.status)
        self._cache.forget_gone(job.uid, facts.pods)
        if is_half_placed(facts, decision.status.run):
            self._half_placed[job.uid] = facts.job
        else:
            self._half_placed.pop(job.uid, None)
        for action in decision.actions:
            if admission := await self._effects.carry_out(facts.job, action, facts.now):
                self._admissions[job.uid] = admission
        if decision.wake_at is None:
            return None
        return min((decision.wake_at - facts.now).total_seconds(), _LONGEST_SLEEP_SECONDS)

    async def _live(self, cached: Facts) -> Facts | None:
        """The same facts from the server itself; None if the job is gone."""
        job = cached.job
        body = await self._cluster.get(job_path(job.namespace, job.name))
        if body is None or body["metadata"]["uid"] != job.uid:
            return None
        listed = self._cluster.items(pod_path(job.namespace), f"{JOB_UID_LABEL}={job.uid}")
        pods = {pod.uid: pod for pod in [parse_pod(item) async for item in listed]}
        # What was last seen of pods that are no more. One that the cache learnt of only now may be newer than the list.
        earlier = {pod.uid for pod in cached.pods} - pods.keys()
        departed = [replace(pod, gone=True) for pod in self._cache.pods(job.uid) if pod.uid in earlier]
        return replace(cached, job=parse_job(body, job), pods=(*pods.values(), *departed))

    async def _store(self, facts: Facts, status: JobStatus) -> None:
        """The only writer of status. It fails with a conflict if the job has changed since it was read."""
        job = facts.job
        if status == job.status:
            return
        fields = {"/metadata/resourceVersion": str(job.version), "/status": status.document()}
        stored = await self._cluster.set_fields(f"{job_path(job.namespace, job.name)}/status", fields)
        if job.uid in self._cache.jobs:
            self._cache.see_job(stored)
        self._events.tell(job, status, facts.now)
        self._metrics.count(job.status, status)
