"""Builds what lets a driver make its executors, and what keeps other pods away from them."""

from xgbjob_api.base import Document
from xgbjob_operator import names
from xgbjob_operator.facts import Job
from xgbjob_operator.pods import owned_by

_RBAC = "rbac.authorization.k8s.io"
# Spark creates and follows executors, and labels those that ended; the driver annotates itself. Only we delete.
DRIVER_VERBS = ["create", "get", "list", "watch", "patch"]


def _object(api_version: str, kind: str, namespace: str, name: str, **fields: object) -> Document:
    metadata = {"namespace": namespace, "name": name, "labels": {"app.kubernetes.io/managed-by": names.MANAGER}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def _binding(namespace: str, name: str, account: str) -> Document:
    role = {"apiGroup": _RBAC, "kind": "Role", "name": names.DRIVER_ACCOUNT}
    subject = {"kind": "ServiceAccount", "namespace": namespace, "name": account}
    return _object(f"{_RBAC}/v1", "RoleBinding", namespace, name, roleRef=role, subjects=[subject])


def _of_job(job: Job, child: Document) -> Document:
    return child | {"metadata": child["metadata"] | {"ownerReferences": owned_by(job)}}


def namespace_objects(namespace: str) -> list[Document]:
    """What all the jobs of a namespace share."""
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": DRIVER_VERBS}]
    return [
        _object("v1", "ServiceAccount", namespace, names.DRIVER_ACCOUNT, automountServiceAccountToken=False),
        _object(f"{_RBAC}/v1", "Role", namespace, names.DRIVER_ACCOUNT, rules=rules),
        _binding(namespace, names.DRIVER_ACCOUNT, names.DRIVER_ACCOUNT),
    ]


def account_binding(job: Job, account: str) -> Document:
    """Lends the driver's rights to a user's own ServiceAccount, for as long as the job exists."""
    return _of_job(job, _binding(job.namespace, f"xgbjob-{job.uid}", account))


def network_policy(job: Job) -> Document:
    """All ports, as Spark and XGBoost pick theirs at random. A job's runs never overlap, so they share it."""
    own_pods = {"podSelector": {"matchLabels": {names.JOB_UID_LABEL: job.uid}}}
    spec = own_pods | {"policyTypes": ["Ingress"], "ingress": [{"from": [own_pods]}]}
    return _of_job(job, _object("networking.k8s.io/v1", "NetworkPolicy", job.namespace, f"xgbjob-{job.uid}", spec=spec))
