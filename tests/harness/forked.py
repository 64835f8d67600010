"""The client's side of the fork server in forkserver.py. Run as a script, it stands in for `ipwarden` in a shell.

It imports only a few standard modules, so that it starts quickly.
"""

import marshal
import os
import socket
import sys

# Python reads the variables that begin like this as it starts, so a fork cannot take other values for them.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")


def start_settings(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}


def request_fork(socket_path, argv, streams, env, cwd):
    """Returns a connection, on which the server sends the command's process id and later its exit status."""
    channel = socket.socket(socket.AF_UNIX)
    channel.connect(socket_path)
    socket.send_fds(channel, [b"."], streams)
    channel.sendall(marshal.dumps((argv, env, cwd)))
    return channel


def read_number(channel):
    data = channel.recv(4)
    assert data, "the fork server has ended"
    return int.from_bytes(data, signed=True)


def stand_in(socket_path, command, server_settings):
    """Runs `command` with this process's arguments, environment and streams, and exits with its status."""
    argv, env = [command, *sys.argv[1:]], dict(os.environ)
    if start_settings(env) != server_settings:
        os.execv(command, argv)
    with request_fork(socket_path, argv, [0, 1, 2], env, os.getcwd()) as channel:  # noqa: PTH109 (pathlib is slow to import)
        read_number(channel)
        sys.exit(read_number(channel))
