"""Builds the NetworkPolicy that keeps other pods away from a job's."""

from xgbjob_api.base import Document
from xgbjob_operator.lifecycle.facts import Job
from xgbjob_operator.resources import names
from xgbjob_operator.resources.metadata import managed_object, owned_by


def network_policy(job: Job) -> Document:
    """All ports, as Spark and XGBoost pick theirs at random. A job's runs never overlap, so they share it."""
    own_pods = {"podSelector": {"matchLabels": {names.JOB_UID_LABEL: job.uid}}}
    spec = own_pods | {"policyTypes": ["Ingress"], "ingress": [{"from": [own_pods]}]}
    return owned_by(
        job, managed_object("networking.k8s.io/v1", "NetworkPolicy", job.namespace, f"xgbjob-{job.uid}", spec=spec)
    )
