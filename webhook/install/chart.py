"""What the Helm chart takes from the source: `python -m webhook.install.chart manifests` writes it.

Each verb of a role, and each operation of a webhook, is listed with the parts of a config that need it. The templates
keep those whose parts are on.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import msgspec
import yaml

from webhook.engine.policy import Policy
from webhook.features import FEATURES
from webhook.install import admission_policy
from webhook.install.options import Install, Json
from webhook.install.rbac import rbac
from webhook.install.registrations import registrations
from webhook.model.config import Config, ControllerName, Guarded, Integration
from webhook.model.plumbing import DEFAULT_NAMESPACE
from webhook.output.writer import dump

_EVERYTHING = Config(integrations=get_args(Integration), guard=get_args(Guarded), controllers=get_args(ControllerName))
_ADMISSION_RULES = list(Policy(FEATURES, _EVERYTHING, "admission").rules)


def _parts() -> Iterator[tuple[str, Config]]:
    """A name for each part, and the config that has only that."""

    def only(rule: str = "", guard: tuple[Guarded, ...] = (), controllers: tuple[ControllerName, ...] = ()) -> Config:
        off = dict.fromkeys(FEATURES.rules.keys() - {rule}, "off")
        return Config(rules=off, integrations=get_args(Integration), guard=guard, controllers=controllers)  # type: ignore[arg-type]

    yield "always", only()
    for name in get_args(ControllerName):
        yield f"controller {name}", only(controllers=(name,))
    for rule in _ADMISSION_RULES:
        if rule.on_pools:
            yield from ((f"rule {rule.id} guard {name}", only(rule.id, guard=(name,))) for name in get_args(Guarded))
        else:
            yield f"rule {rule.id}", only(rule.id)


def _choices(config: Config) -> Iterator[tuple[str, str, Json]]:
    """What depends on the config: its sort, a key, and the cluster role's rule or the webhook."""
    install = Install(config)
    role = next(each for each in rbac(install) if each["kind"] == "ClusterRole")
    for rule in role["rules"]:
        yield "permissions", repr((rule["apiGroups"], rule["resources"], rule.get("resourceNames"))), rule
    for hook in registrations(install)[1]["webhooks"]:
        yield "webhooks", hook["name"], hook


def _words(item: Json) -> list[str]:
    return list(item.get("verbs") or item["rules"][0]["operations"])


def _tables() -> Json:
    tables: Json = {"permissions": [], "webhooks": []}
    needs: dict[tuple[str, str], list[str]] = {}
    for sort, key, item in _choices(_EVERYTHING):
        words = [{"word": word, "for": needs.setdefault((key, word), [])} for word in _words(item)]
        tables[sort].append({"item": item, "words": words})
    for part, config in _parts():
        for _, key, item in _choices(config):
            for word in _words(item):
                if "always" not in needs[key, word]:
                    needs[key, word].append(part)
    return tables


def data(manifests: Path) -> Json:
    """The objects are for the default namespace, which the templates replace."""
    components = {
        folder.name: [
            document
            for name in yaml.safe_load((folder / "kustomization.yaml").read_text()).get("resources", ())
            for document in yaml.safe_load_all(
                (folder / name).read_text().replace("$(IPWARDEN_NAMESPACE)", DEFAULT_NAMESPACE)
            )
        ]
        for folder in sorted((manifests / "components").iterdir())
    }
    return {
        "rules": {
            rule.id: {"default": rule.default, "integration": rule.integration or ""}
            for rule in FEATURES.rules.values()
            if rule in _ADMISSION_RULES or rule.id in {each.id for each, *_ in admission_policy.patterns()}
        },
        **_tables(),
        "rbac": rbac(Install(Config(controllers=()))),
        "registrations": registrations(Install()),
        "policies": list(admission_policy.admission_policies(Config())),
        "validations": [
            {
                "rule": rule.id,
                "kind": rule.kinds[0].KIND,
                "key": admission_policy.waiver_key(rule),
                "item": admission_policy.validation(rule, *cel),
            }
            for rule, *cel in admission_policy.patterns()
        ],
        "components": components,
    }


def schema() -> Json:
    def closed(**properties: Any) -> Json:
        return {"type": "object", "additionalProperties": False, "properties": properties}

    text, flag, anything, items = ({"type": name} for name in ("string", "boolean", "object", "array"))
    port = {"type": "integer", "minimum": 1, "maximum": 65535}
    (config,), definitions = msgspec.json.schema_components([Config], ref_template="#/definitions/{name}")
    for definition in definitions.values():
        definition["additionalProperties"] = False
    level = {"enum": ["deny", "warn", "off", False]}  # YAML reads an unquoted `off` as false
    definitions["Config"]["properties"]["rules"] = closed(**dict.fromkeys(FEATURES.rules, level))
    definitions["Waiver"]["properties"]["rule"] = {
        "anyOf": [{"enum": list(FEATURES.rules)}, {"type": "string", "pattern": "[*]"}]
    }
    values = closed(
        config=config,
        image=closed(
            repository=text, tag=text, digest=text, pullPolicy={"enum": ["", "Always", "IfNotPresent", "Never"]}
        ),
        imagePullSecrets=items,
        replicaCount={"type": "integer", "minimum": 0},
        resources=closed(requests=anything, limits=anything, claims=items),
        nodeSelector=anything,
        tolerations=items,
        affinity=anything,
        priorityClassName=text,
        hostNetwork=flag,
        port=port,
        healthPort=port,
        apiServer=text,
        **{name: closed(enabled=flag) for name in ("certManager", "monitoring", "networkPolicy")},
        **{"global": anything},  # Helm passes that to a subchart
    )
    return {"$schema": "http://json-schema.org/draft-07/schema#", **values, "definitions": definitions}


def files(manifests: Path) -> dict[Path, str]:
    return {
        manifests / "chart/generated.yaml": "# `make generate` writes this.\n" + dump(data(manifests)),
        manifests / "chart/values.schema.json": json.dumps(schema()) + "\n",
    }


if __name__ == "__main__":
    for path, content in files(Path(sys.argv[1])).items():
        path.write_text(content)
