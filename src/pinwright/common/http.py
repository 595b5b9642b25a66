"""One HTTP client for registries, indexes and the model hub: the same CAs, proxies and bounds for all."""

import ipaddress
import ssl
from collections.abc import Iterable
from pathlib import Path

import httpx

from pinwright.common.errors import PinwrightError
from pinwright.common.files import MIB
from pinwright.common.redaction import without_credentials

TIMEOUT = httpx.Timeout(60, connect=15)


def is_loopback(host: str) -> bool:
    """`host` has no port."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def open_client(
    host: str, more_authorities: Iterable[Path] = (), *, identities: Iterable[Path] = (), verify: bool = True
) -> httpx.Client:
    """Trusts the system's CAs, or SSL_CERT_FILE. It drops Authorization when a redirect leaves the origin.

    `identities` are client certificates, each beside a `.key` of the same name.
    """
    trust = ssl.create_default_context()
    # Python 3.13 refuses a CA from plain `openssl req -x509`, which docker, skopeo and uv accept.
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    trust.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # they also take an intermediate CA alone
    if not verify:
        trust.check_hostname, trust.verify_mode = False, ssl.CERT_NONE
    try:
        for certificate in more_authorities:
            trust.load_verify_locations(certificate)
        for certificate in identities:
            trust.load_cert_chain(certificate, certificate.with_suffix(".key"))
    except OSError as error:
        raise PinwrightError(f"is not a usable certificate: {error}", certificate) from error
    try:
        return httpx.Client(
            verify=trust,
            trust_env=not is_loopback(host),
            follow_redirects=True,
            timeout=TIMEOUT,
            headers={"User-Agent": "pinwright"},
        )
    except (httpx.InvalidURL, ValueError) as error:
        raise PinwrightError(f"the proxy cannot be used: {without_credentials(str(error))}") from error


def read_body(response: httpx.Response, limit: int, what: str) -> bytes:
    """Of a streamed response. `what` names it in the refusal."""
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > limit:
            raise PinwrightError(f"{what} is past the limit of {limit / MIB:g} MiB.")
    return bytes(body)
