"""`xgbjob get`.

The files are read where the job's claim, credentials and network are: in a short-lived pod, which runs this module as
a program and writes them out as an archive. kubectl carries that here, with whatever login the user has for it.
"""

import io
import json
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import obstore

from xgbjob.storage.buckets import connect, reaching
from xgbjob.storage.store import LATEST, RESULT, RunStore, encode, model_path
from xgbjob_api.faults import Fault, Reason, invalid_data, invalid_spec
from xgbjob_api.locations import CLAIMS_ROOT, DNS_NAME, claim_of
from xgbjob_api.spec import GROUP, PLURAL, JobSpec
from xgbjob_api.status import JobStatus, Success

Document = dict[str, Any]

_START_SECONDS = 300
# Even if this process is killed outright, the pod then ends and lets go of the claim.
_LIFE_SECONDS = 1800
# What the pod takes from the driver's template, to run where it ran and to read what it wrote.
_POD_FIELDS = ("affinity", "nodeSelector", "tolerations", "hostAliases", "dnsConfig", "dnsPolicy")


def main(arguments: Namespace) -> int:
    name, folder = arguments.name, arguments.output
    if not re.fullmatch(DNS_NAME, name):
        raise invalid_spec(f"NAME: {name!r} cannot be a job's name")
    if (folder / LATEST).exists():
        raise invalid_spec(f"--output: {folder} is a job's output location; choose another folder")
    job = json.loads(_kubectl(arguments.namespace, "get", f"{PLURAL}.{GROUP}/{name}", "--output=json"))
    namespace, status = job["metadata"]["namespace"], JobStatus.model_validate(job.get("status", {}))
    if not (status.result and status.last_success):
        raise Fault(Reason.ERROR, f"{namespace}/{name} has no accepted model; its phase is {status.phase or 'not set'}")
    run_id = status.result.run_id
    # Not output.uri, which may have been edited since.
    location = status.result.model_uri.rpartition(f"/runs/{run_id}/")[0]

    with reaching(str(folder)), tempfile.TemporaryFile() as archive:
        folder.mkdir(parents=True, exist_ok=True)
        with _running(_reader_pod(job, status.last_success, location)) as pod:
            _kubectl(
                namespace, "exec", pod, "--container=get", "--", "python", "-m", __name__, location, run_id, to=archive
            )
        archive.seek(0)
        _unpack(archive, folder)
    print(f"{folder}: the model and report of {run_id}")
    return 0


def _kubectl(namespace: str | None, *arguments: str, stdin: str = "", to: IO[bytes] | None = None) -> bytes:
    if not (kubectl := shutil.which("kubectl")):
        raise Fault(Reason.ERROR, "xgbjob get needs kubectl on PATH")
    command = [kubectl, *([f"--namespace={namespace}"] if namespace else []), *arguments]
    done = subprocess.run(command, input=stdin.encode(), stdout=to or subprocess.PIPE, stderr=subprocess.PIPE)
    if done.returncode:
        words = " ".join(done.stderr.decode(errors="replace").strip().splitlines()[-2:])
        raise Fault(Reason.ERROR, f"kubectl {arguments[0]} failed: {words}")
    return done.stdout


def _reader_pod(job: Document, success: Success, location: str) -> Document:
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
    pods = json.loads(_kubectl(namespace, "get", "pods", "--field-selector=status.phase=Running", "--output=json"))
    specs = (pod["spec"] for pod in pods["items"])
    return next((spec["nodeName"] for spec in specs if claims & _claims(spec.get("volumes", []))), None)


@contextmanager
def _running(pod: Document) -> Iterator[str]:
    """Gives the pod's name, and removes the pod however the block ends."""
    namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
    handlers = {each: signal.signal(each, signal.default_int_handler) for each in (signal.SIGTERM, signal.SIGHUP)}
    try:
        _kubectl(namespace, "create", "--filename=-", stdin=json.dumps(pod))
        try:
            _kubectl(namespace, "wait", f"pod/{name}", "--for=condition=Ready", f"--timeout={_START_SECONDS}s")
        except Fault:
            events = _kubectl(namespace, "events", f"--for=pod/{name}", "--no-headers").decode().strip()
            raise Fault(Reason.ERROR, f"the pod that reads the model did not start:\n{events}") from None
        yield name
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        _kubectl(namespace, "delete", "pod", name, "--ignore-not-found", "--timeout=60s")


def _unpack(archive: IO[bytes], folder: Path) -> None:
    """Writes nothing unless the archive is whole, and nothing outside the folder."""
    try:
        with tarfile.open(fileobj=archive) as tar:
            files = {
                member.name: file.read() for member in tar if member.isfile() and (file := tar.extractfile(member))
            }
    except tarfile.TarError:
        files = {}
    if RESULT not in files or any(name.startswith("/") or ".." in PurePosixPath(name).parts for name in files):
        raise Fault(Reason.ERROR, "the model did not arrive whole; try again")
    # Until the new result is written, last, an earlier copy's must not pass for it.
    (folder / RESULT).unlink(missing_ok=True)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def _pack(location: str, run_id: str, archive: IO[bytes]) -> None:
    """The files of the attempt that the run committed, and then its result."""
    store = RunStore(location)
    if not (result := store.committed(run_id)):
        raise invalid_data(f"the run {run_id} is no longer in {location}")
    attempt, _, model = model_path(result).rpartition("/")
    with reaching(location):
        source, key = connect(store.uri_of(attempt))
        names = [meta["path"].removeprefix(f"{key}/") for batch in obstore.list(source, key) for meta in batch]
    if model not in names:
        raise invalid_data(f"the model of the run {run_id} is no longer in {location}")
    with tarfile.open(fileobj=archive, mode="w|") as tar:
        for name in [*names, RESULT]:
            data = encode(result) if name == RESULT else store.read(f"{attempt}/{name}") or b""
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))


if __name__ == "__main__":
    try:
        _pack(sys.argv[1], sys.argv[2], sys.stdout.buffer)
    except Fault as fault:
        sys.exit(str(fault))
