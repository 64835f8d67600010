"""`make test-node`: what needs a real node. Needs root, on Debian.

The part `kubelet` runs the image and the chart. The part `moves` probes Services while they move, and builds no image.
The first argument may name one part, and the others go to pytest.

Each part runs in namespaces of its own, with no route out. Ending their first process ends it all.
"""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.harness.binaries import binary, coredns, renderer
from tests.harness.warden import ROOT
from tests.node import image
from tests.node.machine import isolate

PACKAGES = {
    "moves": "iptables",
    "kubelet": "buildah containerd containernetworking-plugins debootstrap gcc libc6-dev runc",
}
SCENARIOS = {"moves": "tests/node/moves.py", "kubelet": "tests/node/scenarios.py"}
UNSHARE = "unshare --net --mount --pid --uts --ipc --fork --kill-child --mount-proc"


def fetch(part, folder):
    """All that needs the network."""
    packages = ["conntrack", "iproute2", "nftables", *PACKAGES[part].split()]
    if subprocess.run(["dpkg", "--status", *packages], capture_output=True).returncode:
        image.run("apt-get", "update")
        image.run("apt-get", "install", "--yes", "--no-install-recommends", *packages)
    binary("kubectl")
    if part == "moves":
        coredns()
    else:
        renderer("helm")
        image.prepare_base([ROOT, image.export_release(folder / "released")])


def outside(part, args):
    folder = Path(tempfile.mkdtemp(prefix="ipwarden-node-"))
    try:
        fetch(part, folder)
        argv = [*UNSHARE.split(), sys.executable, "-m", "tests.node", "--inside", part, folder, *args]
        with subprocess.Popen(argv, start_new_session=True) as inner:
            try:
                return inner.wait()
            finally:
                inner.kill()
    finally:
        image.run("rm", "-rf", "--one-file-system", folder)


def inside(part, folder, *args):
    folder = Path(folder)
    isolate(folder)
    if part == "kubelet":
        image.build(folder, {image.IMAGE: ROOT, image.RELEASED: folder / "released"})
    env = os.environ | {"IPWARDEN_NODE": str(folder)}
    return subprocess.run([sys.executable, "-m", "pytest", "-sv", SCENARIOS[part], *args], env=env).returncode


def main(args):
    if os.geteuid():
        sys.exit("make test-node needs root")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if args and args[0] in SCENARIOS:
        return outside(args[0], args[1:])
    # `-k` may select nothing in one of the parts.
    statuses = {outside(part, args) for part in SCENARIOS} - {pytest.ExitCode.NO_TESTS_COLLECTED}
    return int(statuses != {0})


if __name__ == "__main__":
    try:
        sys.exit(inside(*sys.argv[2:]) if sys.argv[1:2] == ["--inside"] else main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
