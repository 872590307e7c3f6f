"""`xgbjob get`, short of a cluster: the pod that it asks for, and the archive that the pod gives."""

import io
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from tests.job.support import job, published, saved, table
from xgbjob.commands.fetching import reader_pod
from xgbjob.commands.fetching.archive import unpack
from xgbjob.publishing.run_store import RunStore
from xgbjob_api.faults import Fault
from xgbjob_api.spec import API_VERSION, KIND
from xgbjob_api.status import Success


def test_the_module_as_a_program_packs_a_run_and_only_a_whole_archive_is_unpacked(tmp_path):
    output, copy = tmp_path / "out", tmp_path / "copy"
    result = published(job(saved(tmp_path / "a.csv", table()), params={"n_estimators": 1}), output)
    command = [sys.executable, "-m", "xgbjob.commands.get", output, result.run_id]
    archive = subprocess.run(command, capture_output=True, check=True).stdout

    with pytest.raises(Fault, match="did not arrive whole"):
        unpack(io.BytesIO(archive[: len(archive) // 2]), str(copy))
    assert not copy.exists()
    unpack(io.BytesIO(archive), str(copy))
    assert (copy / "model.ubj").read_bytes() == RunStore(str(output)).model_of(result)
    assert RunStore(str(copy)).result_at("result.json") == result


@pytest.fixture
def reader(monkeypatch):
    """Gives the spec of the reader pod for a driver's template, in a namespace where nothing runs."""
    monkeypatch.setattr(reader_pod, "kubectl", lambda *_: b'{"items": []}')

    def build(**template):
        spec = job("sample://fare", output={"uri": "pvc://models/a"}, driver={"podTemplate": {"spec": template}})
        metadata = {"namespace": "ml", "name": "a", "uid": "a"}
        body = {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec}
        return reader_pod.reader_pod(body, Success(finished_at=datetime.now(UTC), image="i"), "pvc://models/a")["spec"]

    return build


@pytest.mark.parametrize("own_paths", [[], ["/mine"], ["/mnt/xgbjob/models"]])
def test_the_reader_has_one_volume_of_the_claim_and_cannot_write_to_it(reader, own_paths):
    pod = reader(
        volumes=[{"name": "mine", "persistentVolumeClaim": {"claimName": "models"}}],
        containers=[{"volumeMounts": [{"name": "mine", "mountPath": path} for path in own_paths]}],
    )
    (volume,) = pod["volumes"]
    assert volume["persistentVolumeClaim"]["claimName"] == "models"
    mounts = [(each["mountPath"], each["name"], each["readOnly"]) for each in pod["containers"][0]["volumeMounts"]]
    assert mounts == [(path, volume["name"], True) for path in sorted({*own_paths, "/mnt/xgbjob/models"})]


def test_the_reader_runs_as_the_drivers_user_with_none_of_its_privileges(reader):
    pod = reader(containers=[{"securityContext": {"runAsUser": 7, "capabilities": {"add": ["IPC_LOCK"]}}}])
    assert pod["securityContext"] == {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    assert pod["containers"][0]["securityContext"] == {
        "runAsUser": 7,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
    }
