"""How each part of Kubernetes is configured and started."""

import json
import resource
from collections.abc import Mapping
from pathlib import Path

from tests.harness import network, node
from tests.harness.credentials import certificate, key, kubeconfig
from tests.harness.layout import AUDIT_LOG, BASE_IMAGE, NODE_IP, POD_RANGE, SERVICE_RANGE, STATE
from tests.harness.tools import CNI_PLUGINS

API_SERVER = "kube-apiserver"
_ETCD_URL = "http://127.0.0.1:2379"
# Its default is under /usr, which the node shares with the machine.
_VOLUME_PLUGINS = "/var/lib/volume-plugins"


def start_etcd() -> None:
    _start("etcd", {"data-dir": "/run/etcd", "listen-client-urls": _ETCD_URL, "advertise-client-urls": _ETCD_URL})


def start_api_server() -> None:
    audit_policy = {
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [
            {"userGroups": ["system:serviceaccounts:kube-system"], "level": "None"},
            {"userGroups": ["system:serviceaccounts"], "level": "Metadata"},
        ],
    }
    flags = {
        "advertise-address": NODE_IP,
        "audit-log-path": AUDIT_LOG,
        "audit-policy-file": _write("audit-policy.json", audit_policy),
        "authorization-mode": "Node,RBAC",
        "client-ca-file": certificate("ca"),
        "enable-admission-plugins": "NodeRestriction,OwnerReferencesPermissionEnforcement",
        "etcd-servers": _ETCD_URL,
        # conda-forge's etcd is too old for WatchList: with it, a watch that names no resourceVersion fails.
        "feature-gates": "WatchList=false",
        "kubelet-certificate-authority": certificate("ca"),
        "kubelet-client-certificate": certificate("admin"),
        "kubelet-client-key": key("admin"),
        "kubelet-preferred-address-types": "InternalIP",
        "service-account-issuer": "https://kubernetes.default.svc.cluster.local",
        "service-account-key-file": certificate("tokens"),
        "service-account-signing-key-file": key("tokens"),
        "service-cluster-ip-range": SERVICE_RANGE,
        "tls-cert-file": certificate("server"),
        "tls-private-key-file": key("server"),
    }
    _start(API_SERVER, flags)


def start_controllers() -> None:
    alone = {"leader-elect": "false", "secure-port": 0}
    flags = {
        "flex-volume-plugin-dir": _VOLUME_PLUGINS,
        "kube-api-burst": 400,
        "kube-api-qps": 200,
        "kubeconfig": kubeconfig("controller-manager"),
        "pvclaimbinder-sync-period": "1s",
        "root-ca-file": certificate("ca"),
        "service-account-private-key-file": key("tokens"),
        "use-service-account-credentials": "true",
    }
    _start("kube-controller-manager", flags | alone)
    _start("kube-scheduler", {"kubeconfig": kubeconfig("scheduler"), **alone})


def start_containerd() -> None:
    # Pods get routes to the node and to Services, and no default route.
    routes = [{"dst": SERVICE_RANGE}, {"dst": f"{NODE_IP}/32"}]
    bridge = {
        "type": "bridge",
        "bridge": network.BRIDGE,
        "isGateway": True,
        "hairpinMode": True,
        "ipam": {"type": "host-local", "subnet": POD_RANGE, "routes": routes},
    }
    cni = _write("cni/pods.conflist", {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]})
    config = f"""
        version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt"]  # It would write to the machine's /opt.

        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{BASE_IMAGE}"
        cni = {{ bin_dir = "{CNI_PLUGINS}", conf_dir = "{cni.parent}" }}
        # Root inside a container or a CI sandbox may lack the rights for these.
        restrict_oom_score_adj = true
        disable_apparmor = true
        disable_hugetlb_controller = true
    """
    _start("containerd", {"config": _write("containerd.toml", config)})


def start_kubelet() -> None:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": certificate("ca")}},
        "tlsCertFile": certificate("server"),
        "tlsPrivateKeyFile": key("server"),
        "clusterDNS": [NODE_IP],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "nodeStatusUpdateFrequency": "2s",
        "volumePluginDir": _VOLUME_PLUGINS,
        # Take the machine as it is.
        "failCgroupV1": False,
        "failSwapOn": False,
        "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
        "oomScoreAdj": 0,
        "protectKernelDefaults": True,
        # However full the disk, keep the images: they cannot be pulled again.
        "evictionHard": {"memory.available": "100Mi"},
        "imageGCHighThresholdPercent": 100,
    }
    _start(
        "kubelet", {"config": _write("kubelet.json", config), "kubeconfig": kubeconfig("kubelet"), "node-ip": NODE_IP}
    )


def start_service_network() -> None:
    proxy = {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "clientConnection": {"kubeconfig": kubeconfig("kube-proxy")},
        "clusterCIDR": POD_RANGE,
        "mode": "iptables",
        "oomScoreAdj": 0,
        # Zero leaves the machine's connection tracking as it is.
        "conntrack": {"maxPerCore": 0, "tcpCloseWaitTimeout": "0s", "tcpEstablishedTimeout": "0s"},
    }
    _start("kube-proxy", {"config": _write("kube-proxy.json", proxy)})
    corefile = f"""
        . {{
            bind {NODE_IP}
            kubernetes cluster.local in-addr.arpa {{
                kubeconfig {kubeconfig("admin")}
            }}
        }}
    """
    _start("coredns", {"conf": _write("Corefile", corefile)})


def _start(program: str, flags: Mapping[str, object]) -> None:
    node.start_daemon(program, program, *(f"--{name}={value}" for name, value in flags.items()))


def _write(name: str, content: str | Mapping[str, object]) -> Path:
    file = STATE / name
    file.parent.mkdir(exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content, default=str))
    return file
