"""`kubectl apply` trains on executor pods, and publishes a model."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xgboost

from tests.cluster.workbench import Job, Operator, Workbench
from tests.harness import wait_until

DATA = Path(__file__).parents[3] / "shared/data"


def rmse_of_plain_xgboost(model: Path, table: Path, label: str) -> float:
    booster = xgboost.Booster(model_file=model)
    with table.open() as lines:
        rows = list(csv.DictReader(lines))
    features = np.array([[row[name] for name in booster.feature_names] for row in rows], dtype=np.float32)
    errors = booster.inplace_predict(features) - np.array([row[label] for row in rows], dtype=float)
    return float(np.sqrt(np.mean(errors**2)))


@pytest.mark.skipif(not DATA.is_dir(), reason="the real fare and rental data are not in ../shared/data")
def test_both_recipes_reach_their_rmse_on_two_executor_pods(bench: Workbench, operator: Operator) -> None:
    claim = bench.cluster.claim("data", bench.namespace)
    files = {"fare": ("taxi_tsmall.csv", "taxi_esmall.csv"), "rental": ("hour_train.csv", "hour_test.csv")}
    jobs: dict[str, Job] = {}
    for recipe, names in files.items():
        for name in names:
            shutil.copy(DATA / recipe / name, claim)
        data = {"train": f"pvc://data/{names[0]}", "evaluation": f"pvc://data/{names[1]}"}
        jobs[recipe] = bench.submit(
            recipe, recipe=recipe, data=data, params=None, tuning=None, executors={"instances": 2}
        )
    assert [len(job.pod_names("executor", 2)) for job in jobs.values()] == [2, 2]
    fare, rental = (job.reaches("Succeeded")["result"] for job in jobs.values())
    bench.kubectl("wait", "--for=condition=Ready", "xgbjobs", "--all", "--timeout=10s")
    print(table := bench.kubectl("get", "xgbjob"))

    assert (fare["rows"]["train"], fare["workers"], rental["workers"]) == (8000, 2, 2)
    assert fare["metrics"]["rmse"] <= 2.10
    assert (rental["params"]["max_depth"], rental["params"]["n_estimators"]) == (5, 100)
    assert rental["metrics"]["rmse"] <= 42.5
    plain = rmse_of_plain_xgboost(bench.file(rental["modelUri"]), DATA / "rental/hour_test.csv", "cnt")
    assert plain == pytest.approx(rental["metrics"]["rmse"], rel=1e-5)
    shown = {line.split()[0]: float(line.split()[2]) for line in table.splitlines()[1:]}
    assert shown == {"fare": fare["metrics"]["rmse"], "rental": rental["metrics"]["rmse"]}
    series = f'xgbjob_model_metric{{namespace="{bench.namespace}",name="fare",metric="rmse"}}'
    publishers = [name for pod in operator.pods() if series in operator.metrics(name := pod["metadata"]["name"])]
    assert publishers == [operator.leader()]
    for job in jobs.values():
        job.assert_cleaned_up()
        assert {"Starting", "Training", "Trained"} <= job.events().keys()


def test_a_bucket_is_reached_with_a_secret_that_shows_nowhere(bench: Workbench) -> None:
    bucket = bench.cluster.bucket(bench.namespace)
    keys = [bucket.env["AWS_SECRET_ACCESS_KEY"], "a-wrong-secret-key"]
    for name, key in zip(("right", "wrong"), keys, strict=True):
        secret = {"metadata": {"name": name}, "stringData": {**bucket.env, "AWS_SECRET_ACCESS_KEY": key}}
        bench.cluster.apply({"apiVersion": "v1", "kind": "Secret", **secret}, namespace=bench.namespace)
    user = f"{bucket.env['AWS_ACCESS_KEY_ID']}:{keys[0]}"
    curl = ["curl", "--silent", "--show-error", "--fail", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", user]
    curl += ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    url = f"{bucket.env['AWS_ENDPOINT_URL']}/{bench.namespace}"
    table = "x,note,y\n" + "".join(f"{x},{'$(HOME)' if x % 4 == 0 else 'kept'},{2 * x}\n" for x in range(400))
    bench.cluster.run(*curl, "--request", "PUT", "--data-binary", "@-", f"{url}/table.csv", stdin=table)

    data = {"train": f"{bucket.uri}/table.csv", "label": "y", "filter": "note != '$(HOME)'"}
    spec = {"recipe": None, "data": data, "backoffLimit": 0, "env": [{"name": "HOME", "value": "/tmp"}]}
    bench.kubectl("create", "serviceaccount", "own")
    spec["serviceAccountName"] = "own"
    right, wrong = (
        bench.submit(name, envFrom=[{"secretRef": {"name": name}}], output={"uri": f"{bucket.uri}/{name}"}, **spec)
        for name in ("right", "wrong")
    )
    right.pod_names("executor")
    assert [pod["spec"]["serviceAccountName"] for pod in right.pods()] == ["own", "own"]
    seen = [json.dumps(right.pods()), json.dumps(wrong.reaches("Failed", "AccessDenied"))]
    status = right.reaches("Succeeded")
    latest = bench.cluster.run(*curl, f"{url}/right/latest.json").stdout
    assert json.loads(latest)["modelUri"] == status["result"]["modelUri"]
    assert status["result"]["rows"]["dropped"] == 100
    assert "200 OK" in bench.cluster.run(*curl, "--head", status["result"]["modelUri"].replace(bucket.uri, url)).stdout

    operator_log = bench.cluster.kubectl("logs", "-n", "xgbjob-system", "-l", "app.kubernetes.io/name", "--tail=-1")
    seen += [json.dumps(status), latest, right.logs(), wrong.logs(), operator_log, bench.kubectl("get", "events")]
    assert all(seen)
    assert not [key for key in keys if key in "".join(seen)]


def test_a_fault_in_the_data_is_final_and_leaves_its_log(bench: Workbench) -> None:
    column = bench.submit("column", data={"train": "sample://rental", "features": ["tempp"]})
    file = bench.submit("file", data={"train": "pvc://models/absent.csv"})
    empty = bench.submit("empty", data={"train": "sample://rental", "filter": "hr > 99"})
    # Only the second worker's half of the rows has labels that the objective refuses.
    data = {"train": "sample://rental", "label": "left", "derive": {"left": "15000 - instant"}}
    one = bench.submit("one", data=data, params={"objective": "count:poisson"}, executors={"instances": 2})
    causes = ["did you mean 'temp'", "absent.csv", "no rows are left", "label must be non-negative"]
    for job, words in zip((column, file, empty, one), causes, strict=True):
        status = job.reaches("Failed")
        assert status["reason"] in ("InvalidData", "InvalidSpec")
        assert words in status["message"]
        assert status["run"]["attempt"] == 1
        job.assert_cleaned_up()
        assert words in bench.kubectl("logs", status["run"]["driverPod"])
        (record,) = (bench.models / job.name / "runs" / status["run"]["id"]).rglob("failure.log")
        assert words in record.read_text()


def test_long_names_a_sidecar_an_arbitrary_uid_and_a_job_made_anew(bench: Workbench) -> None:
    names = ["a" * 199 + end for end in "xy"]
    sidecar = {
        "name": "sidecar",
        "image": bench.cluster.cpu_image,
        "imagePullPolicy": "Never",
        "args": ["sleep", "infinity"],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    with_sidecar = bench.submit(names[0], driver={"podTemplate": {"spec": {"containers": [sidecar]}}})
    deleted = bench.submit(names[1])
    deleted_run = deleted.until(lambda status: status["run"].get("progress"))["run"]["id"]
    bench.kubectl("delete", "xgbjob", names[1])
    arbitrary = {"podTemplate": {"spec": {"securityContext": {"runAsUser": 1_000_680_000, "runAsGroup": 0}}}}
    anew = bench.submit(names[1], driver=arbitrary, executors=arbitrary)

    first, second = (job.reaches("Succeeded")["result"] for job in (with_sidecar, anew))
    assert len({first["runId"], second["runId"], deleted_run}) == 3
    assert bench.file(second["modelUri"]).stat().st_uid == 1_000_680_000
    assert anew.pods("driver")[0]["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
    with_sidecar.assert_cleaned_up()
    anew.assert_cleaned_up()
    assert not deleted.pods()
    bench.kubectl("delete", "xgbjobs", "--all")
    wait_until(lambda: not bench.get("pods")["items"], "the pods to go with their jobs")
