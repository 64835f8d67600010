"""A throwaway etcd, kube-apiserver and kube-controller-manager on loopback."""

import base64
import json
import os
import re
import secrets
import subprocess
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from certs.issue import new_authority, new_leaf
from certs.material import pem
from tests.harness.binaries import binary
from tests.harness.client import Client, unverified
from tests.harness.forkserver import command_path
from tests.harness.process import Process, free_port, until
from webhook.model.kinds import KINDS

CRDS = Path(os.environ.get("IPWARDEN_TEST_CRDS") or Path(__file__).parent / "crds")
DEFAULT_RANGES = "10.96.0.0/16,fd00:96::/112"
# A timeout. When the API server's repair loop lags, it writes the IPAddress of a Service that has just been deleted.
# That keeps its range in use until the loop removes it again, over a minute later.
OUTLASTS_A_LEAK = 150

_PATHS = {
    kind.model.__name__: (kind.group, kind.versions[0], kind.plural, kind.namespaced) for kind in KINDS.values()
} | {
    "Namespace": ("", "v1", "namespaces", False),
    "Event": ("", "v1", "events", True),
    "Deployment": ("apps", "v1", "deployments", True),
    "Endpoints": ("", "v1", "endpoints", True),
    "ConfigMap": ("", "v1", "configmaps", True),
    "ServiceAccount": ("", "v1", "serviceaccounts", True),
}
_MODELS = {(kind.name, kind.group): kind.model.__name__ for kind in KINDS.values() if kind.custom}


@cache
def minor_version():
    if not os.environ.get("KUBEBUILDER_ASSETS"):  # so that tests without a cluster need no binary
        return int(os.environ.get("KUBERNETES_VERSION", "1.34").partition(".")[2])
    printed = subprocess.run([binary("kube-apiserver"), "--version"], capture_output=True, text=True, check=True)
    return int(re.search(r"v1\.(\d+)", printed.stdout)[1])


def networking_version():
    return "v1" if minor_version() >= 33 else "v1beta1"


def write_certificate(folder, hosts):
    """A new CA and a certificate from it, under the names that cert-manager uses."""
    now, life = datetime.now(UTC), timedelta(days=30)
    authority, authority_key = new_authority(now, life)
    leaf, key = new_leaf(authority, authority_key, hosts, now, life)
    folder.mkdir(exist_ok=True)
    for name, data in {"ca.crt": pem([authority]), "tls.key": key, "tls.crt": pem([leaf])}.items():
        (folder / name).write_bytes(data)


