"""Runs `ipwarden services` against a live cluster, with the user's own credentials."""

import asyncio
import signal
import sys
from argparse import Namespace
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from webhook.cli.cluster import config_of, with_cluster
from webhook.cli.config import MAX_CONFIG, parse_config
from webhook.files.text import STDIN, decode_text, read_bytes
from webhook.insight.follow import Follower
from webhook.integrations.mesh.registry import Push
from webhook.integrations.mesh.services import MeshService
from webhook.kube.api import Api
from webhook.kube.errors import ApiError
from webhook.model.config import Config
from webhook.model.errors import UserError
from webhook.model.mesh import Mesh
from webhook.output import terminal
from webhook.output.terminal import status, warn
from webhook.telemetry import log

_REREAD_SECONDS = 0.5


def listed(args: Namespace, mesh: Mesh) -> list[MeshService]:
    async def once(api: Api) -> list[MeshService]:
        async with Follower(api, mesh, args.namespace, warn).following(args.sync_timeout, lambda _: None) as registry:
            return list(registry.services.values())

    log.configure("error")  # a failure ends the command, which then says why
    status("Listing Services, EndpointSlices and Pods")
    try:
        return with_cluster(args, once)
    finally:
        status("")


def _emit(line: dict[str, object]) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(line) + b"\n")
    sys.stdout.buffer.flush()


class _ConfigFile:
    """The mesh settings in a file that may be rewritten. A bad version leaves the last good one in force."""

    def __init__(self, path: str | None, mesh: Mesh) -> None:
        self._path, self._seen, self.mesh = path, b"", mesh

    def changed(self) -> bool:
        """Read the file again, and return whether the mesh settings have changed."""
        if self._path in (None, STDIN):
            return False
        try:
            data = read_bytes(str(self._path), MAX_CONFIG)
        except UserError:  # it is being replaced
            return False
        if not data or data == self._seen:
            return False
        self._seen, before = data, self.mesh
        try:
            mesh = parse_config(decode_text(data, str(self._path)), str(self._path)).mesh
        except UserError as error:
            warn(f"keeping the last good config: {error}")
            return False
        if mesh.system_namespace != before.system_namespace:
            warn("mesh.systemNamespace takes effect at the next start")
        self.mesh = replace(mesh, system_namespace=before.system_namespace)
        return self.mesh != before


def watch(args: Namespace, mesh: Mesh, wanted: Callable[[MeshService], bool]) -> None:
    def on_push(push: Push) -> None:
        new = push.new if push.new and wanted(push.new) and not push.new.hidden else None
        # There are two hostnames if the domain has changed.
        for hostname in dict.fromkeys(version.hostname for version in push.versions if wanted(version)):
            service = new if new and new.hostname == hostname else None
            _emit({"event": "push", "push": push.type, "hostname": hostname, "cause": push.cause, "service": service})

    async def stream(api: Api) -> None:
        follower = Follower(api, mesh, args.namespace, warn)
        config = _ConfigFile(args.config, mesh)
        stop = asyncio.Event()
        async with follower.following(args.sync_timeout, on_push) as registry:
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
            log.configure("warning")  # from here on, a watch that is down is retried
            _emit({"event": "synced", "services": sum(map(wanted, registry.services.values()))})
            while not stop.is_set():
                await follower.pause(_REREAD_SECONDS)
                if config.changed():
                    for push in registry.configure(config.mesh):
                        on_push(push)

    log.configure("error")
    with_cluster(args, stream)


def installed_or_default_config(args: Namespace) -> Config:
    """Return the installed config, or the default if it cannot be read within `--sync-timeout`.

    A watch may be started before the API server answers.
    """

    async def installed(api: Api) -> Config:
        try:
            return await asyncio.wait_for(config_of(api), args.sync_timeout)
        except (TimeoutError, ApiError):
            terminal.warn(
                "using the default config, since an installed one could not be read; override it with --config"
            )
            return Config()

    return with_cluster(args, installed)
