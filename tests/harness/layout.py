"""Where the cluster's files are, and what its parts are called."""

import hashlib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "charts/xgbjob"

# These outlive a cluster.
TOOLS = ROOT / ".tools"
BIN = TOOLS / "kubernetes/bin"
IN_CLUSTER = TOOLS / "in-cluster"
IMAGES = TOOLS / "images"
LOGS = TOOLS / "logs"
AUDIT_LOG = LOGS / "audit.log"

# This goes with it.
STATE = TOOLS / "cluster"

# The network namespace and the cgroups are seen by the whole machine, so each checkout has its own name for them.
NAME = "xgbjob-" + hashlib.sha256(bytes(ROOT)).hexdigest()[:8]

NODE = "test-node"
NODE_CPUS = 16
NODE_GPUS = 2
NODE_IP = "10.200.0.1"
POD_GATEWAY = "10.244.0.1/24"
POD_RANGE = "10.244.0.0/24"
SERVICE_RANGE = "10.96.0.0/24"
API_SERVICE_IP = "10.96.0.1"

RELEASE = "xgbjob"
OPERATOR_NAMESPACE = "xgbjob-system"
BASE_IMAGE = "localhost/xgbjob-base:dev"
OPERATOR_IMAGE = "localhost/xgbjob-operator:dev"
CPU_IMAGE = "localhost/xgbjob-cpu:dev"
