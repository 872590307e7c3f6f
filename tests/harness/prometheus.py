"""A real Prometheus in the cluster's network, which scrapes the operator's pods."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.harness.cluster import Cluster
from tests.harness.layout import CHART, OPERATOR_NAMESPACE
from tests.harness.processes import wait_until
from tests.harness.tools import prometheus_binary

_ADDRESS = "127.0.0.1:19090"


@dataclass(frozen=True)
class Prometheus:
    cluster: Cluster
    folder: Path

    def find_operators(self) -> None:
        """Scrapes the pods that are there now, with the target labels that a ServiceMonitor would give them."""
        pods = self.cluster.get("pods", namespace=OPERATOR_NAMESPACE)["items"]
        targets = [f"{pod['status']['podIP']}:8080" for pod in pods if "podIP" in pod["status"]]
        (self.folder / "next").write_text(
            json.dumps([{"targets": targets, "labels": {"namespace": OPERATOR_NAMESPACE}}])
        )
        (self.folder / "next").replace(self.folder / "targets.json")

    def query(self, endpoint: str, **parameters: object) -> Any:
        fields = [word for name, value in parameters.items() for word in ("--data-urlencode", f"{name}={value}")]
        answer = self.cluster.run("curl", "-sS", "--fail-with-body", "--get", *fields, f"{_ADDRESS}/api/v1/{endpoint}")
        return json.loads(answer.stdout)["data"]

    def values(self, query: str) -> list[float]:
        return [float(series["value"][1]) for series in self.query("query", query=query)["result"]]


@contextmanager
def scraping(cluster: Cluster, folder: Path) -> Iterator[Prometheus]:
    prometheus = Prometheus(cluster, folder)
    prometheus.find_operators()
    job = {"job_name": "xgbjob", "honor_labels": True, "file_sd_configs": [{"files": ["targets.json"]}]}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(CHART / "files/alerts.yaml")],
        "scrape_configs": [job],
    }
    (folder / "config.json").write_text(json.dumps(config))
    flags = ["--config.file=config.json", "--storage.tsdb.path=data", f"--web.listen-address={_ADDRESS}"]
    binary = prometheus_binary("prometheus")
    with (folder / "log").open("w") as log, cluster.spawn(binary, *flags, cwd=folder, stderr=log) as process:
        try:
            wait_until(lambda: prometheus.query("status/buildinfo"), "Prometheus")
            yield prometheus
        finally:
            process.terminate()
