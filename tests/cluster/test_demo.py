import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.harness.binaries import binary
from tests.harness.process import PORTS, until
from tests.harness.warden import ROOT


def demo(tmp_path, *args):
    argv, env = [sys.executable, "-m", "tests.demo", *args], {**os.environ, "TMPDIR": str(tmp_path)}
    # Ports are claimed in the real temporary folder, where the other workers look.
    env["IPWARDEN_TEST_PORTS"] = str(PORTS)
    env["IPWARDEN_DEMO_MAP"] = str(tmp_path.with_suffix(".html"))
    return subprocess.Popen(argv, cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True)


def test_the_demo_shows_the_harm_and_the_cure_and_cleans_up(tmp_path):
    with demo(tmp_path) as process:
        output = process.communicate()[0]
    assert process.returncode == 0, output
    for shown in ("outside every range: 10.11.0.9", "[orphaned-addresses]", "[early-release]", "write 10.0.0.5"):
        assert shown in output
    assert all(shown in output for shown in ("Cluster lab: ", "[pool-in-use]", "[clusters-overlap]"))
    assert "Cluster fra" in tmp_path.with_suffix(".html").read_text()
    assert "1 Service moved" in output.partition("\n5. ")[2]
    assert list(tmp_path.iterdir()) == []


def test_the_sandbox_prints_a_kubeconfig_and_cleans_up_on_ctrl_c(tmp_path):
    with demo(tmp_path, "--sandbox") as process:
        try:
            line = next(line for line in process.stdout if line.startswith("export KUBECONFIG="))
            kubeconfig = Path(line.strip().partition("=")[2])
            server = yaml.safe_load(kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
            address = ("127.0.0.1", int(server.rpartition(":")[2]))
            socket.create_connection(address).close()
            example = ROOT / "examples/more-service-ips.yaml"
            apply = [binary("kubectl"), "--kubeconfig", kubeconfig, "apply", "--dry-run=server", "-f", example]
            denial = 'overlaps the pod CIDR 10.244.0.0/24 of Node "worker-1"'
            until(lambda: denial in subprocess.run(apply, capture_output=True, text=True).stderr)
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)
