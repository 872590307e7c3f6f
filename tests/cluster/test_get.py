"""`xgbjob get` brings a job's model to this machine."""

import csv
import json
import subprocess
from pathlib import Path

from tests.cluster.workbench import XGBJOB, Workbench
from tests.harness import wait_until


def readers(bench: Workbench) -> list[str]:
    return [name for name in bench.kubectl("get", "pods", "--output=name").split() if "xgbjob-get-" in name]


def test_a_model_comes_from_a_claim_or_a_bucket_and_no_pod_stays(bench: Workbench, tmp_path: Path) -> None:
    cluster, bucket = bench.cluster, bench.cluster.bucket(bench.namespace)
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": dict(bucket.env)}
    cluster.apply(secret, namespace=bench.namespace)
    on_claim = bench.submit("claim")
    in_bucket = bench.submit("bucket", envFrom=[{"secretRef": {"name": "keys"}}], output={"uri": f"{bucket.uri}/a b"})
    bench.submit("untrained", suspend=True)

    def get(name: str) -> list[str | Path]:
        return [XGBJOB, "get", name, "-n", bench.namespace, "--output", tmp_path / name]

    for name, words in (("untrained", "has no accepted model"), ("absent", "not found")):
        refused = cluster.run(*get(name), check=False)
        assert (refused.returncode, len(refused.stderr.splitlines())) == (1, 1)
        assert words in refused.stderr

    results = {job.name: job.reaches("Succeeded")["result"] for job in (on_claim, in_bucket)}
    # As after a day, when no pod is left to tell which image ran.
    bench.kubectl("delete", "pods", "--all")
    for name, result in results.items():
        assert result["runId"] in cluster.run(*get(name)).stdout
        assert not readers(bench)
        files = {str(file.relative_to(tmp_path / name)) for file in (tmp_path / name).rglob("*")}
        assert files >= {"result.json", "model.ubj", "report.html", "spark/model/part-00000"}
        assert json.loads((tmp_path / name / "result.json").read_text())["metrics"] == result["metrics"]
    model = bench.file(results["claim"]["modelUri"])
    assert (tmp_path / "claim/model.ubj").read_bytes() == model.read_bytes()
    cluster.run(XGBJOB, "predict", tmp_path / "bucket", "sample://rental", "--output", tmp_path / "scored.csv")
    with (tmp_path / "scored.csv").open() as lines:
        assert len({row["prediction"] for row in csv.DictReader(lines)}) > 10

    model.unlink()
    assert "is no longer in pvc://models/claim" in cluster.run(*get("claim"), check=False).stderr
    assert not readers(bench)

    # Told to stop while its pod waits for a Secret that is gone.
    bench.kubectl("delete", "secret", "keys")
    with cluster.spawn(*get("bucket"), stderr=subprocess.DEVNULL) as command:
        try:
            wait_until(lambda: readers(bench), "the pod")
        finally:
            command.terminate()
    assert (command.returncode, readers(bench)) == (130, [])
