"""The installed operator under load, on the test cluster: a burst of launches, single launches, and a large fleet.

Drivers wait at a scheduling gate, so no container runs. The API server, etcd and this client share the operator's
cores. Run it on a cluster of its own: deleting what it makes takes longer than taking the cluster down.
"""

import argparse
import asyncio
import json
import secrets
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median, quantiles

import psutil
from kubernetes.aio import client

from benchmarks.measuring import print_header, print_row
from tests.cluster.workbench import HELD, Operator, Workbench, manifest
from tests.harness import Cluster, lifecycle, wait_until
from tests.harness.layout import CPU_IMAGE, OPERATOR_NAMESPACE, ROOT
from xgbjob_api.base import Document
from xgbjob_operator.kube import client as kube

_CONNECTIONS = 16
_IDLE_SECONDS = 35
_METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}
_ACCOUNT = f"system:serviceaccount:{OPERATOR_NAMESPACE}:xgbjob-operator"


async def _for_each(numbers: range, work: Callable[[int], Awaitable[object]]) -> None:
    remaining = iter(numbers)

    async def connection() -> None:
        for number in remaining:
            await work(number)

    await asyncio.gather(*(connection() for _ in range(_CONNECTIONS)))


class Load:
    def __init__(self, api: client.ApiClient) -> None:
        self.api, self.kube, self.cluster = api, kube.KubeClient(api), Cluster()
        self.operator, self.namespace = Operator(self.cluster), f"load-{secrets.token_hex(3)}"
        self.cluster.kubectl("create", "namespace", self.namespace)

    async def submit(self, name: str, **spec: object) -> Document:
        job = manifest(name, **spec)
        return await self.kube.create(job | {"metadata": {"namespace": self.namespace, "name": name}})

    @asynccontextmanager
    async def drivers(self) -> AsyncIterator[dict[str, asyncio.Future[float]]]:
        """For each job's name, the moment at which a watch first showed its pod."""
        seen: dict[str, asyncio.Future[float]] = defaultdict(asyncio.Future)
        pods = kube.pod_path(self.namespace)
        version = (await self.kube.request("GET", pods, query={"limit": "1"}))["metadata"]["resourceVersion"]
        url = f"{self.api.configuration.host}{pods}?watch=true&resourceVersion={version}"
        stream = (await self.api.call_api("GET", url, dict(_METADATA_ONLY), _request_timeout=3600)).response

        async def follow() -> None:
            async for line in stream.content:
                if (event := json.loads(line))["type"] == "ADDED":
                    seen[event["object"]["metadata"]["labels"]["xgbjob.io/job"]].set_result(time.perf_counter())

        async with asyncio.TaskGroup() as group:
            following = group.create_task(follow())
            yield seen
            following.cancel()
        stream.close()

    def leader(self) -> psutil.Process:
        return psutil.Process(self.operator.process(self.operator.await_replicas()))

    def megabytes(self, kind: str) -> str:
        """VmRSS is the leader's resident memory now, and VmHWM the most that it has been."""
        lines = Path(f"/proc/{self.leader().pid}/status").read_text().splitlines()
        kibibytes = next(int(line.split()[1]) for line in lines if line.startswith(kind))
        return f"{kibibytes / 1024:.0f} MB"

    def settle(self) -> None:
        leader = self.leader()
        wait_until(lambda: leader.cpu_percent(interval=2) < 5, "the operator to come to rest", 600)

    def writes(self) -> int:
        """All that the operator has sent so far, but for renewing its Lease."""
        with self.cluster.audit_log.open() as lines:
            requests = [json.loads(line) for line in lines if _ACCOUNT in line and line.endswith("\n")]
        return sum(
            each["verb"] not in ("get", "list", "watch") and "/leases" not in each["requestURI"]
            for each in requests
            if each["user"]["username"] == _ACCOUNT
        )

    async def one_by_one(self, count: int) -> None:
        waits = []
        async with self.drivers() as seen:
            for name in (f"single-{number}" for number in range(count)):
                started = time.perf_counter()
                await self.submit(name, driver=HELD)
                waits.append(1000 * (await seen[name] - started))
                await asyncio.sleep(0.1)
        told = (
            f"median {median(waits):.0f} ms, 99th percentile {quantiles(waits, n=100, method='inclusive')[98]:.0f} ms"
        )
        print_row(f"One job applied, until its driver pod exists ({count} in turn)", told)

    async def burst(self, count: int) -> None:
        leader = self.leader()
        async with self.drivers() as seen:
            started, used = time.perf_counter(), sum(leader.cpu_times()[:2])
            await _for_each(range(count), lambda number: self.submit(f"burst-{number}", driver=HELD))
            applied = time.perf_counter() - started
            seconds = max([await seen[f"burst-{number}"] for number in range(count)]) - started
            used = sum(leader.cpu_times()[:2]) - used
        self.settle()
        told = f"{seconds:.1f} s, of which applying {applied:.1f} s; the operator used {used:.1f} s of CPU"
        print_row(
            f"{count:,} jobs applied at once, until all driver pods exist", f"{told} and {self.megabytes('VmHWM')}"
        )

    async def fleet(self, count: int) -> None:
        """One job really runs. The others are given copies of its status while the operator is down."""
        bench, output = Workbench(self.cluster, self.namespace), {"uri": "pvc://models/fleet"}
        await self.kube.delete(kube.job_path(self.namespace))
        wait_until(lambda: not bench.kubectl("get", "pods,networkpolicies", "--output=name"), "earlier jobs to go", 300)
        self.cluster.claim("models", self.namespace)
        status = bench.submit("first", output=output).reaches("Succeeded")

        async def finished(number: int) -> None:
            await self.kube.json_patch(
                kube.path_of(await self.submit(f"done-{number}", output=output)) + "/status", {"/status": status}
            )

        async def unrelated(number: int) -> None:
            spec = HELD["podTemplate"]["spec"] | {"containers": [{"name": "main", "image": CPU_IMAGE}]}
            metadata = {"namespace": self.namespace, "name": f"other-{number}"}
            await self.kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})

        self.settle()
        before, half = self.writes(), count // 2
        stages = [
            ("One finished job", range(0), finished),
            (f"{half:,} finished jobs", range(half), finished),
            (f"{count:,} finished jobs", range(half, count), finished),
            (f"{count:,} finished jobs and {count:,} unrelated pods", range(count), unrelated),
        ]
        for title, numbers, make in stages:
            with self.operator.down():
                await _for_each(numbers, make)
            self.settle()
            print_row(f"{title}: memory after a restart", self.megabytes("VmRSS"))

        address = self.cluster.get("pod", self.operator.await_replicas(), namespace=OPERATOR_NAMESPACE)["status"][
            "podIP"
        ]
        scrapes = []
        for _ in range(5):
            started = time.perf_counter()
            text = self.cluster.run("curl", "--silent", "--fail", f"http://{address}:8080/metrics").stdout
            scrapes.append(time.perf_counter() - started)
        print_row(f"A scrape of {text.count('xgbjob_job_phase{'):,} jobs", f"{max(scrapes):.2f} s, the slowest of five")
        await asyncio.sleep(_IDLE_SECONDS)
        print_row(
            f"API writes in those restarts and {_IDLE_SECONDS} s of rest, the Lease aside", self.writes() - before
        )
        print_row("The most memory since the last restart", self.megabytes("VmHWM"))


async def _measure(options: argparse.Namespace) -> None:
    async with client.ApiClient(await kube.load_configuration()) as api:
        load = Load(api)
        print_header("Work", "Measured")
        for work, count in (
            (load.burst, options.burst),
            (load.one_by_one, options.singles),
            (load.fleet, options.fleet),
        ):
            if count:
                load.settle()
                await work(count)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.operator_load", description=__doc__)
    parser.add_argument("--burst", type=int, default=1000, metavar="N", help="jobs applied at once; 0 skips this")
    parser.add_argument("--singles", type=int, default=200, metavar="N", help="jobs applied in turn; 0 skips this")
    parser.add_argument("--fleet", type=int, default=10_000, metavar="N", help="finished jobs; 0 skips this")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        asyncio.run(_measure(options))
        return
    # The API server can be reached only from the cluster's own network.
    with lifecycle.session() as cluster:
        again = [sys.executable, "-m", "benchmarks.operator_load", "--inside", *sys.argv[1:]]
        sys.exit(cluster.spawn(*again, cwd=ROOT).wait())


if __name__ == "__main__":
    main()
