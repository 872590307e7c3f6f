"""From `kubectl apply` to Ready on the test cluster: small jobs, a table larger than memory, and a large fare job."""

import argparse
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import tables, workloads
from benchmarks.measuring import ROOT, print_header, print_row
from benchmarks.workloads import Run, Runs, Workload
from tests.harness import Cluster, HarnessError, lifecycle
from tests.harness.layout import CPU_IMAGE

_MOUNT = "/bench"
_DEADLINE_SECONDS = 3600


class Bench:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.namespace = cluster, f"bench-{secrets.token_hex(3)}"
        cluster.kubectl("create", "namespace", self.namespace)
        self.folder = cluster.claim("bench", self.namespace)

    def install_stock(self) -> None:
        self.kubectl("create", "serviceaccount", "stock")
        self.kubectl("create", "rolebinding", "stock", "--clusterrole=edit", f"--serviceaccount={self.namespace}:stock")
        # xgboost.spark needs these, and the image has neither.
        install = [ROOT / ".tools/uv/bin/uv", "pip", "install", "--quiet", "--compile-bytecode"]
        install += ["--python", sys.executable, "--link-mode=copy", "--target", self.folder / "site"]
        subprocess.run([*install, "pandas<3", "scikit-learn"], check=True)
        shutil.copy(Path(__file__).with_name("stock.py"), self.folder)

    def kubectl(self, *arguments: str) -> str:
        return self.cluster.kubectl(f"--namespace={self.namespace}", *arguments)

    def copy_in(self, work: Workload) -> Workload:
        for path in (work.train, work.evaluation):
            Path(shutil.copyfile(path, self.folder / path.name)).chmod(0o644)
        os.sync()  # Or the disk would still be busy during the first run.
        return work

    def _seconds(self, document: dict[str, Any], target: str, condition: str) -> float:
        """Waits in spells, so that a job that has failed ends the wait."""
        started = time.perf_counter()
        self.cluster.apply(document, namespace=self.namespace)
        wait = ["kubectl", f"--namespace={self.namespace}", "wait", target, f"--for={condition}", "--timeout=30s"]
        while self.cluster.run(*wait, check=False).returncode:
            status = json.loads(self.kubectl("get", target, "--output=json")).get("status", {})
            if status.get("phase") == "Failed" or time.perf_counter() - started > _DEADLINE_SECONDS:
                raise HarnessError(f"{target} in {self.namespace} did not succeed: {json.dumps(status, indent=2)}")
        return time.perf_counter() - started

    def ours(self, work: Workload, **executors: object) -> Run:
        name, spec = f"ours-{secrets.token_hex(3)}", work.spec
        spec["data"] |= {"train": f"pvc://bench/{work.train.name}", "evaluation": f"pvc://bench/{work.evaluation.name}"}
        # With no retries, a pod that runs out of memory is a failure and not just a longer time.
        spec |= {"executors": executors, "backoffLimit": 0, "output": {"uri": f"pvc://bench/{name}"}}
        seconds = self._seconds(workloads.manifest(name, spec), f"xgbjob/{name}", "condition=Ready")
        result = json.loads((self.folder / name / "latest.json").read_text())
        return Run(seconds, result["metrics"]["rmse"], result)

    def stock(self, work: Workload) -> Run:
        """As a driver pod with two executors."""
        name = f"stock-{secrets.token_hex(3)}"
        mounted = replace(work, train=Path(_MOUNT, work.train.name), evaluation=Path(_MOUNT, work.evaluation.name))
        volume = "spark.kubernetes.executor.volumes.persistentVolumeClaim.bench"
        conf = {
            "spark.master": "k8s://https://kubernetes.default.svc",
            "spark.driver.host": "$(POD_IP)",
            "spark.executor.instances": "2",
            "spark.executorEnv.PYTHONPATH": f"{_MOUNT}/site",
            "spark.executorEnv.XGBJOB_CLASS_ARCHIVE": "/none",
            "spark.scheduler.minRegisteredResourcesRatio": "1.0",
            "spark.kubernetes.namespace": self.namespace,
            "spark.kubernetes.driver.pod.name": name,
            "spark.kubernetes.container.image": CPU_IMAGE,
            "spark.kubernetes.container.image.pullPolicy": "Never",
            f"{volume}.mount.path": _MOUNT,
            f"{volume}.options.claimName": "bench",
        }
        arguments = [json.dumps(mounted.description(workers=2)), json.dumps(conf), f"{_MOUNT}/{name}"]
        container = {
            "name": "driver",
            "image": CPU_IMAGE,
            "imagePullPolicy": "Never",
            "args": ["python", f"{_MOUNT}/stock.py", *arguments],
            "env": [
                {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
                {"name": "PYTHONPATH", "value": f"{_MOUNT}/site"},
            ],
            "volumeMounts": [{"name": "bench", "mountPath": _MOUNT}],
        }
        spec = {"serviceAccountName": "stock", "restartPolicy": "Never", "containers": [container]}
        spec["volumes"] = [{"name": "bench", "persistentVolumeClaim": {"claimName": "bench"}}]
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
        seconds = self._seconds(pod, f"pod/{name}", "jsonpath={.status.containerStatuses[0].state.terminated}")
        return Run(seconds, float(self.kubectl("logs", name).partition("RMSE ")[2].split()[0]))


def small(bench: Bench, repeats: int, _: int | None) -> None:
    """Beside stock xgboost.spark. Both get two executors."""
    bench.install_stock()
    print_header("Work", "xgbjob", "Stock xgboost.spark", "Stock / xgbjob", "Mean RMSE of the two")
    for work in map(bench.copy_in, workloads.small()):
        ours, stock = workloads.in_turn(work, repeats, partial(bench.ours, instances=2), bench.stock)
        times = f"{ours.seconds:.1f} s", f"{stock.seconds:.1f} s", f"{stock.seconds / ours.seconds:.1f}"
        print_row(work.title, *times, f"{ours.rmse:.3f}, {stock.rmse:.3f}")


_DETAILS = ("Until Ready", "Stages", "Worker's peak", "Spilled", "Mean RMSE")


def _details(runs: Runs) -> list[str]:
    result = runs.middle.result
    sizes = (f"{megabytes:,.0f} MB" for megabytes in (runs.peak_megabytes, result["spilledBytes"] / 2**20))
    return [f"{runs.seconds:.1f} s", workloads.stages(result), *sizes, f"{runs.rmse:.4f}"]


def spill(bench: Bench, repeats: int, rows: int | None) -> None:
    """One executor with two cores, and ample memory or too little."""
    work, sizes = bench.copy_in(tables.shape("200 columns", tables.numbers(200), rows or 5_000_000)), ("12Gi", "2Gi")
    both = workloads.in_turn(work, repeats, *(partial(bench.ours, cores=2, memory=memory) for memory in sizes))
    print_header("Work", "Executor's memory", *_DETAILS, f"Time / that with {sizes[0]}")
    for memory, runs in zip(sizes, both, strict=True):
        print_row(work.title, memory, *_details(runs), f"{runs.seconds / both[0].seconds:.2f}")


def fare(bench: Bench, repeats: int, rows: int | None) -> None:
    """Two executors of the default size."""
    work = bench.copy_in(tables.fares(rows or 4_000_000))
    (runs,) = workloads.in_turn(work, repeats, partial(bench.ours, instances=2))
    print_header("Work", "Executors", *_DETAILS)
    print_row(work.title, runs.middle.result["workers"], *_details(runs))


def main() -> None:
    cases = {case.__name__: case for case in (small, spill, fare)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(cases), default=list(cases))
    parser.add_argument("--repeats", type=int, default=3, help="default: 3")
    parser.add_argument("--rows", type=int, help="default: 5,000,000 for spill, 4,000,000 for fare")
    arguments = parser.parse_args()
    with lifecycle.session() as cluster:
        bench = Bench(cluster)
        for name in arguments.only:
            cases[name](bench, arguments.repeats, arguments.rows)
        # After a failure these stay, to be looked at.
        cluster.kubectl("delete", "namespace", bench.namespace, "--wait=false")
        shutil.rmtree(bench.folder, ignore_errors=True)


if __name__ == "__main__":
    main()
