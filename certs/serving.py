"""A TLS context whose certificate can be replaced while it serves."""

import ssl
from pathlib import Path
from tempfile import NamedTemporaryFile

from certs.material import Material, pem


class CertificateError(Exception):
    pass


class ServingContext:
    def __init__(self, client_ca: Path | None = None) -> None:
        self.material = Material()
        self.context = _context()
        if client_ca:
            try:
                self.context.load_verify_locations(client_ca)
            except OSError as error:
                raise CertificateError(f"cannot read the client CA {client_ca}: {error.strerror}") from error
            self.context.verify_mode = ssl.CERT_REQUIRED

    def use(self, material: Material) -> bool:
        """Present this certificate to new connections. Returns whether it is another one."""
        changed = material.chain != self.material.chain
        if changed:
            try:
                with NamedTemporaryFile() as file:  # ssl reads only files
                    file.write(pem(material.chain) + material.key)
                    file.flush()
                    _context().load_cert_chain(file.name)  # a failure half way would spoil the real one
                    self.context.load_cert_chain(file.name)
            except OSError as error:
                raise CertificateError(f"cannot load the certificate: {error}") from error
        self.material = material
        return changed


def _context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    return context
