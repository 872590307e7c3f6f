"""The jobs and pods as the watches last showed them. It may be behind, and it may be incomplete after a start."""

from collections.abc import Iterable
from dataclasses import replace

from xgbjob_api.base import Document
from xgbjob_operator.kube.parsing import parse_job, parse_pod
from xgbjob_operator.lifecycle.facts import Job, Pod
from xgbjob_operator.resources.names import JOB_UID_LABEL


class Cache:
    """Everything is keyed by UID. Each update returns the UIDs of the jobs that it affects."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self._pods: dict[str, dict[str, Pod]] = {}

    def pods(self, job_uid: str) -> tuple[Pod, ...]:
        return tuple(self._pods.get(job_uid, {}).values())

    def is_new(self, job_uid: str) -> bool:
        return job_uid in self.jobs and self.jobs[job_uid].status.phase is None

    def update_job(self, body: Document, *, deleted: bool = False) -> list[str]:
        uid = body["metadata"]["uid"]
        if deleted:
            self.jobs.pop(uid, None)
            self.prune_gone(uid, self.pods(uid))  # A standby has no worker to do it.
            return [uid]
        known = self.jobs.get(uid)
        if known and known.version >= int(body["metadata"]["resourceVersion"]):
            return []
        self.jobs[uid] = job = parse_job(body, known)
        if known and known.status.run and job.status.run and known.status.run.id != job.status.run.id:
            self.prune_gone(uid, self.pods(uid))  # On a standby, each run would otherwise add to them.
        return [uid]

    def update_pod(self, body: Document, *, deleted: bool = False) -> list[str]:
        """A deleted pod stays until `prune_gone`, since its last state may be all that tells how it ended."""
        if not (job_uid := body["metadata"].get("labels", {}).get(JOB_UID_LABEL)):
            return []
        pod = parse_pod(body, gone=deleted)
        self._pods.setdefault(job_uid, {})[pod.uid] = pod
        if job_uid not in self.jobs:
            self.prune_gone(job_uid, [pod])
        return [job_uid]

    def prune_gone(self, job_uid: str, seen: Iterable[Pod]) -> None:
        pods = self._pods.get(job_uid, {})
        for pod in seen:
            if pod.gone:
                pods.pop(pod.uid, None)
        if not pods:
            self._pods.pop(job_uid, None)

    def uids(self) -> set[str]:
        return {*self.jobs, *(uid for pods in self._pods.values() for uid in pods)}

    def mark_deleted(self, uids: set[str]) -> list[str]:
        """Objects that were deleted while a watch was down, for which no event will come."""
        affected = [uid for uid in uids if self.jobs.pop(uid, None)]
        for job_uid, pods in self._pods.items():
            for uid in uids & pods.keys():
                pods[uid] = replace(pods[uid], gone=True)
                affected.append(job_uid)
        return affected