class ControlPlane:
    common_flags = ()  # for every API server that this process starts

    def __init__(self, folder, ranges=DEFAULT_RANGES, flags=()):
        self.folder = folder = Path(folder)
        self.port, self.etcd_port, self.token = free_port(), free_port(), secrets.token_hex(16)
        self.client = Client(self.port, unverified(), self.token)
        write_certificate(folder / "pki", ["127.0.0.1"])
        (folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self.kubeconfig = self.write_kubeconfig("kubeconfig", self.port, self.token)
        etcd, peer = f"http://127.0.0.1:{self.etcd_port}", f"http://127.0.0.1:{free_port()}"
        beta = ["--feature-gates=MultiCIDRServiceAllocator=true"] if minor_version() < 33 else []
        self.etcd = self._process(
            "etcd",
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            "--unsafe-no-fsync",
        )
        self.apiserver = self._process(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            f"--tls-cert-file={folder}/pki/tls.crt",
            f"--tls-private-key-file={folder}/pki/tls.key",
            "--endpoint-reconciler-type=none",
            f"--service-cluster-ip-range={ranges}",
            f"--service-account-key-file={folder}/pki/tls.crt",
            f"--service-account-signing-key-file={folder}/pki/tls.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--token-auth-file={folder}/tokens.csv",
            "--authorization-mode=RBAC",
            "--disable-admission-plugins=ServiceAccount",
            *beta,
            *(["--runtime-config=networking.k8s.io/v1beta1=true"] if beta else []),
            # As from 1.34. The old bitmap allocator beside the new one makes renumbering fail.
            *(["--feature-gates=DisableAllocatorDualWrite=true"] if minor_version() < 34 else []),
            *self.common_flags,
            *flags,
        )
        self.controller_manager = self._process(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--controllers=service-cidr-controller,garbage-collector-controller,namespace-controller",
            "--leader-elect=false",
            "--secure-port=0",
            *beta,
        )

    def _process(self, name, *flags):
        env = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
        return Process([binary(name), *flags], self.folder / f"{name}.log", env)

    def write_kubeconfig(self, name, port, token):
        authority = base64.b64encode((self.folder / "pki/ca.crt").read_bytes()).decode()
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (self.folder / name).write_text(json.dumps(config))
        return self.folder / name

    def __enter__(self):
        try:
            self.etcd.start()
            self.start_apiserver()
            self.apiserver.wait_for(lambda: self.get("Service", "default/kubernetes"))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.client.close()
        for process in (self.controller_manager, self.apiserver, self.etcd):
            process.stop()

    def start_apiserver(self, ranges=None):
        self.apiserver.stop()
        self.client.close()
        if ranges:
            flag = "--service-cluster-ip-range="
            self.apiserver.argv = [flag + ranges if word.startswith(flag) else word for word in self.apiserver.argv]
        self.apiserver.start().wait_for(self.ready)

    def ready(self):
        return self.client.request("GET", "/readyz").ok

    def start_stock_controller(self):
        """Returns once it is seen to work."""
        probe = {"kind": "ServiceCIDR", "metadata": {"name": "stock-probe"}, "spec": {"cidrs": ["10.255.255.0/30"]}}
        self.controller_manager.start()
        self.create(probe)
        self.controller_manager.wait_for(lambda: self.get("ServiceCIDR", "stock-probe").get("status"))
        self.delete("ServiceCIDR", "stock-probe")

    def start_endpoint_controllers(self):
        self.controller_manager.argv.append("--controllers=endpointslice-controller,endpointslice-mirroring-controller")
        self.start_stock_controller()

    def etcd_call(self, call, **request):
        client = Client(self.etcd_port)
        try:
            return _body(client.request("POST", f"/v3/kv/{call}", request))
        finally:
            client.close()

    def etcd_delete(self, key):
        """Lose an object behind the API server's back."""
        assert self.etcd_call("deleterange", key=base64.b64encode(key.encode()).decode())["deleted"] == "1"

    def backdate(self, kind, name, seconds):
        """Makes a cluster-scoped object that much older, and its deletion too. Only etcd lets those times be set."""
        obj = self.get(kind, name)
        metadata = obj["metadata"]
        version = metadata.pop("resourceVersion")
        for field in metadata.keys() & {"creationTimestamp", "deletionTimestamp"}:
            earlier = datetime.fromisoformat(metadata[field]) - timedelta(seconds=seconds)
            metadata[field] = earlier.strftime("%Y-%m-%dT%H:%M:%SZ")
        key = base64.b64encode(f"/registry/{_PATHS[kind][2]}/{name}".encode()).decode()
        put = {"key": key, "value": base64.b64encode(json.dumps(obj).encode()).decode()}
        unchanged = {"key": key, "target": "MOD", "mod_revision": version}
        assert self.etcd_call("txn", compare=[unchanged], success=[{"request_put": put}]).get("succeeded")

    def compact(self):
        revision = self.etcd_call("put", key=base64.b64encode(b"compaction").decode())["header"]["revision"]
        self.etcd_call("compaction", revision=revision)

    def install_crds(self, *plurals):
        """Each is a plural, with its group where several products have one of that name."""
        files = [file for plural in plurals for file in CRDS.glob(f"{plural}.*yaml")]
        arguments = [word for file in files for word in ("-f", file)]
        self.apply(*arguments)
        for kind, (group, _, plural, _) in _PATHS.items():
            if plural in plurals or f"{plural}.{group}" in plurals:
                until(lambda kind=kind: self.client.request("GET", self.path(kind)).ok, what=f"the {kind} CRD")

    @property
    def env(self):
        path = os.pathsep.join([str(binary("kubectl").parent), command_path()])
        cache = str(self.folder / "kubectl-cache")
        return {**os.environ, "KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": cache, "PATH": path}

    def kubectl(self, *args, stdin=None, check=True):
        text = json.dumps(stdin) if isinstance(stdin, dict) else stdin
        argv = [binary("kubectl"), *map(str, args)]
        done = subprocess.run(argv, input=text or "", env=self.env, capture_output=True, text=True, timeout=120)
        assert not check or done.returncode == 0, done.stderr
        return done

    def apply(self, *args, stdin=None):
        """For setting a test up. Most of the time of a plain `kubectl apply` goes into reading the API's schemas."""
        self.kubectl("apply", "--server-side", "--force-conflicts", "--validate=false", *args, stdin=stdin)

    def shell(self, command, status=0):
        """Run a command exactly as a message printed it."""
        done = subprocess.run(["sh", "-ec", command], env=self.env, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, f"{command}\n{done.stdout}{done.stderr}"
        return done

    def path(self, kind, key="", namespace=""):
        group, version, plural, namespaced = _PATHS[kind]
        version = networking_version() if group == "networking.k8s.io" else version
        if namespaced and "/" in key:
            namespace, key = key.split("/")
        parts = ["apis" if group else "api", group, version, namespace and f"namespaces/{namespace}", plural, key]
        return "".join(f"/{part}" for part in parts if part)

    def try_create(self, obj, query=""):
        kind = _MODELS.get((obj["kind"], obj.get("apiVersion", "").partition("/")[0]), obj["kind"])
        path = self.path(kind, namespace=obj["metadata"].get("namespace", ""))
        return self.client.request("POST", path + query, obj)

    def try_delete(self, kind, key, query=""):
        return self.client.request("DELETE", self.path(kind, key) + query)

    def try_patch(self, kind, key, patch, query=""):
        return self.client.request("PATCH", self.path(kind, key) + query, patch, "application/merge-patch+json")

    def create(self, obj):
        """Waits out the API server's own lag in learning of a new range."""

        def answered():
            reply = self.try_create(obj)
            lagging = obj["kind"] == "Service" and "failed to allocate IP" in reply.message
            return None if lagging else reply

        return _body(until(answered, what=f"an address for {obj['metadata']}"))

    def create_on_used_address(self, service):
        """Deletes the IPAddress of another Service, then creates this one with the same ClusterIP.

        The API server's repair loop may write the IPAddress again between the two steps, so both are repeated.
        """

        def created():
            self.try_delete("IPAddress", service["spec"]["clusterIP"])
            reply = self.try_create(service)
            return None if "already allocated" in reply.message else reply

        return _body(until(created, what=f"a used address for {service['metadata']}"))

    def create_pod(self, pod):
        """With its status, which no kubelet is there to write."""
        self.create(pod)
        self.patch("Pod", "{namespace}/{name}".format(**pod["metadata"]), {"status": pod["status"]}, "/status")

    def delete(self, kind, key):
        return _body(self.try_delete(kind, key))

    def patch(self, kind, key, patch, query=""):
        return _body(self.try_patch(kind, key, patch, query))

    def get(self, kind, key):
        reply = self.client.request("GET", self.path(kind, key))
        return None if reply.status == 404 else _body(reply)

    def list(self, kind, namespace=""):
        return _body(self.client.request("GET", self.path(kind, namespace=namespace)))["items"]

    def wait_gone(self, kind, key):
        until(lambda: not self.get(kind, key), OUTLASTS_A_LEAK, what=f"the end of {kind} {key}")

    def condition(self, name, type_):
        conditions = (self.get("ServiceCIDR", name) or {}).get("status", {}).get("conditions", [])
        return next((condition for condition in conditions if condition["type"] == type_), {})

    def events(self, name):
        return {event["reason"]: event for event in self.list("Event") if event["involvedObject"].get("name") == name}


def _body(reply):
    assert reply.ok, reply
    return reply.body
