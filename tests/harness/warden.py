"""The installed `ipwarden` command, and `serve` beside a control plane."""

import json
import signal
import sys
from pathlib import Path
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from tests.harness.client import Client, unverified
from tests.harness.engine import ago
from tests.harness.forkserver import IPWARDEN
from tests.harness.process import Process, free_port, run
from webhook.model.kinds import SUBJECTS
from webhook.output.writer import dump_all

ROOT = Path(__file__).parents[2]
_SKEWED = "import time; real = time.time; time.time = lambda: real() + {}; from webhook.cli.main import main; main()"


def ipwarden(*args, stdin="", env=None, cwd=None):
    done = run([IPWARDEN, *args], stdin, env, cwd)
    assert "Traceback" not in done.stderr, done.stderr
    return done


class Warden(Process):
    """One replica. `url` is where the API server is told to find it, by default its own port."""

    def __init__(self, cluster, *flags, config=None, url=None, kubeconfig=None, grace="1s", skew=0):
        self.cluster, self.port, self.health_port = cluster, free_port(), free_port()
        self.url = url or f"https://127.0.0.1:{self.port}"
        self.config = cluster.folder / f"config-{self.port}.yaml"
        self.config.write_text(json.dumps(config or {}))
        self.webhook, self.health = Client(self.port, unverified()), Client(self.health_port)
        argv = [
            *([sys.executable, "-c", _SKEWED.format(skew)] if skew else [IPWARDEN]),
            "serve",
            f"--listen=127.0.0.1:{self.port}",
            f"--health-listen=127.0.0.1:{self.health_port}",
            f"--url={self.url}",
            f"--kubeconfig={kubeconfig or cluster.kubeconfig}",
            f"--config={self.config}",
            f"--grace-period={grace}",
            *flags,
        ]
        super().__init__(argv, cluster.folder / f"ipwarden-{self.port}.log")

    def install(self):
        manifests = ipwarden("manifests", "--url", self.url, "--config", self.config).stdout
        self.cluster.apply("-f-", stdin=manifests)
        return self

    def __enter__(self):
        try:
            return self.start().wait_ready()
        except BaseException:
            self.stop()
            raise

    def __exit__(self, failure, *_):
        self.stop(signal.SIGKILL if failure else signal.SIGINT)
        if failure is AssertionError:
            print(self.tail())
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    def wait_ready(self):
        self.wait_for(lambda: self.health.request("GET", "/readyz").ok)
        return self

    def stop(self, number=signal.SIGKILL):
        self.webhook.close()
        self.health.close()
        return super().stop(number)

    def restart(self):
        self.stop(signal.SIGINT)
        return self.start().wait_ready()

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        lines = self.health.request("GET", "/metrics").body.splitlines()
        # Tests poll this, and parsing every line would be most of their work.
        families = text_string_to_metric_families("\n".join(line for line in lines if f"ipwarden_{name}" in line))
        samples = [sample for family in families for sample in family.samples if sample.name == f"ipwarden_{name}"]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def logged(self, message):
        lines = self.log.read_text().split("\n")[:-1]
        return [record for record in map(json.loads, lines) if message in record["msg"]]


def as_service_account(cluster, *flags, config):
    """A replica that has only the permissions that `manifests` grants for its config."""
    installer = Warden(cluster, config=config).install()
    token = cluster.kubectl("create", "token", "ipwarden", "-n", "ipwarden-system").stdout.strip()
    return Warden(
        cluster, *flags, config=config, kubeconfig=cluster.write_kubeconfig(installer.config.stem, cluster.port, token)
    ).install()


class Outcome(NamedTuple):
    status: int
    findings: list[dict]
    report: dict

    @property
    def rules(self):
        return [f"{finding['level']} {finding['rule']}" for finding in self.findings]

    def of(self, rule):
        return [finding for finding in self.findings if finding["rule"] == rule]


def reported(*args, **options):
    done = ipwarden(*args, "-o", "json", **options)
    assert done.returncode in (0, 1), done.stderr
    report = json.loads(done.stdout)
    return Outcome(done.returncode, report["findings"], report)


def write_manifests(path, *manifests):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dump_all(manifests or [{"apiVersion": "v1", "kind": "List", "items": []}]))
    return path


def write_state(path, *manifests):
    """A snapshot that has listed every kind."""
    header = {
        "format": 1,
        "hasLabels": True,
        "taken": ago(0),
        "kinds": {kind.model.__name__: kind.versions[0] for kind in SUBJECTS},
    }
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "ipwarden": header, "items": manifests}))
    return path
