"""A small GitOps repository, and `check` run on it in this process."""

import json
import subprocess

from tests.harness.objects import FINALIZER, allocated, manifest, service_cidr
from tests.harness.warden import Outcome, write_state
from webhook.cli.main import run_command
from webhook.model.errors import UserError
from webhook.output.writer import dump_all

URL = "https://git.example.com/acme/fleet.git"
CASCADES = {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}
KEEP = manifest("v1", "ConfigMap", "default/keep")
USED = service_cidr("used", "10.12.0.0/24")
BAD = service_cidr("bad", "127.0.0.0/24")
LIVE = [
    service_cidr("kubernetes", "10.96.0.0/16", finalizers=[FINALIZER]),
    service_cidr("used", "10.12.0.0/24", finalizers=[FINALIZER]),
    *allocated("shop/web", "10.12.0.9"),
    *allocated("dns/resolver", "10.96.0.11"),
]
_GIT_SETTINGS = (
    "user.name=t",
    "user.email=t@example.com",
    "protocol.file.allow=always",
    "commit.gpgsign=false",
    "maintenance.auto=false",
)
PRUNED, UNJUDGED, UNUSABLE = ["deny orphaned-addresses"], ["unchecked not-judged"], ["deny range-unusable"]


def flux(key, path, meta=None, **spec):
    spec = {"path": path, "prune": True, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}, **spec}
    return manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", key, meta, spec=spec)


def helm_release(key, chart, source="GitRepository", **spec):
    chart = {"spec": {"chart": chart, "sourceRef": {"kind": source, "name": "flux-system"}}}
    return manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", key, spec={"chart": chart, **spec})


def release(key, chart="app", **values):
    """Of a remote chart."""
    return helm_release(key, chart, "HelmRepository", values=values)


def fleet(**clusters):
    """A Flux root for each cluster, which applies these files from a folder of its own."""
    files = {}
    for name, own in clusters.items():
        files[f"clusters/{name}/apps.yaml"] = flux("flux-system/apps", f"./apps/{name}")
        files[f"clusters/{name}/flux-system/sync.yaml"] = flux("flux-system/flux-system", f"./clusters/{name}")
        files |= {f"apps/{name}/{file}": content for file, content in own.items()}
    return files


def application(name, path, meta=None, spec=None, **source):
    spec = {
        "source": {"repoURL": URL, "path": path, **source},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": "shop"},
        "syncPolicy": {"automated": {"prune": True}},
        **(spec or {}),
    }
    return manifest("argoproj.io/v1alpha1", "Application", f"argocd/{name}", meta, spec=spec)


class Repository:
    def __init__(self, folder, capsys=None):
        self.folder, self._capsys = folder, capsys
        folder.mkdir()
        self.git("init", "-q", "-b", "main", "--template=")

    def git(self, *args):
        argv = ["git", *(word for setting in _GIT_SETTINGS for word in ("-c", setting)), *map(str, args)]
        return subprocess.run(argv, cwd=self.folder, check=True, capture_output=True, text=True).stdout.strip()

    def write(self, files, below=""):
        """Each file is text, a manifest or a list of them; None removes it."""
        for name, content in files.items():
            path = self.folder / below / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                listed = content if isinstance(content, list) else [content]
                path.write_text(content if isinstance(content, str) else dump_all(listed))
        return self

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "change")
        return self

    def command(self, *args):
        """The exit status, and what was printed to each stream."""
        try:
            return run_command(list(map(str, args))), *self._capsys.readouterr()
        except UserError as error:
            return 2, "", str(error)

    def run(self, *args):
        return run_command(["check", *map(str, args)]), self._capsys.readouterr().out

    def check(self, *args, live=LIVE):
        state = [] if live is None else ["--state", write_state(self.folder.parent / "state.json", *live)]
        status, output = self.run(*args, *state, "-o", "json")
        report = json.loads(output)
        return Outcome(status, report["findings"], report)

    def change(self, files, *args, live=LIVE):
        """Commit what is there, make a change, and check that."""
        return self.commit().write(files).check(*(args or ["."]), "--base-ref=HEAD", live=live)
