"""`make demo` and `make sandbox`: a repository; then a real control plane on loopback, driven by real kubectl."""

import argparse
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
from contextlib import ExitStack
from pathlib import Path

import msgspec

from tests.harness.binaries import renderer
from tests.harness.controlplane import CRDS, ControlPlane
from tests.harness.objects import external_node, node, orphaned, service, service_cidr
from tests.harness.process import until
from tests.harness.repository import Repository
from tests.harness.warden import IPWARDEN, ROOT, Warden
from webhook.cli.config import load_config
from webhook.model.errors import UserError
from webhook.output.writer import dump_all

FORCE = """patch servicecidr {} --type=merge -p '{{"metadata":{{"finalizers":null}}}}'"""


def say(text):
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n{text}", flush=True)


def run(cluster, command, refused=False, program="kubectl"):
    print(f"$ {program} {command}", flush=True)
    done = cluster.shell(f"{program} {command} 2>&1", status=int(refused))
    print(textwrap.indent(done.stdout.rstrip(), "  "), flush=True)


def range_in_use(cluster, name, block):
    print(f"(ServiceCIDR {name} is {block}.0/24, and Service {name}-web has {block}.9)")
    cluster.create(service_cidr(name, f"{block}.0/24"))
    cluster.create(service(f"default/{name}-web", f"{block}.9"))
    until(lambda: cluster.condition(name, "Ready"))


def in_a_repository(folder):
    repo = Repository(Path(folder, "fleet"))
    shutil.copytree(ROOT / "examples/fleet", repo.folder, dirs_exist_ok=True)
    repo.commit()
    env = os.environ | {
        "PATH": os.pathsep.join([str(IPWARDEN.parent), str(renderer("kustomize").parent), os.environ["PATH"]])
    }

    def show(command, status=0):
        print(f"$ {command}", flush=True)
        done = subprocess.run(
            f"{command} 2>&1", shell=True, cwd=repo.folder, env=env, stdout=subprocess.PIPE, text=True
        )
        if done.stdout:
            print(textwrap.indent(done.stdout.rstrip(), "  "), flush=True)
        assert done.returncode == status

    say("A Git repository of three clusters, examples/fleet. No cluster is needed.")
    show("ipwarden check .")
    print('(a pin is an address that a Service asks for, and "no state" means that no live cluster was read)')
    show("ipwarden ranges --repo . --only ams")
    say("A pull request shrinks one pool, and copies another from the next site.")
    pools = {site: repo.folder / f"apps/{site}/pool.yaml" for site in ("ams", "fra")}
    pools["ams"].write_text(pools["ams"].read_text().replace(".239", ".219"))
    pools["fra"].write_text(pools["fra"].read_text().replace("]", ", 192.168.10.210-192.168.10.215]"))
    show("ipwarden check . --base-ref main", status=1)
    page = Path(os.environ.get("IPWARDEN_DEMO_MAP", ROOT / "map.html"))
    show(f"ipwarden ranges --all --repo . -o html > {shlex.quote(str(page))}")
    print("(open that file in a browser)")


def without_ipwarden(cluster):
    say("1. Stock Kubernetes. Deleting a ServiceCIDR that is in use hangs, so someone removes the finalizer.")
    range_in_use(cluster, "stock", "10.11.0")
    run(cluster, "delete servicecidr stock --wait=false")
    run(cluster, FORCE.format("stock"))
    cluster.wait_gone("ServiceCIDR", "stock-probe")
    run(cluster, "get servicecidr")
    run(cluster, "get service stock-web")
    print(f"Orphaned, outside every range: {', '.join(orphaned(cluster))}")
    cluster.delete("Service", "default/stock-web")


def with_ipwarden(cluster):
    say("2. The same steps with ipwarden.")
    range_in_use(cluster, "old", "10.12.0")
    run(cluster, "delete servicecidr old --wait=false", refused=True)
    run(cluster, FORCE.format("old") + " -o jsonpath={.metadata.finalizers}")
    print("(the finalizer was put back)")

    say("3. A drain: the range stops allocating, cannot be forced, and goes when its Services have.")
    run(cluster, "annotate servicecidr old ipwarden.internal/drain=true")
    run(cluster, "delete servicecidr old --wait=false")
    until(lambda: cluster.condition("old", "DeletionBlocked"))
    run(cluster, FORCE.format("old"), refused=True)
    run(cluster, "delete service old-web")
    run(cluster, "wait --for=delete servicecidr/old --timeout=60s")
    run(cluster, "get servicecidr")

    say("4. An ExternalNode that Antrea's CRD accepts and its controller cannot use.")
    manifest = dump_all([external_node("default/db1", "010.0.0.5", "127.0.0.1")])
    print(textwrap.indent(manifest.rstrip(), "  "))
    print("$ kubectl apply -f db1.yaml")
    refusal = cluster.kubectl("apply", "-f-", stdin=manifest, check=False).stderr
    print(textwrap.indent(refusal.rstrip(), "  "))
    assert "denied the request" in refusal

    say("5. A move: a range is emptied, and no Service is deleted. A temporary Service keeps the old address.")
    range_in_use(cluster, "small", "10.13.0")
    cluster.patch("Service", "default/small-web", {"spec": {"selector": {"app": "web"}}})
    run(cluster, "move default/small-web --from small --yes", program="ipwarden")
    run(cluster, "get service")
    run(cluster, "move --finish --yes", program="ipwarden")
    run(cluster, "delete servicecidr small --wait=false")


def main(sandbox, config):
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # a background job starts with SIGINT ignored
        signal.signal(number, signal.default_int_handler)
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ipwarden-"))
            if not sandbox:
                in_a_repository(folder)
            say("Starting etcd, kube-apiserver and the stock ServiceCIDR controller on loopback.")
            cluster = stack.enter_context(ControlPlane(folder))
            cluster.install_crds(*(file.stem for file in CRDS.glob("*.yaml")))
            cluster.start_stock_controller()
            if not sandbox:
                without_ipwarden(cluster)
            warden = stack.enter_context(Warden(cluster, config=config, grace="10s").install())
            if not sandbox:
                return with_ipwarden(cluster)
            cluster.wait_gone("ServiceCIDR", "stock-probe")  # which showed that the stock controller works
            cluster.create(node("worker-1", "10.244.0.0/24"))  # for the README's first example; no kubelet runs
            say("The sandbox is ready, with ipwarden in front of it. In another terminal:")
            tools = f"{IPWARDEN.parent}:{cluster.env['PATH'].partition(':')[0]}"
            print(f"export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))}\nexport PATH={shlex.quote(tools)}:$PATH")
            print("\nThen try these, which the webhook refuses:")
            print(f"kubectl apply -f {shlex.quote(str(ROOT / 'examples/more-service-ips.yaml'))}")
            print("kubectl delete servicecidr kubernetes --dry-run=server")
            print(f"\nipwarden logs to {warden.log}. Ctrl-C stops and removes it all.", flush=True)
            signal.pause()
        except KeyboardInterrupt:
            return 0 if sandbox else 130
        finally:
            for number in (signal.SIGINT, signal.SIGTERM):  # a second Ctrl-C must not cut the clean-up short
                signal.signal(number, signal.SIG_IGN)
            say("Cleaning up.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", action="store_true")
    parser.add_argument("--config", metavar="FILE")
    args = parser.parse_args()
    try:
        settings = msgspec.to_builtins(load_config(args.config))
    except UserError as error:
        parser.error(str(error))
    sys.exit(main(args.sandbox, settings))
