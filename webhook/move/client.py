"""The requests of a move, in one namespace. Each write to a stored object is conditional."""

from collections.abc import AsyncIterator
from urllib.parse import quote

from webhook.kube.api import MERGE_PATCH, Api
from webhook.kube.errors import ApiError
from webhook.model.discovery import SERVICE_LABEL
from webhook.move.bodies import FIELD_MANAGER, Json

_COLLECTIONS = {
    "Service": "/api/v1/namespaces/{}/services",
    "Endpoints": "/api/v1/namespaces/{}/endpoints",
    "EndpointSlice": "/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices",
}
_PAGE = {"limit": "250"}


def is_refusal(error: ApiError) -> bool:
    """Whether the API server said no, and would again."""
    return error.status in (400, 403, 413, 422)


async def items(api: Api, path: str) -> AsyncIterator[Json]:
    """A list of a kind, or of fields, that has no model."""
    params = _PAGE
    while True:
        page = await api.json("GET", path, params)
        for item in page["items"] or ():
            yield item
        if not (token := page["metadata"].get("continue")):
            return
        params = _PAGE | {"continue": token}


async def items_if_allowed(api: Api, path: str) -> list[Json] | None:
    """None if the caller may not list them. A kind that the cluster lacks has none."""
    try:
        return [item async for item in items(api, path)]
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return None if error.status == 403 else []


async def get_if_allowed(api: Api, path: str) -> Json:
    """Empty if it does not exist, or the caller may not get it."""
    try:
        return await api.find(path) or {}
    except ApiError as error:
        if error.status != 403:
            raise
        return {}


class Client:
    """Reads and writes Services and their endpoints as plain JSON."""

    def __init__(self, api: Api, namespace: str, dry_run: bool = False) -> None:
        self._api, self._namespace, self._dry_run = api, namespace, dry_run
        self._params = {"fieldManager": FIELD_MANAGER} | ({"dryRun": "All"} if dry_run else {})

    def _path(self, kind: str, name: str = "") -> str:
        return f"{_COLLECTIONS[kind].format(self._namespace)}/{quote(name, safe='')}".removesuffix("/")

    async def get(self, name: str, kind: str = "Service") -> Json | None:
        found: Json | None = await self._api.find(self._path(kind, name))
        return found

    async def slices_of(self, *services: str) -> list[Json]:
        selector = {"labelSelector": f"{SERVICE_LABEL} in ({','.join(services)})"}
        return list((await self._api.json("GET", self._path("EndpointSlice"), selector))["items"] or ())

    async def create(self, obj: Json) -> Json:
        created: Json = await self._api.json("POST", self._path(obj["kind"]), self._params, obj)
        return created

    async def create_if_absent(self, obj: Json) -> None:
        try:
            await self.create(obj)
        except ApiError as error:
            if error.status != 409:
                raise

    async def patch(self, service: Json, patch: Json) -> Json:
        meta = service["metadata"]
        body = patch | {"metadata": patch.get("metadata", {}) | {"resourceVersion": meta["resourceVersion"]}}
        path = self._path("Service", meta["name"])
        patched: Json = await self._api.json("PATCH", path, self._params, body, MERGE_PATCH)
        return patched

    async def delete(self, name: str, resource_version: str) -> None:
        options = {"preconditions": {"resourceVersion": resource_version}, "dryRun": ["All"] * self._dry_run}
        try:
            await self._api.json("DELETE", self._path("Service", name), None, options)
        except ApiError as error:
            if error.status != 404:
                raise

    async def may(self, verb: str) -> bool:
        """Whether the caller may do this to any Service here."""
        asked = {"resourceAttributes": {"namespace": self._namespace, "verb": verb, "resource": "services"}}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "spec": asked}
        answer = await self._api.json("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", None, review)
        return bool(answer["status"]["allowed"])
