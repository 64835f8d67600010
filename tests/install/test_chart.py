"""The chart gives what `ipwarden manifests` and the kustomize components give."""

import json
import random
import shutil
import subprocess
from typing import get_args

import pytest
import yaml

from tests.harness.binaries import renderer
from tests.harness.warden import ROOT
from tests.install.test_manifests import by_name, kustomize
from webhook import __version__
from webhook.cli.config import parse_config
from webhook.features import FEATURES
from webhook.install import chart
from webhook.install.options import Install
from webhook.install.render import render
from webhook.model.config import ControllerName, Guarded, Integration

pytestmark = pytest.mark.slow
CHART = ROOT / "manifests/chart"


def helm(values, namespace="ipwarden-system"):
    argv = [renderer("helm"), "template", "any", CHART, "--namespace", namespace, "--values=-"]
    return subprocess.run(argv, input=json.dumps(values), capture_output=True, text=True)


def comparable(install):
    """Helm writes the same config in other words, which gives another checksum."""
    data = install["ConfigMap", "ipwarden"]["data"]
    data["config.yaml"] = parse_config(data["config.yaml"], "config")
    assert install["Deployment", "ipwarden"]["spec"]["template"]["metadata"].pop("annotations")
    return install


def rendered(values, namespace="ipwarden-system"):
    done = helm(values, namespace)
    assert done.returncode == 0, done.stderr
    return by_name(done.stdout)


def some_config(seed):
    rng = random.Random(seed)

    def some(choices, share=0.5):
        return [choice for choice in choices if rng.random() < share]

    networks = [{"name": f'a "site" <{n}> é\\', "cidr": f"172.16.{n}.0/24"} for n in range(rng.choice([0, 2, 201]))]
    waived = {"range-reserved": "ServiceCIDR/a", "range-unusable": "ServiceCIDR/b", "service-cluster-ip": "Service/a/b"}
    return {
        "mode": rng.choice(["warn", "enforce"]),
        "rules": {rule: rng.choice(["deny", "warn", "off", False, False]) for rule in some(FEATURES.rules, seed / 16)},
        "waivers": [{"rule": rule, "object": waived[rule], "reason": "why"} for rule in some(waived)],
        "reserved": networks,
        "allowed": some(["10.0.0.0/9", "10.128.0.0/9", "10.0.0.0/9", "fd00::/8"]),
        "integrations": some(get_args(Integration)),
        "guard": some(get_args(Guarded)),
        "controllers": some(get_args(ControllerName)),
    }


@pytest.mark.parametrize("seed", range(17))
def test_it_equals_the_command_for_any_config(seed):
    config = some_config(seed) if seed else {}
    install = Install(parse_config(json.dumps(config), "config"), existing_namespace=True)
    assert comparable(rendered({"config": config})) == comparable(by_name(render(install)))


def test_it_equals_the_command_with_its_flags():
    values = {"image": {"repository": "mine", "tag": "1"}, "port": 10250, "healthPort": 9000, "hostNetwork": True}
    url = "https://10.0.0.1:6443"
    flags = {"image": "mine:1", "port": 10250, "health_port": 9000, "host_network": True, "api_server": url}
    install = Install(namespace="on", existing_namespace=True, **flags)
    assert comparable(rendered(values | {"apiServer": url}, "on")) == comparable(by_name(render(install)))


def test_it_equals_kustomize_with_the_components(tmp_path):
    shutil.copytree(ROOT / "manifests", tmp_path / "base")
    components = [f"base/components/{folder.name}" for folder in (ROOT / "manifests/components").iterdir()]
    (tmp_path / "kustomization.yaml").write_text(
        yaml.dump({"resources": ["base"], "components": components, "namespace": "net"})
    )
    values = {name: {"enabled": True} for name in ("certManager", "monitoring", "networkPolicy")}
    built = kustomize(tmp_path)
    for (kind, _), obj in built.items():
        if kind.startswith("ValidatingAdmissionPolicy"):  # kustomize does not know that these have none
            obj["metadata"].pop("namespace", None)
    assert comparable(rendered(values, "net")) == comparable(built)


def test_the_usual_values_reach_the_pod():
    scheduling = {
        "imagePullSecrets": [{"name": "pull"}],
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"podAntiAffinity": {}},
        "priorityClassName": "system-cluster-critical",
    }
    values = {"image": {"digest": "sha256:abc"}, "replicaCount": 3, "resources": {"limits": {"memory": "1Gi"}}}
    spec = rendered(values | scheduling)["Deployment", "ipwarden"]["spec"]
    pod = spec["template"]["spec"]
    assert (spec["replicas"], {key: pod[key] for key in scheduling}) == (3, scheduling)
    assert pod["containers"][0]["image"] == f"ipwarden:{__version__}@sha256:abc"
    assert pod["containers"][0]["resources"]["limits"] == {"memory": "1Gi"}


def test_it_renders_the_same_bytes_and_a_new_config_makes_new_pods():
    assert helm({"config": some_config(5)}).stdout == helm({"config": some_config(5)}).stdout != ""
    one, other = (rendered({"config": {"mode": mode}})["Deployment", "ipwarden"] for mode in ("warn", "enforce"))
    assert one["spec"]["template"]["metadata"] != other["spec"]["template"]["metadata"]


@pytest.mark.parametrize(
    ("values", "slip"),
    [
        ({"replicas": 3}, "replicas"),
        ({"image": {"tags": "1"}}, "tags"),
        ({"config": {"mod": "warn"}}, "mod"),
        ({"config": {"rules": {"range-reserve": "warn"}}}, "range-reserve"),
        ({"config": {"reserved": [{"name": "a", "cidr": "10.0.0.0/8", "note": ""}]}}, "note"),
    ],
)
def test_a_misspelt_key_is_refused(values, slip):
    done = helm(values)
    assert (done.returncode, slip in done.stderr) == (1, True)


def test_its_generated_files_are_current():
    for path, content in chart.files(ROOT / "manifests").items():
        assert path.read_text() == content, "run `make generate`"
