"""Child processes, loopback ports, and waiting for conditions."""

import fcntl
import os
import random
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from tests.harness.forkserver import spawn

PORTS = Path(os.environ.get("IPWARDEN_TEST_PORTS") or f"{tempfile.gettempdir()}/ipwarden-ports-{os.getuid()}")
_claims = []


def free_port():
    """A port below the ephemeral range, claimed against other test processes until this one exits."""
    PORTS.mkdir(exist_ok=True)
    for port in random.SystemRandom().sample(range(20000, 24000), 4000):
        claim = os.open(PORTS / str(port), os.O_CREAT | os.O_WRONLY)
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            os.close(claim)
            continue
        _claims.append(claim)
        return port
    raise RuntimeError("no free port")


def until(condition, timeout=60, what=None):
    """The first true value of `condition`. The longer it takes, the less often it is tried, since tries cost CPU."""
    deadline, pause = time.monotonic() + timeout, 0.03
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"{what or 'the condition'} did not come about within {timeout}s")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.3)
    return value


def throughout(seconds, condition):
    """For what must *not* happen. A slow machine can only make this more lenient."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition()
        time.sleep(0.25)


def run(argv, stdin="", env=None, cwd=None):
    """Runs a program to its end, and returns its exit status and what it printed."""
    with (
        tempfile.TemporaryFile("w+") as given,
        tempfile.TemporaryFile("w+") as stdout,
        tempfile.TemporaryFile("w+") as stderr,
    ):
        given.write(stdin)
        given.seek(0)
        process = spawn(argv, given, stdout, stderr, env, cwd)
        try:
            process.wait(120)
        finally:
            process.kill()
            process.wait()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(argv, process.returncode, stdout.read(), stderr.read())


class Process:
    def __init__(self, argv, log, env=None):
        self.argv, self.log, self.env = [str(word) for word in argv], Path(log), env
        self.popen = None

    def start(self):
        with Path(os.devnull).open("rb") as nothing, self.log.open("ab") as log:
            self.popen = spawn(self.argv, nothing, log, log, self.env, self.log.parent)
        return self

    @property
    def running(self):
        return self.popen is not None and self.popen.poll() is None

    def wait_for(self, condition, timeout=90):
        def met():
            assert self.running, f"{self.argv[0]} exited"
            return condition()

        try:
            return until(met, timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.tail(10)}") from None

    def tail(self, lines=30):
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-lines:])

    def stop(self, number=signal.SIGKILL):
        if self.running:
            self.popen.send_signal(number)
            self.popen.wait(60)
        return self.popen and self.popen.returncode

    def cpu_seconds(self):
        """Linux only."""
        user, system = Path(f"/proc/{self.popen.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def memory(self, field="VmRSS"):
        """In megabytes; Linux only."""
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6
