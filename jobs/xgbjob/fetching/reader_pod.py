"""The short-lived pod that has a job's claim, credentials and network, and so can read its model."""

import json
import secrets
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from xgbjob.fetching.kubectl import kubectl
from xgbjob_api.faults import Fault, Reason
from xgbjob_api.locations import CLAIMS_ROOT, claim_of
from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Success

Document = dict[str, Any]

_START_SECONDS = 300
# Even if this process is killed outright, the pod then ends and lets go of the claim.
_LIFE_SECONDS = 1800
# What the pod takes from the driver's template, to run where it ran and to read what it wrote.
_POD_FIELDS = ("affinity", "nodeSelector", "tolerations", "hostAliases", "dnsConfig", "dnsPolicy")


def reader_pod(job: Document, success: Success, location: str) -> Document:
    spec, metadata = JobSpec.parse(job["spec"]), job["metadata"]
    template, claim = spec.driver.pod_template, claim_of(location)
    main = template.main_container
    mounts = [mount | {"readOnly": True} for mount in main.get("volumeMounts", [])]
    volumes = [each for each in template.spec.get("volumes", []) if each["name"] in {one["name"] for one in mounts}]
    if claim and f"{CLAIMS_ROOT}/{claim}" not in [mount["mountPath"] for mount in mounts]:
        mounts.append({"name": "xgbjob-output", "mountPath": f"{CLAIMS_ROOT}/{claim}", "readOnly": True})
        volumes.append({"name": "xgbjob-output", "persistentVolumeClaim": {"claimName": claim}})
    amounts = {"cpu": "1", "memory": spec.driver.memory}
    container = {
        "name": "get",
        "image": success.image,
        "imagePullPolicy": "IfNotPresent",
        "args": ["sleep", str(_LIFE_SECONDS)],
        "env": [*(variable.as_written() for variable in spec.env), *main.get("env", [])],
        "envFrom": [*(source.as_written() for source in spec.env_from), *main.get("envFrom", [])],
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": amounts},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": mounts,
    }
    restricted = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            **template.metadata.as_written(),
            "namespace": metadata["namespace"],
            "name": f"xgbjob-get-{secrets.token_hex(4)}",
            "ownerReferences": [
                {key: job[key] for key in ("apiVersion", "kind")} | {key: metadata[key] for key in ("name", "uid")}
            ],
        },
        "spec": {
            **{field: template.spec[field] for field in _POD_FIELDS if field in template.spec},
            "nodeName": _node_holding(metadata["namespace"], volumes),
            "restartPolicy": "Never",
            "activeDeadlineSeconds": _LIFE_SECONDS,
            "terminationGracePeriodSeconds": 1,
            "serviceAccountName": spec.service_account_name,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "imagePullSecrets": [{"name": secret} for secret in success.image_pull_secrets],
            "securityContext": restricted | template.spec.get("securityContext", {}),
            "containers": [container],
            "volumes": volumes,
        },
    }


def _claims(volumes: list[Document]) -> set[str]:
    return {volume["persistentVolumeClaim"]["claimName"] for volume in volumes if "persistentVolumeClaim" in volume}


def _node_holding(namespace: str, volumes: list[Document]) -> str | None:
    """A ReadWriteOnce claim that is in use can be mounted only on that node, which the scheduler does not heed."""
    if not (claims := _claims(volumes)):
        return None
    pods = json.loads(kubectl(namespace, "get", "pods", "--field-selector=status.phase=Running", "--output=json"))
    specs = (pod["spec"] for pod in pods["items"])
    return next((spec["nodeName"] for spec in specs if claims & _claims(spec.get("volumes", []))), None)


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
