"""The whole install. It has no key material and no caBundle, so applying it again undoes neither."""

import msgspec

from webhook.install.admission_policy import admission_policies
from webhook.install.options import Install, Json, manifest
from webhook.install.rbac import rbac
from webhook.install.registrations import registrations
from webhook.install.workload import CONFIG_FILE, workload
from webhook.model.plumbing import NAME
from webhook.output.writer import dump, dump_all


def manifests(install: Install) -> list[Json]:
    namespace = manifest("v1", "Namespace", install.namespace)
    profile = "privileged" if install.host_network else "restricted"  # no other profile allows hostNetwork
    namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] = profile
    settings = msgspec.structs.replace(install.config, clusters=())  # only `check` reads those
    config = dump({"mode": settings.mode, **msgspec.to_builtins(settings)})
    return [
        namespace,
        *rbac(install),
        manifest("v1", "ConfigMap", NAME, install.namespace, data={CONFIG_FILE: config}),
        *([] if install.url else workload(install, config)),
        *registrations(install),
        *admission_policies(install.config),
    ]


def render(install: Install) -> str:
    return dump_all(manifests(install))
