"""The cluster's own certificate authority, and a kubeconfig for each of its clients."""

import json
from pathlib import Path

from tests.harness.layout import API_SERVICE_IP, NAME, NODE, NODE_IP, STATE
from tests.harness.processes import Word, run

_FOLDER = STATE / "credentials"
_CLIENTS = {
    "admin": "/O=system:masters/CN=admin",
    "controller-manager": "/CN=system:kube-controller-manager",
    "kube-proxy": "/CN=system:kube-proxy",
    "kubelet": f"/O=system:nodes/CN=system:node:{NODE}",
    "scheduler": "/CN=system:kube-scheduler",
}
_SERVER_NAMES = [
    *(f"IP:{address}" for address in ("127.0.0.1", NODE_IP, API_SERVICE_IP)),
    *(f"DNS:kubernetes{suffix}" for suffix in ("", ".default", ".default.svc", ".default.svc.cluster.local")),
]


def certificate(name: str) -> Path:
    return _FOLDER / f"{name}.crt"


def key(name: str) -> Path:
    return _FOLDER / f"{name}.key"


def kubeconfig(client: str) -> Path:
    return _FOLDER / f"{client}.kubeconfig"


def create() -> None:
    _FOLDER.mkdir(mode=0o700)
    _certify("ca", f"/CN={NAME}", "-addext", "keyUsage=critical,keyCertSign")
    _issue("server", "/CN=server", f"subjectAltName={','.join(_SERVER_NAMES)}")
    _issue("tokens", "/CN=tokens", "keyUsage=digitalSignature")
    for client, subject in _CLIENTS.items():
        _issue(client, subject, "extendedKeyUsage=clientAuth")
        _write_kubeconfig(client)


def _issue(name: str, subject: str, extension: str) -> None:
    signer: list[Word] = ["-CA", certificate("ca"), "-CAkey", key("ca")]
    _certify(name, subject, *signer, "-addext", "basicConstraints=CA:FALSE", "-addext", extension)


def _certify(name: str, subject: str, *options: Word) -> None:
    new_key: list[Word] = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", key(name)]
    run("openssl", "req", "-x509", *new_key, "-subj", subject, "-days", "365", *options, "-out", certificate(name))


def _write_kubeconfig(client: str) -> None:
    server = {"server": "https://127.0.0.1:6443", "certificate-authority": certificate("ca")}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": NAME, "cluster": server}],
        "users": [{"name": client, "user": {"client-certificate": certificate(client), "client-key": key(client)}}],
        "contexts": [{"name": NAME, "context": {"cluster": NAME, "user": client}}],
        "current-context": NAME,
    }
    kubeconfig(client).write_text(json.dumps(config, default=str))
    kubeconfig(client).chmod(0o600)
