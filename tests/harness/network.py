"""The cluster's network namespace: a bridge for pods, with no link to the machine and no default route."""

from pathlib import Path

from tests.harness.layout import NAME, NODE_IP, POD_GATEWAY, SERVICE_RANGE
from tests.harness.processes import run

NAMESPACE = Path("/run/netns") / NAME
BRIDGE = "cni0"


def create() -> None:
    run("ip", "netns", "add", NAME)
    setup = f"""
        link set lo up
        # Without an address of its own, a bridge borrows a pod's, and so changes it as pods come and go.
        link add {BRIDGE} address 02:00:0a:f4:00:01 up type bridge
        address add {POD_GATEWAY} dev {BRIDGE}
        address add {NODE_IP}/32 dev {BRIDGE}
        route add {SERVICE_RANGE} dev {BRIDGE} src {NODE_IP}
    """
    run("ip", "-netns", NAME, "-batch", "-", stdin=setup)


def remove() -> None:
    if NAMESPACE.exists():
        run("ip", "netns", "delete", NAME)
