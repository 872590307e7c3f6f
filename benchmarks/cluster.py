"""From `kubectl apply` to Ready on the test cluster, beside the baseline as a driver pod. Both get two executors."""

import argparse
import json
import secrets
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks import workloads
from benchmarks.measuring import print_header, print_row
from benchmarks.workloads import Workload
from tests.harness import Cluster, lifecycle
from tests.harness.layout import CPU_IMAGE

_MOUNT = "/bench"


class Bench:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.namespace = cluster, f"bench-{secrets.token_hex(3)}"
        cluster.kubectl("create", "namespace", self.namespace)
        self.folder = cluster.claim("bench", self.namespace)
        self.kubectl("create", "serviceaccount", "stock")
        self.kubectl("create", "rolebinding", "stock", "--clusterrole=edit", f"--serviceaccount={self.namespace}:stock")
        # xgboost.spark needs these, and the image has neither.
        install = [workloads.ROOT / ".tools/uv/bin/uv", "pip", "install", "--quiet", "--compile-bytecode"]
        install += ["--python", sys.executable, "--link-mode=copy", "--target", self.folder / "site"]
        subprocess.run([*install, "pandas<3", "scikit-learn"], check=True)
        shutil.copy(Path(__file__).with_name("stock.py"), self.folder)

    def kubectl(self, *arguments: str) -> str:
        return self.cluster.kubectl(f"--namespace={self.namespace}", *arguments)

    def _seconds(self, document: dict[str, object], *condition: str) -> float:
        started = time.perf_counter()
        self.cluster.apply(document, namespace=self.namespace)
        self.kubectl("wait", *condition, "--timeout=600s")
        return time.perf_counter() - started

    def ours(self, work: Workload, name: str) -> tuple[float, float]:
        data = {"train": f"pvc://bench/{work.train.name}", "evaluation": f"pvc://bench/{work.evaluation.name}"}
        spec = {"recipe": work.recipe, "data": data, "executors": {"instances": 2}}
        job = workloads.manifest(name, spec | {"output": {"uri": f"pvc://bench/{name}"}})
        seconds = self._seconds(job, f"xgbjob/{name}", "--for=condition=Ready")
        return seconds, float(self.kubectl("get", "xgbjob", name, "--output=jsonpath={.status.result.metrics.rmse}"))

    def stock(self, work: Workload, name: str) -> tuple[float, float]:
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
        seconds = self._seconds(pod, f"pod/{name}", "--for=jsonpath={.status.containerStatuses[0].state.terminated}")
        return seconds, float(self.kubectl("logs", name).partition("RMSE ")[2].split()[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    with lifecycle.session() as cluster:
        bench = Bench(cluster)
        print_header("Work", "xgbjob", "Baseline", "Baseline / xgbjob", "RMSE of the two")
        for work in workloads.small():
            for path in (work.train, work.evaluation):
                shutil.copy(path, bench.folder)
            rounds = [
                [run(work, f"{run.__name__}-{work.recipe}-{number}") for run in (bench.ours, bench.stock)]
                for number in range(repeats)
            ]
            ours, stock = (median(seconds for seconds, _ in runs) for runs in zip(*rounds, strict=True))
            errors = ", ".join(f"{rmse:.3f}" for _, rmse in rounds[0])
            print_row(work.title, f"{ours:.1f} s", f"{stock:.1f} s", f"{stock / ours:.1f}", errors)
        cluster.kubectl("delete", "namespace", bench.namespace, "--wait=false")


if __name__ == "__main__":
    main()
