"""The lowest layer of a run's pods and of that of `xgbjob get`, and how other layers are laid over it.

By itself it meets the `restricted` Pod Security level.
"""

from xgbjob_api.base import Document
from xgbjob_api.runtime import RuntimeSpec


def base_pod_spec() -> Document:
    return {
        # A Service named like one of Spark's or a cloud client's variables would otherwise set it.
        "enableServiceLinks": False,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
    }


def base_container(spec: RuntimeSpec) -> Document:
    return {
        "env": [variable.as_written() for variable in spec.env],
        "envFrom": [source.as_written() for source in spec.env_from],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }


def merged(*layers: Document) -> Document:
    """Mappings merge by key, lists are joined, and otherwise the later layer wins."""
    result: Document = {}
    for layer in layers:
        for key, value in layer.items():
            below = result.get(key)
            if isinstance(below, dict) and isinstance(value, dict):
                value = merged(below, value)
            elif isinstance(below, list) and isinstance(value, list):
                value = below + value
            result[key] = value
    return result
