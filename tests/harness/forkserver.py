"""Starts `ipwarden` by forking a process that has already imported it, which saves up to a second of CPU each time.

The command is still a process of its own, with its own arguments, environment, folder, streams, signals and exit
status. Only pytest turns this on, for `spawn` and for shells that have `command_path` as their PATH. The benchmarks,
the demo and whatever a test gives to `subprocess` start the installed command.
"""

import atexit
import gc
import marshal
import os
import pkgutil
import select
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

from tests.harness.forked import read_number, request_fork, start_settings

IPWARDEN = Path(sys.executable).parent / "ipwarden"
_ROOT = Path(__file__).parents[2]
_STAND_IN = """#!/bin/sh
exec {python} -IS -c {program} "$@"
"""
_server = None


class _Server:
    """The process that is forked. It starts when it is first needed, and ends when its standard input is closed."""

    def __init__(self, folder):
        self.env, self._folder, self._process = dict(os.environ), Path(folder), None
        self._lock = threading.Lock()

    def folder(self):
        """Returns the folder that has the server's socket and the stand-in for shells."""
        with self._lock:
            if self._process is None:
                self._process = self._start()
        return self._folder

    def _start(self):
        socket_path, stand_in = str(self._folder / "socket"), self._folder / "ipwarden"
        program = (
            f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import forked; "
            f"forked.stand_in({socket_path!r}, {str(IPWARDEN)!r}, {start_settings(self.env)!r})"
        )
        stand_in.write_text(_STAND_IN.format(python=shlex.quote(sys.executable), program=shlex.quote(program)))
        stand_in.chmod(0o700)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(socket_path)
            listener.listen()
            return subprocess.Popen(
                [sys.executable, "-m", __name__, str(listener.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                env=self.env,
                cwd=_ROOT,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )

    def close(self):
        if self._process:
            self._process.communicate()


class _Fork:
    """A forked command, with those parts of `subprocess.Popen` that the tests use."""

    def __init__(self, argv, streams, env, cwd):
        self.args, self.returncode = argv, None
        descriptors, folder = [stream.fileno() for stream in streams], str(Path(cwd or "").absolute())
        self._channel = request_fork(str(_server.folder() / "socket"), argv, descriptors, env, folder)
        self.pid = read_number(self._channel)

    def wait(self, timeout=None):
        if self.returncode is None:
            self._channel.settimeout(timeout)
            try:
                self.returncode = read_number(self._channel)
            except (TimeoutError, BlockingIOError):
                raise subprocess.TimeoutExpired(self.args, timeout) from None
            self._channel.close()
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:  # it does not poll, since another thread may be waiting
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@contextmanager
def forking():
    """While this lasts, `ipwarden` is forked where it can be."""
    global _server
    with tempfile.TemporaryDirectory(prefix="ipwarden-") as folder:
        _server = _Server(folder)
        try:
            yield
        finally:
            _server.close()
            _server = None


def command_path():
    """Returns the PATH with which a shell finds `ipwarden`."""
    stand_in = [str(_server.folder())] if _server else []
    return os.pathsep.join([*stand_in, str(IPWARDEN.parent), os.environ["PATH"]])


def spawn(argv, stdin, stdout, stderr, env=None, cwd=None):
    """Starts any program on these open files. It has its own session, so Ctrl-C goes only to the caller."""
    argv = [str(word) for word in argv]
    env = {name: str(value) for name, value in (os.environ if env is None else env).items()}
    if _server and argv[0] == str(IPWARDEN) and start_settings(env) == start_settings(_server.env):
        return _Fork(argv, (stdin, stdout, stderr), env, cwd)
    return subprocess.Popen(argv, stdin=stdin, stdout=stdout, stderr=stderr, env=env, cwd=cwd, start_new_session=True)


def _fork_for_each_request(listener):
    """Returns only in a child, with the connection of its request."""
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        channel = listener.accept()[0]
        if not os.fork():
            listener.close()
            return channel
        channel.close()
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass  # each call reaps one child that has ended
    os._exit(0)


def _become_the_command(channel):
    """Forks once more. The parent tells the test the child's pid and then its exit status, and the child returns."""
    streams = socket.recv_fds(channel, 1, 3)[1]
    with channel, channel.makefile("rb") as request:
        sys.argv, env, cwd = marshal.load(request)
        if pid := os.fork():
            for stream in streams:
                os.close(stream)
            with suppress(OSError):  # the test's process may have ended
                channel.sendall(pid.to_bytes(4, signed=True))
                channel.sendall(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]).to_bytes(4, signed=True))
            os._exit(0)
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    # Python has noted what kind of file each stream was, so they are opened again.
    sys.stdin, sys.stdout = os.fdopen(0, closefd=False), os.fdopen(1, "w", closefd=False)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)


def _run_the_command():
    """Runs `ipwarden`, and exits without freeing the modules, which would copy all the memory that the fork shares."""
    from webhook.cli.main import main

    try:
        main()
    except SystemExit as ending:
        atexit._run_exitfuncs()
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(ending.code or 0)


if __name__ == "__main__":
    for module in pkgutil.walk_packages([str(_ROOT / "webhook")], "webhook."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    gc.freeze()
    _become_the_command(_fork_for_each_request(socket.socket(fileno=int(sys.argv[1]))))
    _run_the_command()
