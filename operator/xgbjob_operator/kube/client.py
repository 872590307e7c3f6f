"""Calls to the API server, as plain JSON. The client's typed models cost more than the calls themselves."""

import json
import os
from collections.abc import AsyncIterator, Mapping
from urllib.parse import urlencode

import aiohttp
from kubernetes.aio import client, config

from xgbjob_api.base import Document
from xgbjob_api.spec import API_VERSION, KIND, PLURAL
from xgbjob_operator.resources.names import MANAGER

_PLURALS = {KIND: PLURAL, "NetworkPolicy": "networkpolicies"}
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_TIMEOUT_SECONDS = 30
PAGE_SIZE = 500


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


# All that a call raises when the server refuses it, is down, or is slow.
REQUEST_ERRORS = (ApiError, aiohttp.ClientError, OSError)


def path(api_version: str, kind: str, namespace: str | None = None, name: str | None = None) -> str:
    root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{root}{scope}/{_PLURALS.get(kind, f'{kind.lower()}s')}" + (f"/{name}" if name else "")


def job_path(namespace: str | None = None, name: str | None = None) -> str:
    return path(API_VERSION, KIND, namespace, name)


def pod_path(namespace: str | None = None, name: str | None = None) -> str:
    return path("v1", "Pod", namespace, name)


def path_of(body: Document) -> str:
    return path(body["apiVersion"], body["kind"], body["metadata"]["namespace"], body["metadata"]["name"])


async def load_configuration() -> client.Configuration:
    """KUBECONFIG wins over a pod's own account, so that naming a cluster never acts on another."""
    configuration = client.Configuration()
    if "KUBERNETES_SERVICE_HOST" in os.environ and "KUBECONFIG" not in os.environ:
        config.load_incluster_config(client_configuration=configuration)
    else:
        await config.load_kube_config(client_configuration=configuration, persist_config=False)
    # As for the watches. Otherwise each call goes to a thread twice, to look for a proxy and for ~/.netrc.
    configuration.client_session_kwargs = {"trust_env": False}
    return configuration


class KubeClient:
    def __init__(self, api: client.ApiClient) -> None:
        self._api = api

    async def request(
        self,
        method: str,
        url_path: str,
        body: object = None,
        *,
        query: dict[str, str] | None = None,
        headers: dict[str, str] | None = None,
    ) -> Document:
        headers = {"Accept": "application/json", "User-Agent": MANAGER} | (headers or {})
        await self._api.update_params_for_auth(headers, [], ["BearerToken"], url_path, method, body)
        url = f"{self._api.configuration.host}{url_path}?{urlencode(query or {})}"
        response = await self._api.call_api(method, url, headers, body, _request_timeout=_TIMEOUT_SECONDS)
        content = await response.read()
        try:
            answer: Document = json.loads(content)
        except ValueError:
            raise ApiError(max(response.status, 500), content[:200].decode(errors="replace")) from None
        if response.status >= 300:
            raise ApiError(response.status, answer.get("message", ""))
        return answer

    async def get(self, url_path: str) -> Document | None:
        try:
            return await self.request("GET", url_path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def items(self, url_path: str, labels: str = "", *, metadata_only: bool = False) -> AsyncIterator[Document]:
        query = {"labelSelector": labels, "limit": str(PAGE_SIZE)}
        while True:
            page = await self.request(
                "GET", url_path, query=query, headers={"Accept": _METADATA_ONLY} if metadata_only else {}
            )
            for item in page["items"] or []:
                yield item
            if not (rest := page["metadata"].get("continue")):
                return
            query["continue"] = rest

    async def create(self, body: Document, *, dry_run: bool = False) -> Document:
        """Strictly, so that a misspelt field of a pod template is refused rather than dropped."""
        query = {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
        return await self.request(
            "POST", path(body["apiVersion"], body["kind"], body["metadata"]["namespace"]), body, query=query
        )

    async def apply(self, body: Document) -> None:
        query, headers = {"fieldManager": MANAGER, "force": "true"}, {"Content-Type": "application/apply-patch+yaml"}
        await self.request("PATCH", path_of(body), body, query=query, headers=headers)

    async def json_patch(self, url_path: str, values: Mapping[str, object]) -> Document:
        """Sets the field at each JSON pointer. A UID or resourceVersion among them is a precondition."""
        patch = [{"op": "add", "path": pointer, "value": value} for pointer, value in values.items()]
        return await self.request("PATCH", url_path, patch, headers={"Content-Type": "application/json-patch+json"})

    async def delete(self, url_path: str, options: Document | None = None) -> None:
        """Does nothing if the object is gone, or fails the preconditions in `options`."""
        try:
            await self.request("DELETE", url_path, options)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
