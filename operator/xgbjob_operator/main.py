"""`xgbjob-operator`: puts the parts together and runs them."""

import argparse
import asyncio
import gc
import json
import logging
import os
import socket
import sys

from kubernetes.aio import client, config

from xgbjob_api import __version__
from xgbjob_operator.controller.cache import Cache
from xgbjob_operator.controller.effects import Effects
from xgbjob_operator.controller.events import EventRecorder
from xgbjob_operator.controller.reconciler import Reconciler
from xgbjob_operator.controller.work_queue import WorkQueue
from xgbjob_operator.kube.client import KubeClient, load_configuration
from xgbjob_operator.kube.leader_election import LeaderElection
from xgbjob_operator.kube.watches import Watches
from xgbjob_operator.monitoring.endpoints import serving
from xgbjob_operator.monitoring.metrics import Metrics
from xgbjob_operator.resources.pods import PodDefaults

_WORKERS = 32


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="xgbjob-operator",
        description="Runs XGBoostTrainingJobs: in a pod, or against the cluster that KUBECONFIG names.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add, tag = parser.add_argument, __version__
    add("--metrics-port", type=int, default=8080, metavar="N", help="the port of /metrics, /healthz and /readyz")
    add("--cpu-image", default=f"localhost/xgbjob-cpu:{tag}", help="for jobs that name no image")
    add("--gpu-image", default=f"localhost/xgbjob-gpu:{tag}", help="for cuda jobs that name no image")
    add("--image-pull-policy", default="IfNotPresent", choices=["Always", "IfNotPresent", "Never"], help="of job pods")
    add("--image-pull-secret", action="append", default=[], metavar="NAME", help="of job pods; may be repeated")
    add("--gpu-pod", type=json.loads, default={}, metavar="JSON", help="pod spec fields for executors with a GPU")
    add("--namespace", action="append", default=[], help="watch only this one, not the cluster; may be repeated")
    add("--lease-namespace", default="xgbjob-system", help="the namespace of the leader election Lease")
    add("--identity", default=f"{socket.gethostname()}-{os.getpid()}", help="this replica's name in the Lease")
    return parser.parse_args()


def _pod_defaults(options: argparse.Namespace) -> PodDefaults:
    secrets = tuple(options.image_pull_secret)
    return PodDefaults(options.cpu_image, options.gpu_image, options.image_pull_policy, secrets, options.gpu_pod)


async def _operate(options: argparse.Namespace) -> None:
    async with client.ApiClient(await load_configuration()) as api:
        kube, cache = KubeClient(api), Cache()
        # In a burst, a job with no pod yet comes before noting that another's pod is there.
        queue = WorkQueue(has_priority=cache.is_new)
        watches, events = Watches(kube, cache, queue.add, options.namespace), EventRecorder(kube)
        election = LeaderElection(kube, options.lease_namespace, options.identity)
        metrics = Metrics(lambda: list(cache.jobs.values()), lambda: election.is_leader)
        effects = Effects(kube, _pod_defaults(options))
        reconciler = Reconciler(kube, cache, effects, events, metrics)
        async with serving(options.metrics_port, metrics, watches), asyncio.TaskGroup() as group:
            work = [reconciler.work(queue, election) for _ in range(_WORKERS)]
            tasks = [group.create_task(each) for each in (election.campaign(), watches.check(), events.post(), *work)]
            await watches.watch()
            for task in tasks:
                task.cancel()
        await election.resign()


def main() -> None:
    options = _options()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("kopf").setLevel(logging.WARNING)
    # The cache is many small objects that last, which the collector would otherwise walk again and again.
    gc.set_threshold(50_000)
    try:
        asyncio.run(_operate(options))
    except config.ConfigException as error:
        sys.exit(f"xgbjob-operator: there is no cluster to talk to; set KUBECONFIG ({error})")
