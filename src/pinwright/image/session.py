"""HTTP as registries need it: challenges, tokens, redirects, back-off and private CAs."""

import ipaddress
import json
import re
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path

import httpx

from pinwright.common.errors import PinwrightError
from pinwright.image.credentials import find_credentials
from pinwright.image.documents import collect, reading
from pinwright.image.reference import DOCKER_HUB, RegistryReference

MAX_ATTEMPTS = 5
FIRST_PAUSE = 0.5  # seconds, doubled after each attempt
MAX_PAUSE = 60.0
_TIMEOUT = httpx.Timeout(60, connect=15)
_TRANSIENT = (408, 429, 500, 502, 503, 504)
_CHALLENGE_FIELD = re.compile(r'(\w+)=(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))')
_CERTIFICATE_FOLDERS = ("/etc/docker/certs.d", "/etc/containers/certs.d", "~/.config/containers/certs.d")


def pause(attempt: int, retry_after: str = "") -> None:
    seconds = FIRST_PAUSE * 2**attempt
    if retry_after.isdecimal():
        seconds = float(retry_after)
    elif date := parsedate_tz(retry_after):
        seconds = mktime_tz(date) - time.time()
    time.sleep(min(max(seconds, FIRST_PAUSE), MAX_PAUSE))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _trust(registry: str) -> ssl.SSLContext:
    """The system's CAs (or SSL_CERT_FILE), and those that Docker and podman keep for this registry."""
    context = ssl.create_default_context()
    for folder in _CERTIFICATE_FOLDERS:
        for certificate in sorted(Path(folder, registry).expanduser().glob("*.crt")):
            context.load_verify_locations(certificate)
    return context


class Session:
    """Requests to one repository. Safe to share between threads."""

    def __init__(self, reference: RegistryReference) -> None:
        self._reference = reference
        host = "registry-1.docker.io" if reference.registry == DOCKER_HUB else reference.registry
        try:
            self._base = httpx.URL(f"https://{host}/v2/{reference.repository}/")
            self._loopback = _is_loopback(self._base.host)
            # httpx drops Authorization when a redirect leaves the origin.
            self._client = httpx.Client(
                verify=_trust(reference.registry),
                trust_env=not self._loopback,
                follow_redirects=True,
                timeout=_TIMEOUT,
                headers={"User-Agent": "pinwright", "Accept-Encoding": "identity"},
            )
        except (httpx.InvalidURL, ImportError, ValueError) as error:  # the last two: an unusable proxy
            raise PinwrightError(f"{reference.registry} cannot be reached: {error}") from error
        self._authorization: dict[str, str] = {}
        self._renewing = threading.Lock()

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def get(self, path: str, what: str, headers: Mapping[str, str] = {}) -> Iterator[httpx.Response]:
        """A successful response whose body is not read yet. `what` names it in errors."""
        used = self._authorization
        response = self._send("GET", path, {**headers, **used})
        if response.status_code == 401 and self._is_registry(response.url):
            response.close()
            with self._renewing:
                if self._authorization is used:  # else another thread has renewed it
                    self._authorization = {"Authorization": self._answer(response)}
            response = self._send("GET", path, {**headers, **self._authorization})
        with closing(response):
            if not response.is_success:
                raise self._refusal(response, what)
            yield response

    def _is_registry(self, url: httpx.URL) -> bool:
        return (url.scheme, url.netloc) == (self._base.scheme, self._base.netloc)

    def _send(
        self, method: str, target: str, headers: Mapping[str, str], form: Mapping[str, str] | None = None
    ) -> httpx.Response:
        attempt = 0
        while True:
            attempt += 1
            try:
                request = self._client.build_request(
                    method, self._base.join(target), headers=headers, data=form
                )
                response = self._client.send(request, stream=True)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
                if self._loopback and self._base.scheme == "https" and not untrusted:
                    self._base = self._base.copy_with(scheme="http")
                    attempt -= 1
                    continue
                dropped = isinstance(error, httpx.ReadError | httpx.ReadTimeout | httpx.RemoteProtocolError)
                if not dropped or attempt >= MAX_ATTEMPTS:
                    remedy = (
                        "Name its CA in SSL_CERT_FILE." if untrusted else "Check the name and the network."
                    )
                    raise PinwrightError(f"{self._reference} cannot be reached: {error}. {remedy}") from error
                pause(attempt - 1)
                continue
            if response.status_code not in _TRANSIENT or attempt >= MAX_ATTEMPTS:
                return response
            response.close()
            pause(attempt - 1, response.headers.get("Retry-After", ""))

    def _answer(self, challenge: httpx.Response) -> str:
        offers = challenge.headers.get_list("WWW-Authenticate")
        bearer = next((offer for offer in offers if offer.lower().startswith("bearer")), None)
        credentials = find_credentials(self._reference)
        if bearer is None:
            if credentials is None:
                raise self._refusal(challenge, "the repository")
            return credentials.basic
        fields = {key.lower(): quoted or bare for key, quoted, bare in _CHALLENGE_FIELD.findall(bearer)}
        query = {"scope": f"repository:{self._reference.repository}:pull"}
        if "service" in fields:
            query["service"] = fields["service"]
        with reading(f"the token service of {self._reference.registry}"):
            realm = self._token_service(fields["realm"])
            if credentials and credentials.is_refresh_token:
                grant = {"grant_type": "refresh_token", "refresh_token": credentials.secret}
                response = self._send("POST", str(realm), {}, {**query, **grant, "client_id": "pinwright"})
            else:
                headers = {"Authorization": credentials.basic} if credentials else {}
                response = self._send("GET", str(realm.copy_merge_params(query)), headers)
            with closing(response):
                if not response.is_success:
                    raise self._refusal(response, "a token")
                reply = json.loads(self.body(response))
            token = reply.get("token") or reply["access_token"]
            if not re.fullmatch(r"[!-~]+", token):  # httpx would quote it in its complaint
                raise ValueError("its token cannot go in a header")
            return f"Bearer {token}"

    def _token_service(self, realm: str) -> httpx.URL:
        try:
            url = httpx.URL(realm)
        except httpx.InvalidURL as error:
            raise ValueError(error) from error
        if url.scheme != "https" and not (self._loopback and _is_loopback(url.host)):
            raise PinwrightError(f"{self._reference.registry} names a token service that is not HTTPS.")
        return url

    def body(self, response: httpx.Response) -> bytes:
        try:
            return collect(response.iter_bytes())
        except httpx.HTTPError as error:
            raise PinwrightError(f"{self._reference}: the answer broke off: {error}. Try again.") from error

    def _refusal(self, response: httpx.Response, what: str) -> PinwrightError:
        # No URL is shown: after a redirect it carries a signature.
        remedy = {
            401: f"Check the name, and log in with `docker login {self._reference.registry}`.",
            403: "The account has no access to it.",
            404: "Check the name and the tag.",
        }.get(response.status_code, "Try again later.")
        status = f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}".strip()
        return PinwrightError(f"{self._reference}: asked for {what}, got {status}. {remedy}")
