"""Runs the Argo CD health check in a real Lua, with as little in its reach as Argo CD gives it."""

from typing import Any

from tests.harness.layout import ROOT
from tests.harness.processes import run
from tests.harness.tools import lua_binary

CHECK = ROOT / "examples/gitops/argocd/health/health.lua"


def health(resource: dict[str, Any]) -> tuple[str, str]:
    """The status and message that Argo CD would show."""
    program = f"""
        local check = assert(loadfile({_literal(str(CHECK))}))
        local health = setfenv(check, {{ obj = {_literal(resource)}, ipairs = ipairs }})()
        io.write(health.status, "\\n", health.message)
    """
    status, _, message = run(lua_binary(), "-", stdin=program).stdout.partition("\n")
    return status, message


def _literal(value: object) -> str:
    match value:
        case dict():
            return "{" + ", ".join(f"[{_literal(key)}] = {_literal(item)}" for key, item in value.items()) + "}"
        case list():
            return "{" + ", ".join(map(_literal, value)) + "}"
        case str():
            return '"' + "".join(f"\\{byte:03}" for byte in value.encode()) + '"'
    return "nil" if value is None else str(value).lower()
