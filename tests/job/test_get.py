"""`xgbjob get`, short of a cluster: the pod that it asks for, and the archive that the pod gives."""

import io
import subprocess
import sys

import pytest

from tests.job.support import job, published, saved, table
from xgbjob.fetching.archive import unpack
from xgbjob.storage.store import RunStore
from xgbjob_api.faults import Fault


def test_the_module_as_a_program_packs_a_run_and_only_a_whole_archive_is_unpacked(tmp_path):
    output, copy = tmp_path / "out", tmp_path / "copy"
    result = published(job(saved(tmp_path / "a.csv", table()), params={"n_estimators": 1}), output)
    command = [sys.executable, "-m", "xgbjob.commands.get", output, result.run_id]
    archive = subprocess.run(command, capture_output=True, check=True).stdout

    with pytest.raises(Fault, match="did not arrive whole"):
        unpack(io.BytesIO(archive[: len(archive) // 2]), copy)
    assert not copy.exists()
    unpack(io.BytesIO(archive), copy)
    assert (copy / "model.ubj").read_bytes() == RunStore(str(output)).model_of(result)
    assert RunStore(str(copy)).result_at("result.json") == result
