import asyncio
import gc
import math
import secrets
import signal
import socket
from argparse import ArgumentParser, Namespace
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from certs.rotation import Schedule
from certs.serving import CertificateError, ServingContext
from webhook import __version__
from webhook.admission.app import create_app
from webhook.admission.health import create_health_app
from webhook.admission.judge import Judge
from webhook.admission.listener import Listener
from webhook.cli import flags
from webhook.cli.cluster import with_cluster
from webhook.cli.config import load_config
from webhook.cli.heap import keep_trimmed
from webhook.controllers.catalog import enabled
from webhook.controllers.certificates import CertificateKeeper, FromFolder, SelfManaged
from webhook.controllers.gauges import export_gauges
from webhook.controllers.runner import Runner
from webhook.install.rbac import watched
from webhook.kube.api import Api
from webhook.kube.lease import Elector
from webhook.live.cache import Cache
from webhook.live.reader import Reader
from webhook.model.config import DEFAULT_GRACE_SECONDS, Config
from webhook.model.errors import UserError
from webhook.model.networking import IPAddress, ServiceCIDR
from webhook.model.plumbing import NAME
from webhook.telemetry import log
from webhook.telemetry.supervise import supervised


def add_arguments(parser: ArgumentParser) -> None:
    def add(flag: str, default: str, kind: object, metavar: str, text: str) -> None:
        assert callable(kind)
        parser.add_argument(flag, default=default, type=kind, metavar=metavar, help=f"{text} (default: {default})")

    add("--listen", "127.0.0.1:9443", flags.host_and_port, "HOST:PORT", "HTTPS: /validate, /mutate")
    add(
        "--health-listen",
        "127.0.0.1:8080",
        flags.host_and_port,
        "HOST:PORT",
        "HTTP: /healthz, /readyz, /metrics",
    )
    flags.add_url(parser)
    flags.add_install_namespace(parser)
    add(
        "--grace-period",
        f"{DEFAULT_GRACE_SECONDS:g}s",
        flags.duration,
        "TIME",
        "how long a deleted range stays",
    )
    add("--shutdown-delay", "5s", flags.duration, "TIME", "how long to keep serving after SIGTERM")
    add("--max-in-flight", "256", int, "N", "requests that may wait for the API server at once")
    parser.add_argument("--log-level", choices=log.LEVELS, default="info")
    parser.add_argument("--cert-dir", type=Path, metavar="DIR", help="serve the tls.crt and tls.key found here")
    parser.add_argument("--client-ca", type=Path, metavar="FILE", help="admit only clients that this CA signed")
    add("--cert-lifetime", "90d", flags.duration, "TIME", "of the serving certificate")
    add("--ca-lifetime", "3650d", flags.duration, "TIME", "of the CA")
    add("--rotation-overlap", "5m", flags.duration, "TIME", "between the steps of a CA rotation")
    flags.add_connection(parser)


def run(args: Namespace) -> int:
    config = load_config(args.config)
    if args.max_in_flight < 1:
        raise UserError("--max-in-flight must be at least 1")
    if min(args.cert_lifetime, args.ca_lifetime) < max(6, 6 * args.rotation_overlap):
        raise UserError("--cert-lifetime and --ca-lifetime must be at least 6s, and 6 times --rotation-overlap")
    try:
        serving = ServingContext(args.client_ca)
    except CertificateError as error:
        raise UserError(str(error)) from error
    log.configure(args.log_level)
    with_cluster(args, lambda api: _Replica(args, config, api, serving).run())
    return 0


def _keeper(args: Namespace, api: Api, serving: ServingContext) -> CertificateKeeper:
    if args.cert_dir:
        return FromFolder(api, serving, args.cert_dir)
    hosts = [f"{NAME}.{args.namespace}.svc", *([urlsplit(args.url).hostname] if args.url else [])]
    schedule = Schedule(
        timedelta(seconds=args.ca_lifetime), timedelta(seconds=args.cert_lifetime), args.rotation_overlap
    )
    return SelfManaged(api, serving, args.namespace, hosts, schedule)


class _Replica:
    def __init__(self, args: Namespace, config: Config, api: Api, serving: ServingContext) -> None:
        self._delay = math.ceil(args.shutdown_delay)
        self._cache = Cache(api, watched(config))
        self._reader = Reader(api, self._cache)
        self._keeper = _keeper(args, api, serving)
        self._runners = [Runner(c, api, self._reader, config, args.grace_period) for c in enabled(config)]
        self._elector = Elector(api, args.namespace, f"{socket.gethostname()}_{secrets.token_hex(4)}")
        judge = Judge(self._reader, config, args.grace_period, args.max_in_flight)
        self._webhook = Listener(create_app(judge), args.listen, serving.context)
        self._health = Listener(
            create_health_app(self._unready, lambda: export_gauges(self._cache, config, args.grace_period)),
            args.health_listen,
        )
        log.info("starting", version=__version__, mode=config.mode, controllers=config.controllers)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self._webhook.stop, self._delay)
        loop.add_signal_handler(signal.SIGINT, self._webhook.stop)
        gc.freeze()  # or each full collection would walk every imported module, in front of a request
        async with asyncio.TaskGroup() as group:
            group.create_task(self._health.listen())
            jobs = {"cache": self._cache.run, "certificates": self._keeper.run, "heap": keep_trimmed}
            if self._runners:
                jobs["lease"] = lambda: self._elector.run(self._lead)
            background = [group.create_task(supervised(name, job)) for name, job in jobs.items()]
            await self._webhook.listen()
            for task in background:
                task.cancel()
            self._health.stop()
        await self._reader.close()
        log.info("stopped")

    async def _lead(self) -> None:
        async with asyncio.TaskGroup() as group:
            for runner in self._runners:
                group.create_task(supervised(runner.name, runner.run))

    def _unready(self) -> list[str]:
        reasons = [
            f"{kind.__name__} is not synced: {mirror.watcher.error or 'listing'}"
            for kind, mirror in self._cache.mirrors.items()
            # Any other kind that cannot be listed loses only the rules that need it.
            if not mirror.synced and (kind in (ServiceCIDR, IPAddress) or mirror.watcher.error is None)
        ]
        if self._webhook.should_exit:
            reasons.append("shutting down")
        return [*reasons, *filter(None, [self._keeper.unready])]
