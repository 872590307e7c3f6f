"""The short-lived pod that has a job's claim, credentials and network, and so can read its model."""

import json
import secrets
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from xgbjob.commands.fetching.kubectl import kubectl
from xgbjob_api.base import Document
from xgbjob_api.faults import Fault, Reason
from xgbjob_api.locations import claim_of
from xgbjob_api.mounts import claim_in, claim_mount, with_mounts
from xgbjob_api.pod_layers import base_container, base_pod_spec, merged
from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Success

CONTAINER = "get"

_START_SECONDS = 300
# Even if this process is killed outright, the pod then ends and lets go of the claim.
_LIFE_SECONDS = 1800
# What the pod takes from the driver's template, to run where it ran and to read what it wrote.
_POD_FIELDS = ("affinity", "nodeSelector", "tolerations", "hostAliases", "dnsConfig", "dnsPolicy", "securityContext")
_CONTAINER_FIELDS = ("env", "envFrom")
_USER_FIELDS = ("runAsUser", "runAsGroup", "runAsNonRoot")


def reader_pod(job: Document, success: Success, location: str) -> Document:
    spec, metadata = JobSpec.parse(job["spec"]), job["metadata"]
    template, container = spec.driver.pod_template, _container(spec, success)
    mounted = [mount["name"] for mount in container["volumeMounts"]]
    pod_spec = merged(
        base_pod_spec(),
        _only(_POD_FIELDS, template.spec),
        {
            "restartPolicy": "Never",
            "activeDeadlineSeconds": _LIFE_SECONDS,
            "terminationGracePeriodSeconds": 1,
            "serviceAccountName": spec.service_account_name,
            "automountServiceAccountToken": False,
            "imagePullSecrets": [{"name": secret} for secret in success.image_pull_secrets],
            "containers": [container],
            "volumes": [volume for volume in template.spec.get("volumes", []) if volume["name"] in mounted],
        },
    )
    if claim := claim_of(location):
        pod_spec = with_mounts(pod_spec, [claim_mount(claim, is_output=True)])
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            **template.metadata.as_written(),
            "namespace": metadata["namespace"],
            "name": f"xgbjob-get-{secrets.token_hex(4)}",
            "ownerReferences": [_only(("apiVersion", "kind"), job) | _only(("name", "uid"), metadata)],
        },
        "spec": pod_spec | {"nodeName": _node_holding(metadata["namespace"], pod_spec)},
    }


def _container(spec: JobSpec, success: Success) -> Document:
    main = spec.driver.pod_template.main_container
    limits = {"cpu": "1", "memory": spec.driver.memory}
    return merged(
        base_container(spec),
        _only(_CONTAINER_FIELDS, main),
        {
            "name": CONTAINER,
            "image": success.image,
            "imagePullPolicy": "IfNotPresent",
            "args": ["sleep", str(_LIFE_SECONDS)],
            "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": limits},
            "securityContext": _only(_USER_FIELDS, main.get("securityContext") or {}),
            "volumeMounts": [mount | {"readOnly": True} for mount in main.get("volumeMounts", [])],
        },
    )


def _only(fields: tuple[str, ...], document: Document) -> Document:
    return {field: document[field] for field in fields if field in document}


def _claims(pod_spec: Document) -> set[str]:
    return {claim for volume in pod_spec.get("volumes", []) if (claim := claim_in(volume))}


def _node_holding(namespace: str, pod_spec: Document) -> str | None:
    """A ReadWriteOnce claim that is in use can be mounted only on that node, which the scheduler does not heed."""
    if not (claims := _claims(pod_spec)):
        return None
    pods = json.loads(kubectl(namespace, "get", "pods", "--field-selector=status.phase=Running", "--output=json"))
    specs = (pod["spec"] for pod in pods["items"])
    return next((spec["nodeName"] for spec in specs if claims & _claims(spec)), None)


@contextmanager
def running(pod: Document) -> Iterator[str]:
    """Gives the pod's name, and removes the pod however the block ends."""
    namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
    handlers = {each: signal.signal(each, signal.default_int_handler) for each in (signal.SIGTERM, signal.SIGHUP)}
    try:
        kubectl(namespace, "create", "--filename=-", stdin=json.dumps(pod))
        try:
            kubectl(namespace, "wait", f"pod/{name}", "--for=condition=Ready", f"--timeout={_START_SECONDS}s")
        except Fault:
            events = kubectl(namespace, "events", f"--for=pod/{name}", "--no-headers").decode().strip()
            raise Fault(Reason.ERROR, f"the pod that reads the model did not start:\n{events}") from None
        yield name
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        kubectl(namespace, "delete", "pod", name, "--ignore-not-found", "--timeout=60s")
