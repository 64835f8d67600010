"""`make test-node`: the image and the chart on a real kubelet, containerd and kube-proxy. Needs root, on Debian.

Everything runs in namespaces of its own, with no route out. Ending their first process ends it all.
"""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.harness.binaries import binary, renderer
from tests.harness.warden import ROOT
from tests.node import image
from tests.node.machine import isolate

PACKAGES = "buildah conntrack containerd containernetworking-plugins debootstrap gcc iproute2 libc6-dev nftables runc"
UNSHARE = "unshare --net --mount --pid --uts --ipc --fork --kill-child --mount-proc"


def outside(args):
    if os.geteuid():
        sys.exit("make test-node needs root")
    if subprocess.run(["dpkg", "--status", *PACKAGES.split()], capture_output=True).returncode:
        image.run("apt-get", "update")
        image.run("apt-get", "install", "--yes", "--no-install-recommends", *PACKAGES.split())
    for fetch, name in ((binary, "kubectl"), (renderer, "helm")):
        fetch(name)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="ipwarden-node-"))
    try:
        python = image.prepare_base([ROOT, image.export_release(folder / "released")])
        argv = [*UNSHARE.split(), sys.executable, "-m", "tests.node", "--inside", folder, python, *args]
        with subprocess.Popen(argv, start_new_session=True) as inner:
            try:
                return inner.wait()
            finally:
                inner.kill()
    finally:
        image.run("rm", "-rf", "--one-file-system", folder)


def inside(folder, python, *args):
    folder = Path(folder)
    isolate(folder)
    image.build(folder, python, {image.IMAGE: ROOT, image.RELEASED: folder / "released"})
    env = os.environ | {"IPWARDEN_NODE": str(folder)}
    return subprocess.run([sys.executable, "-m", "pytest", "-sv", "tests/node/scenarios.py", *args], env=env).returncode


if __name__ == "__main__":
    try:
        sys.exit(inside(*sys.argv[2:]) if sys.argv[1:2] == ["--inside"] else outside(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
