"""The labels and owner references of what the operator creates."""

from xgbjob_api.base import Document
from xgbjob_api.spec import API_VERSION, KIND
from xgbjob_operator.lifecycle.facts import Job
from xgbjob_operator.resources import names


def owner_references(job: Job) -> list[Document]:
    return [{"apiVersion": API_VERSION, "kind": KIND, "name": job.name, "uid": job.uid, "controller": True}]


def managed_object(api_version: str, kind: str, namespace: str, name: str, **fields: object) -> Document:
    metadata = {"namespace": namespace, "name": name, "labels": {"app.kubernetes.io/managed-by": names.MANAGER}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def owned_by(job: Job, child: Document) -> Document:
    return child | {"metadata": child["metadata"] | {"ownerReferences": owner_references(job)}}
