"""Real binaries: from KUBEBUILDER_ASSETS if that is set, else from conda-forge, pinned and cached."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

KUBERNETES = {"1.32": "1.32.3", "1.33": "1.33.4", "1.34": "1.34.3"}
ETCD = "3.4.16"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ipwarden"


@cache
def conda(*packages):
    """The bin folder of an environment that has these `name==version`."""
    prefix = CACHE / "_".join(packages).replace("==", "-")
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            print(f"Fetching {', '.join(packages)} from conda-forge into {CACHE}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            subprocess.run([sys.executable, "-P", __file__, prefix, *packages], check=True)
            (prefix / "complete").touch()
    return prefix / "bin"


async def _install(packages, prefix):
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


def binary(name):
    if assets := os.environ.get("KUBEBUILDER_ASSETS"):
        if (Path(assets) / name).exists():
            return Path(assets) / name
        if name != "kube-controller-manager":  # which setup-envtest's folders lack
            raise FileNotFoundError(f"KUBEBUILDER_ASSETS={assets} has no {name}")
    version = KUBERNETES[os.environ.get("KUBERNETES_VERSION", "1.34")]
    return conda(f"kubernetes-server=={version}", f"kubernetes-client=={version}", f"etcd=={ETCD}") / name


def renderer(name):
    """helm or kustomize."""
    return conda("kubernetes-helm==4.2.0", "kustomize==5.8.1") / name


def coredns():
    return conda("coredns==1.8.4") / "coredns"


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(_install(sys.argv[2:], sys.argv[1]))
        os._exit(0)  # py-rattler's threads can abort an interpreter that shuts down normally
    for needed in ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl"):
        binary(needed)
    renderer("helm")
