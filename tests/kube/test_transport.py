"""Against a TLS server that says what the test tells it to."""

import asyncio
import json
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from certs.issue import new_authority, new_leaf
from certs.material import pem
from webhook.kube.api import connect
from webhook.kube.credentials import Credentials, _proxy_for, _proxy_url


def intermediate_chain(folder):
    """A server's certificate, and its CA, which another has signed."""
    now, life = datetime.now(UTC), timedelta(days=1)
    (root, root_key), (own, key) = new_authority(now, life), new_authority(now, life)
    builder = x509.CertificateBuilder(
        root.subject, own.subject, own.public_key(), 1, now - life, now + life, list(own.extensions)
    )
    middle = builder.sign(serialization.load_pem_private_key(root_key, None), hashes.SHA256())
    leaf, leaf_key = new_leaf(middle, key, ["127.0.0.1"], now, life)
    (folder / "ca.crt").write_bytes(pem([middle]))
    (folder / "server.pem").write_bytes(pem([leaf]) + leaf_key)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem")
    return tls


def test_an_intermediate_ca_is_trusted_a_429_is_retried_and_the_time_is_the_servers(tmp_path):
    date = {"Date": "Tue, 01 Jan 2030 00:00:00 GMT"}
    answers = [web.Response(status=429, headers={"Retry-After": "1"}), web.json_response({"a": 1}, headers=date)]

    async def handle(_):
        return answers.pop(0)

    async def main():
        runner = web.ServerRunner(web.Server(handle))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=intermediate_chain(tmp_path)).start()
        cluster = {"server": f"127.0.0.1:{runner.addresses[0][1]}", "certificate-authority": "ca.crt"}
        config = {
            "clusters": [{"name": "a", "cluster": cluster}],
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        try:
            async with connect(Credentials(str(tmp_path / "config"), "a", None)) as api:
                return await api.json("GET", "/version"), datetime.fromtimestamp(api.transport.now(), UTC).year
        finally:
            await runner.cleanup()

    assert asyncio.run(main()) == ({"a": 1}, 2030)


@pytest.mark.parametrize(
    ("no_proxy", "proxy"),
    [("", "http://proxy.example:3128"), ("a.example, 192.0.2.0/24", None), ("192.0.2.1", None)],
    ids=["without-a-scheme", "network", "address"],
)
def test_the_proxy_is_chosen_as_kubectl_chooses_it(monkeypatch, no_proxy, proxy):
    monkeypatch.setenv("https_proxy", "proxy.example:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert _proxy_url(_proxy_for("https://192.0.2.1:6443")) == proxy
