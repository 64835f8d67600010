import asyncio

from certs.serving import CertificateError, ServingContext
from tests.harness.controlplane import write_certificate
from tests.harness.scripted import Script, paused
from webhook.server.certificates import FromFolder


@paused
async def test_a_certificate_that_failed_to_load_is_tried_again_and_each_outage_is_logged(tmp_path, monkeypatch, capfd):
    script, serving = Script(validatingwebhookconfigurations=[], mutatingwebhookconfigurations=[]), ServingContext()
    use, failures = serving.use, []

    def flaky(material):
        if failures:
            raise failures.pop()
        return use(material)

    monkeypatch.setattr(serving, "use", flaky)
    await script.start(FromFolder(script.api, serving, tmp_path).run())
    for _ in range(2):
        failures += [CertificateError("no space left")] * 3
        write_certificate(tmp_path, ["127.0.0.1"])
        await asyncio.sleep(10)
        assert serving.material.files()["tls.crt"] == (tmp_path / "tls.crt").read_bytes()
    assert capfd.readouterr().err.count("no space left") == 2
