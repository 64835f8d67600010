"""Finding the parts of an install."""

from webhook.install.options import Json
from webhook.install.workload import CONFIG_FILE
from webhook.kube.api import Api
from webhook.model.plumbing import DEFAULT_NAMESPACE, NAME, ValidatingWebhookConfiguration


async def installed_namespace(api: Api) -> str | None:
    """The registration says where. A search for the ConfigMap would find any tenant's of that name."""
    registration = await api.find(await api.path(ValidatingWebhookConfiguration, name=NAME))
    if registration is None:
        return None
    services = (hook["clientConfig"].get("service") for hook in registration.get("webhooks", ()))
    return next((str(service["namespace"]) for service in services if service), DEFAULT_NAMESPACE)


async def installed_config(api: Api, namespace: str) -> str | None:
    found = await api.find(f"/api/v1/namespaces/{namespace}/configmaps/{NAME}")
    return str(found.get("data", {}).get(CONFIG_FILE, "")) if found else None


async def installed_deployment(api: Api, namespace: str) -> Json | None:
    """The chart can give it another name, but not the Service that selects its pods."""
    deployments = f"/apis/apps/v1/namespaces/{namespace}/deployments"
    found: Json | None = await api.find(f"{deployments}/{NAME}")
    if found:
        return found
    service = await api.find(f"/api/v1/namespaces/{namespace}/services/{NAME}")
    if not service or not (selector := service["spec"].get("selector")):
        return None
    query = {"labelSelector": ",".join(f"{key}={value}" for key, value in selector.items())}
    selected: list[Json] = (await api.json("GET", deployments, query))["items"]
    return selected[0] if selected else None
