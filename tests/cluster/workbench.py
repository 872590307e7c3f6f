"""A namespace of a test's own, and the jobs in it as a user sees them."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from tests.harness import Cluster, wait_until
from tests.harness.layout import OPERATOR_NAMESPACE

Document = dict[str, Any]

XGBJOB = Path(sys.executable).with_name("xgbjob")

TINY = {"recipe": "rental", "data": {"train": "sample://rental"}, "tuning": {"strategy": "none"}}
ENDLESS = {"params": {"n_estimators": 1_000_000, "max_depth": 2, "learning_rate": 0.001}}
# A driver that the scheduler is told to leave alone costs no CPU.
HELD = {"podTemplate": {"spec": {"schedulingGates": [{"name": "xgbjob.io/test"}]}}}


def manifest(name: str, **spec: Any) -> Document:
    defaults = TINY | {"params": {"n_estimators": 5}, "output": {"uri": f"pvc://models/{name[-40:]}"}}
    given = {field: value for field, value in (defaults | spec).items() if value is not None}
    return {"apiVersion": "xgbjob.io/v1alpha1", "kind": "XGBoostTrainingJob", "metadata": {"name": name}, "spec": given}


@dataclass
class Workbench:
    cluster: Cluster
    namespace: str

    @cached_property
    def models(self) -> Path:
        """The folder behind pvc://models."""
        return self.cluster.claim("models", self.namespace)

    def file(self, uri: str) -> Path:
        return self.models / uri.removeprefix("pvc://models/")

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        return self.cluster.kubectl(f"--namespace={self.namespace}", *arguments, stdin=stdin)

    def get(self, *arguments: str) -> Any:
        return self.cluster.get(*arguments, namespace=self.namespace)

    def submit(self, name: str, **spec: Any) -> "Job":
        self.cluster.apply(manifest(name, **spec), namespace=self.namespace)
        return Job(self, name, self.get("xgbjob", name)["metadata"]["uid"])


@dataclass
class Job:
    bench: Workbench
    name: str
    uid: str

    def edit(self, **spec: Any) -> None:
        self.bench.kubectl("patch", "xgbjob", self.name, "--type=merge", f"--patch={json.dumps({'spec': spec})}")

    def until(self, holds: Callable[[Document], object], seconds: int = 240, *, past_ends: bool = False) -> Document:
        """Watches for a status of the current spec of which `holds` is true.

        Fails if the job ends otherwise, unless `past_ends`: a scheduled run follows an end with no edit between.
        """
        template = '--output=jsonpath={.metadata.generation} {.status}{"\\n"}'
        # Given a name instead, kubectl drops a change that falls between its read and its watch.
        watch = [
            "get",
            "xgbjobs",
            f"--field-selector=metadata.name={self.name}",
            "--watch",
            template,
            f"--request-timeout={seconds}s",
        ]
        status: Document = {}
        command = ["kubectl", f"--namespace={self.bench.namespace}", *watch]
        with self.bench.cluster.spawn(*command, stdout=subprocess.PIPE) as kubectl:
            try:
                for line in kubectl.stdout or []:
                    generation, text = line.split(" ", 1)
                    status = json.loads(text)
                    if status["observedGeneration"] != int(generation):
                        continue
                    if holds(status):
                        return status
                    if status["phase"] in ("Succeeded", "Failed") and not past_ends:
                        break
            finally:
                kubectl.terminate()
        pytest.fail(f"{self.name} did not get there: {json.dumps(status, indent=1)}\n{self.logs()[-6000:]}")

    def reaches(self, phase: str, reason: str | None = None) -> Document:
        return self.until(lambda status: status["phase"] == phase and reason in (None, status["reason"]))

    def trains(self, attempt: int = 1) -> Document:
        """Waits until that attempt is boosting."""
        return self.until(
            lambda status: (
                status["run"]["attempt"] == attempt and status["run"].get("progress", {}).get("stage") == "train"
            )
        )

    def pods(self, role: str | None = None) -> list[Document]:
        labels = f"xgbjob.io/job-uid={self.uid}" + (f",xgbjob.io/role={role}" if role else "")
        return list(self.bench.get("pods", f"--selector={labels}")["items"])

    def pod_names(self, role: str, count: int = 1) -> list[str]:
        pods = wait_until(lambda: len(found := self.pods(role)) >= count and found, f"{count} {role} pods", 180)
        return [pod["metadata"]["name"] for pod in pods]

    def logs(self) -> str:
        """Of all its pods that are still there."""
        logs = ["logs", f"--selector=xgbjob.io/job-uid={self.uid}", "--tail=200", "--prefix", "--ignore-errors"]
        return self.bench.cluster.run("kubectl", f"--namespace={self.bench.namespace}", *logs, check=False).stdout

    def events(self) -> dict[str, str]:
        """The last message for each reason."""
        events = self.bench.get("events", f"--field-selector=involvedObject.uid={self.uid}")["items"]
        return {event["reason"]: event["message"] for event in sorted(events, key=lambda event: event["lastTimestamp"])}

    def assert_cleaned_up(self) -> None:
        """All that remains of a finished job is the ended drivers that its status names."""
        kept = self.bench.get("xgbjob", self.name)["status"]["run"]["keptPods"]

        def is_kept(pod: Document) -> bool:
            return pod["metadata"]["name"] in kept and pod["status"]["phase"] in ("Succeeded", "Failed")

        wait_until(lambda: all(map(is_kept, self.pods())), f"the pods of {self.name} to go")
        assert self.bench.get("networkpolicy", f"xgbjob-{self.uid}") is None


@dataclass
class Operator:
    cluster: Cluster

    def pods(self) -> list[Document]:
        return list(self.cluster.get("pods", namespace=OPERATOR_NAMESPACE)["items"])

    def leader(self) -> str | None:
        return self.cluster.get("lease", "xgbjob-operator", namespace=OPERATOR_NAMESPACE)["spec"].get("holderIdentity")

    def await_replicas(self) -> str:
        """Waits for both replicas and no others, and gives the one that leads."""
        self.cluster.kubectl("rollout", "status", "deployment/xgbjob-operator", f"--namespace={OPERATOR_NAMESPACE}")

        def leader() -> str | None:
            names, holder = [pod["metadata"]["name"] for pod in self.pods()], self.leader()
            return holder if len(names) == 2 and holder in names else None

        return wait_until(leader, "a leader and a standby")

    def process(self, pod: str) -> int:
        """An operator pod's process as this machine numbers it. Its arguments hold the pod's name."""

        def is_it(process: Path) -> bool:
            try:
                return f"--identity={pod}\0" in (process / "cmdline").read_text(errors="replace")
            except OSError:
                return False

        return wait_until(lambda: [int(each.name) for each in Path("/proc").glob("[0-9]*") if is_it(each)], pod)[0]

    def metrics(self, pod: str) -> str:
        return self.cluster.kubectl(
            "get", f"--raw=/api/v1/namespaces/{OPERATOR_NAMESPACE}/pods/{pod}:8080/proxy/metrics"
        )

    def _scale(self, replicas: int) -> None:
        self.cluster.kubectl(
            "scale", "deployment/xgbjob-operator", f"--replicas={replicas}", f"--namespace={OPERATOR_NAMESPACE}"
        )

    @contextmanager
    def down(self) -> Iterator[None]:
        self._scale(0)
        try:
            wait_until(lambda: not self.pods(), "the operator to stop")
            yield
        finally:
            self._scale(2)
