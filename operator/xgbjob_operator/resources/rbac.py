"""Builds the ServiceAccount, Role and RoleBindings that let a driver create its executors."""

from xgbjob_api.base import Document
from xgbjob_operator.lifecycle.facts import Job
from xgbjob_operator.resources import names
from xgbjob_operator.resources.metadata import managed_object, owned_by

_RBAC = "rbac.authorization.k8s.io"
# Spark creates and follows executors, and labels those that ended; the driver annotates itself. Only we delete.
DRIVER_VERBS = ["create", "get", "list", "watch", "patch"]


def _binding(namespace: str, name: str, account: str) -> Document:
    role = {"apiGroup": _RBAC, "kind": "Role", "name": names.DRIVER_ACCOUNT}
    subject = {"kind": "ServiceAccount", "namespace": namespace, "name": account}
    return managed_object(f"{_RBAC}/v1", "RoleBinding", namespace, name, roleRef=role, subjects=[subject])


def namespace_objects(namespace: str) -> list[Document]:
    """What all the jobs of a namespace share."""
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": DRIVER_VERBS}]
    return [
        managed_object("v1", "ServiceAccount", namespace, names.DRIVER_ACCOUNT, automountServiceAccountToken=False),
        managed_object(f"{_RBAC}/v1", "Role", namespace, names.DRIVER_ACCOUNT, rules=rules),
        _binding(namespace, names.DRIVER_ACCOUNT, names.DRIVER_ACCOUNT),
    ]


def account_binding(job: Job, account: str) -> Document:
    """Grants the driver's Role to a user's own ServiceAccount, for as long as the job exists."""
    return owned_by(job, _binding(job.namespace, f"xgbjob-{job.uid}", account))
