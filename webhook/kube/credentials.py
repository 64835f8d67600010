"""Where the API server is and how to authenticate to it, from a kubeconfig or the pod's service account."""

import asyncio
import os
import ssl
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from kubernetes.aio.client import Configuration
from kubernetes.aio.config.incluster_config import InClusterConfigLoader
from kubernetes.aio.config.kube_config import KubeConfigLoader, KubeConfigMerger

from webhook.kube.errors import ApiError
from webhook.model.errors import UserError

_SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_REREAD_SECONDS = 60  # as client-go does; the kubelet replaces a token well before it expires

Loader = Callable[[Any], Awaitable[None]]


class Credentials:
    def __init__(self, kubeconfig: str | None, context: str | None, api_server: str | None) -> None:
        self._load, self._origin = _loader(kubeconfig, context)
        self._api_server = api_server
        self._lock = asyncio.Lock()
        self._expires = 0.0
        self._tls_source: object = None
        self.server = ""
        self.options: dict[str, Any] = {}  # for aiohttp
        self.headers: dict[str, str] = {}

    def expire(self) -> None:
        self._expires = 0.0

    async def refresh(self) -> None:
        """Reread what may have rotated: a token file, or an exec plugin's answer."""
        async with self._lock:
            if time.monotonic() < self._expires:
                return
            config = Configuration()
            try:
                await self._load(config)
                self._adopt(config)
            except Exception as error:  # the library lets whatever a bad file causes through
                raise ApiError(f"cannot use {self._origin}: {error}") from error
            self._expires = time.monotonic() + _REREAD_SECONDS

    def _adopt(self, config: Any) -> None:
        self.server = (self._api_server or config.host).rstrip("/")
        token = config.api_key.get("BearerToken")
        self.headers = {"Authorization": token.strip()} if token else {}
        files = (config.ssl_ca_cert, config.cert_file, config.key_file)
        source = [Path(file).read_bytes() for file in files if file]
        if source != self._tls_source:  # a new context means new connections
            tls = ssl.create_default_context(cafile=config.ssl_ca_cert)
            tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13's default refuses older cluster CAs
            if config.cert_file:
                tls.load_cert_chain(config.cert_file, config.key_file)
            if not config.verify_ssl:
                tls.check_hostname = False
                tls.verify_mode = ssl.CERT_NONE
            proxy = config.proxy or _proxy_for(self.server)
            self.options = {"ssl": tls, "server_hostname": config.tls_server_name, "proxy": proxy}
            self._tls_source = source


def _proxy_for(server: str) -> str | None:
    host = urlsplit(server).hostname or ""
    direct = host in ("localhost", "::1", os.environ.get("KUBERNETES_SERVICE_HOST")) or host.startswith("127.")
    return None if direct or proxy_bypass(host) else getproxies().get("https")


def _loader(kubeconfig: str | None, context: str | None) -> tuple[Loader, str]:
    named = [kubeconfig] if kubeconfig else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    paths = [str(Path(path).expanduser()) for path in named if path and Path(path).expanduser().exists()]
    if paths:
        origin = f"kubeconfig {os.pathsep.join(paths)}"
        try:
            merger = KubeConfigMerger(os.pathsep.join(paths))
            # To kubectl the first file's current-context wins; to the library, the last one's.
            current = (file.get("current-context") for file in merger.config_files.values())
            context = context or next(filter(None, current), None)
            return KubeConfigLoader(merger.config, context, config_base_path=None).load_and_set, origin
        except Exception as error:
            raise UserError(f"cannot use {origin}: {error}") from error
    if kubeconfig or "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise UserError(f"no kubeconfig at {os.pathsep.join(named)}; give one with --kubeconfig or KUBECONFIG")
    folder = Path(os.environ.get("IPWARDEN_SERVICE_ACCOUNT_DIR", _SERVICE_ACCOUNT))

    async def in_cluster(config: Any) -> None:
        InClusterConfigLoader(str(folder / "token"), str(folder / "ca.crt"), False).load_and_set(config)

    return in_cluster, f"the service account in {folder}"
