"""Executes a decision's actions."""

import asyncio
import time
from datetime import datetime

from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Cause
from xgbjob_operator.kube.client import ApiError, KubeClient, path_of, pod_path
from xgbjob_operator.lifecycle.actions import (
    Action,
    CreateDriver,
    DeleteNetworkPolicy,
    DeletePod,
    DryRunExecutor,
    StopPod,
)
from xgbjob_operator.lifecycle.attempt import diagnosis
from xgbjob_operator.lifecycle.facts import Admission, Job
from xgbjob_operator.resources import rbac
from xgbjob_operator.resources.network_policy import network_policy
from xgbjob_operator.resources.pods import PodDefaults, driver_pod, executor_pod

# Long enough that a burst of jobs shares one set-up; short enough that a namespace made anew gets its own.
_NAMESPACE_SETUP_TTL_SECONDS = 5
_REFUSALS = (400, 403, 404, 409, 413, 422)


class Effects:
    def __init__(self, kube: KubeClient, defaults: PodDefaults) -> None:
        self._kube = kube
        self.defaults = defaults
        self._setups: dict[str, tuple[float, asyncio.Task[None]]] = {}

    async def execute(self, job: Job, action: Action, now: datetime) -> Admission | None:
        """Returns the API server's response, if a pod was asked for."""
        match action:
            case CreateDriver(run=run) | DryRunExecutor(run=run):
                refusal = await self._request_pod(job, action)
                return Admission(str(run.driver_pod), isinstance(action, CreateDriver), now, refusal)
            case StopPod(pod):
                fields = {"/metadata/uid": pod.uid, "/spec/activeDeadlineSeconds": 1}
                await self._kube.json_patch(pod_path(job.namespace, pod.name), fields)
            case DeletePod(pod, force):
                options = {"preconditions": {"uid": pod.uid}} | ({"gracePeriodSeconds": 0} if force else {})
                await self._kube.delete(pod_path(job.namespace, pod.name), options)
            case DeleteNetworkPolicy():
                await self._kube.delete(path_of(network_policy(job)))
        return None

    async def _request_pod(self, job: Job, action: CreateDriver | DryRunExecutor) -> Cause | None:
        spec, run = action.spec, action.run
        try:
            if isinstance(action, CreateDriver):
                await self._prepare(job, spec)
                await self._kube.create(driver_pod(job, spec, run, self.defaults))
            else:
                pod = executor_pod(job, spec, run, self.defaults)
                pod["metadata"]["name"] = f"{run.id}-executor"
                await self._kube.create(pod, dry_run=True)
        except ApiError as error:
            if error.status not in _REFUSALS and not diagnosis.is_admission_policy(error.message):
                raise
            field = "driver" if isinstance(action, CreateDriver) else "executors"
            return diagnosis.refusal(field, error.status, error.message)
        return None

    async def _prepare(self, job: Job, spec: JobSpec) -> None:
        now = time.monotonic()
        self._setups = {name: setup for name, setup in self._setups.items() if now < setup[0]}
        if job.namespace not in self._setups:
            task = asyncio.create_task(self._set_up_namespace(job.namespace))
            self._setups[job.namespace] = (now + _NAMESPACE_SETUP_TTL_SECONDS, task)
        await self._setups[job.namespace][1]
        if spec.service_account_name:
            await self._kube.apply(rbac.account_binding(job, spec.service_account_name))
        await self._kube.apply(network_policy(job))

    async def _set_up_namespace(self, namespace: str) -> None:
        for shared in rbac.namespace_objects(namespace):
            await self._kube.apply(shared)
