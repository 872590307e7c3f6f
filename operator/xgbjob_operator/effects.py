"""Carries out a decision's actions."""

import asyncio
import time
from datetime import datetime

from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Cause
from xgbjob_operator import access, diagnosis
from xgbjob_operator.actions import Action, CreateDriver, DeletePod, HaltPod, RemoveNetworkPolicy, TryExecutor
from xgbjob_operator.cluster import ApiError, Cluster, path_of, pod_path
from xgbjob_operator.facts import Admission, Job
from xgbjob_operator.pods import PodDefaults, driver_pod, executor_pod

# Long enough that a burst of jobs shares one set-up; short enough that a namespace made anew gets its own.
_NAMESPACE_TRUSTED_SECONDS = 5
_REFUSALS = (400, 403, 404, 409, 413, 422)


class Effects:
    def __init__(self, cluster: Cluster, defaults: PodDefaults) -> None:
        self._cluster = cluster
        self.defaults = defaults
        self._set_ups: dict[str, tuple[float, asyncio.Task[None]]] = {}

    async def carry_out(self, job: Job, action: Action, now: datetime) -> Admission | None:
        """Returns the API server's answer, if a pod was asked for."""
        match action:
            case CreateDriver(run=run) | TryExecutor(run=run):
                refusal = await self._ask_for_pod(job, action)
                return Admission(str(run.driver_pod), isinstance(action, CreateDriver), now, refusal)
            case HaltPod(pod):
                fields = {"/metadata/uid": pod.uid, "/spec/activeDeadlineSeconds": 1}
                await self._cluster.set_fields(pod_path(job.namespace, pod.name), fields)
            case DeletePod(pod, force):
                options = {"preconditions": {"uid": pod.uid}} | ({"gracePeriodSeconds": 0} if force else {})
                await self._cluster.delete(pod_path(job.namespace, pod.name), options)
            case RemoveNetworkPolicy():
                await self._cluster.delete(path_of(access.network_policy(job)))
        return None

    async def _ask_for_pod(self, job: Job, action: CreateDriver | TryExecutor) -> Cause | None:
        spec, run = action.spec, action.run
        try:
            if isinstance(action, CreateDriver):
                await self._prepare(job, spec)
                await self._cluster.create(driver_pod(job, spec, run, self.defaults))
            else:
                pod = executor_pod(job, spec, run, self.defaults)
                pod["metadata"]["name"] = f"{run.id}-executor"
                await self._cluster.create(pod, dry_run=True)
        except ApiError as error:
            if error.status not in _REFUSALS and not diagnosis.is_policy(error.message):
                raise
            field = "driver" if isinstance(action, CreateDriver) else "executors"
            return diagnosis.refusal(field, error.status, error.message)
        return None

    async def _prepare(self, job: Job, spec: JobSpec) -> None:
        now = time.monotonic()
        self._set_ups = {name: set_up for name, set_up in self._set_ups.items() if now < set_up[0]}
        if job.namespace not in self._set_ups:
            task = asyncio.create_task(self._set_up_namespace(job.namespace))
            self._set_ups[job.namespace] = (now + _NAMESPACE_TRUSTED_SECONDS, task)
        await self._set_ups[job.namespace][1]
        if spec.service_account_name:
            await self._cluster.apply(access.account_binding(job, spec.service_account_name))
        await self._cluster.apply(access.network_policy(job))

    async def _set_up_namespace(self, namespace: str) -> None:
        for shared in access.namespace_objects(namespace):
            await self._cluster.apply(shared)
