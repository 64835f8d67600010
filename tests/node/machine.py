"""One node beside a control plane. The host's cgroups and sysctls are out of its reach, so no limit is enforced."""

import json
import os
from pathlib import Path

from tests.harness.controlplane import ControlPlane, write_certificate
from tests.harness.process import Process
from tests.node.image import PAUSE, run

ADDRESS, PODS = "172.30.0.1", "10.244.0.0/24"
SOCKET = "/run/containerd/containerd.sock"
# The kubelet writes these unless it reads them.
_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}
_CONTAINERD = """
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{pause}"
  disable_cgroup = true
  disable_apparmor = true
  restrict_oom_score_adj = true
  cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{folder}/cni" }}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options = {{ BinaryName = "{folder}/runc" }}
"""


def isolate(folder):
    """Call it only as the first process of new namespaces."""
    assert os.getpid() == 1
    run("mount", "--make-rprivate", "/")
    for line in Path("/proc/mounts").read_text().splitlines():
        if (point := line.split()[1]).startswith("/sys/fs/cgroup"):
            run("mount", "-o", "remount,bind,ro", point)
    for name, value in _SYSCTLS.items():
        (stand_in := folder / name.replace("/", ".")).write_text(f"{value}\n")
        if Path("/proc/sys", name).exists():
            run("mount", "--bind", stand_in, f"/proc/sys/{name}")
    for name in ("/var/lib", "/var/log", "/var/tmp", "/var/cache"):
        (private := folder / name.replace("/", "-")).mkdir()
        run("mount", "--bind", private, name)
    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    run("mount", "--make-rshared", "/")
    # Both ends of the pair stay inside, so the default route leads nowhere.
    for command in (
        "link set lo up",
        "link add node type veth peer name nowhere",
        f"address add {ADDRESS}/24 dev node",
        "link set node up",
        "link set nowhere up",
        "route add default via 172.30.0.2",
    ):
        run("ip", *command.split())


class Machine(ControlPlane):
    def __init__(self, folder):
        reachable = ["--bind-address=0.0.0.0", f"--advertise-address={ADDRESS}", "--endpoint-reconciler-type=lease"]
        super().__init__(folder, "10.96.0.0/16", reachable)
        write_certificate(folder / "pki", ["127.0.0.1", ADDRESS, "10.96.0.1", "10.200.0.1"])
        self.write_kubeconfig("kubeconfig", self.port, self.token)
        self.apiserver.argv.remove("--disable-admission-plugins=ServiceAccount")
        kubeconfig = f"--kubeconfig={self.kubeconfig}"
        alone = (kubeconfig, "--leader-elect=false", "--secure-port=0")
        self.controller_manager = self._process(
            "kube-controller-manager",
            *alone,
            f"--root-ca-file={folder}/pki/ca.crt",
            f"--service-account-private-key-file={folder}/pki/tls.key",
        )
        self.containerd = Process(["containerd", "--config", self._containerd_config()], folder / "containerd.log")
        self.proxy = self._process(
            "kube-proxy",
            kubeconfig,
            "--hostname-override=node",
            "--proxy-mode=nftables",
            "--conntrack-max-per-core=0",
            "--oom-score-adj=0",
        )
        self._others = [
            self._process("kube-scheduler", *alone),
            self._process("kubelet", kubeconfig, "--hostname-override=node", f"--node-ip={ADDRESS}", self._kubelet()),
        ]

    def _containerd_config(self):
        folder = self.folder
        (folder / "runc").write_text('#!/bin/sh\nexec runc --rootless=true "$@"\n')
        (folder / "runc").chmod(0o755)
        (folder / "cni").mkdir()
        plugin = {"type": "ptp", "ipam": {"type": "host-local", "subnet": PODS, "routes": [{"dst": "0.0.0.0/0"}]}}
        (folder / "cni/pods.conflist").write_text(json.dumps({"cniVersion": "1.0.0", "name": "p", "plugins": [plugin]}))
        (folder / "containerd.toml").write_text(_CONTAINERD.format(folder=folder, pause=PAUSE))
        return folder / "containerd.toml"

    def _kubelet(self):
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": f"unix://{SOCKET}",
            "cgroupsPerQOS": False,
            "enforceNodeAllocatable": [],
            "localStorageCapacityIsolation": False,
            "volumePluginDir": "/var/lib/kubelet/volume-plugins",
            "failSwapOn": False,
            "makeIPTablesUtilChains": False,
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "1Mi"},
            "featureGates": {"KubeletInUserNamespace": True},
        }
        (self.folder / "kubelet.json").write_text(json.dumps(config))
        return f"--config={self.folder}/kubelet.json"

    def start_node(self):
        self.containerd.start().wait_for(Path(SOCKET).exists)
        for archive in self.folder.glob("*.tar"):
            run("ctr", "--namespace=k8s.io", "images", "import", archive)
        for process in (self.controller_manager, *self._others, self.proxy):
            process.start()
        self._others[-1].wait_for(lambda: (node := self.get("Node", "node")) and not node["spec"].get("taints"))
        return self

    def __exit__(self, *failure):
        for process in (*self._others, self.proxy, self.containerd):
            process.stop()
        super().__exit__(*failure)
