"""The GET that read-backs make: limited in time and size, and hashed as it is read."""

import base64
import hashlib
import ssl
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from attest.errors import AttestError
from attest.files import display_path
from attest.http import HttpClient, HttpRequest, HttpResponse, Timeouts
from attest.model.collectors.readbacks import split_url

MAX_KEPT_BYTES = 10 << 20
# A refused credential, a proxy's or a network's demand for one, and rate limiting. They say nothing of what is served.
NO_ACCESS_STATUSES = (401, 403, 407, 429, 511)


class Download(Struct, frozen=True):
    """The final response to a GET. Header names are in lower case.

    `is_whole` is false if reading stopped at the size limit. `body` is None then, and also if it is over
    MAX_KEPT_BYTES. `tls_sha256` is the digest of the server's certificate, and None without TLS.
    """

    status: int
    headers: dict[str, str]
    url: str
    redirects: int
    tls_sha256: str | None
    sha256: str
    size: int
    body: bytes | None
    is_whole: bool


class Downloader:
    """Makes the requests of one read-back. Plain HTTP never takes a proxy, which could answer in the server's place.

    `ca_file` replaces the usual TLS roots. A redirect with the status `stop_at` is the answer, and is not followed.
    """

    def __init__(self, root: Path, ca_file: str | None, max_size: int, *, stop_at: int | None = None) -> None:
        self._stop_at = stop_at
        self._max_size = max_size
        tls = None if ca_file is None else _trusting_only(root / ca_file)
        self._client = HttpClient({"accept": "application/json, */*;q=0.9"}, tls=tls)

    def get(self, url: str, headers: Mapping[str, str], timeout: float) -> Download:
        """Fetches `url` within `timeout` seconds in all. `headers` never leave its origin. Raises NoReply."""
        request = HttpRequest(split_url(url), headers)
        return self._client.follow(request, self._read, Timeouts.in_total(timeout), stop_at=self._stop_at)

    def too_large(self, what: str) -> AttestError:
        """Returns the error for a download that is not whole. `what` names it, as in "the reply"."""
        hint = "raise max_size, or ask for less"
        return AttestError("too-large", f"{what} is over the limit of {self._max_size:,} bytes", hint)

    def _read(self, response: HttpResponse) -> Download:
        digest = hashlib.sha256()
        size = 0
        body = bytearray()
        is_whole = (response.declared_size or 0) <= self._max_size
        while is_whole:
            chunk = response.read()
            if not chunk:
                break
            digest.update(chunk)
            size += len(chunk)
            if size <= MAX_KEPT_BYTES:
                body += chunk
            is_whole = size <= self._max_size
        return Download(
            status=response.status,
            headers=response.headers,
            url=response.url,
            redirects=response.request.redirects,
            tls_sha256=hashlib.sha256(response.certificate).hexdigest() if response.certificate else None,
            sha256=digest.hexdigest(),
            size=size,
            body=bytes(body) if is_whole and size <= MAX_KEPT_BYTES else None,
            is_whole=is_whole,
        )


def basic_authorization(login: str) -> str:
    """Returns the value of an Authorization header for USER:PASSWORD."""
    return "Basic " + base64.b64encode(login.encode()).decode()


def login_secrets(login: str) -> list[str]:
    """Returns USER:PASSWORD in each form that a server might echo, for redaction."""
    password = login.partition(":")[2]
    return [login, password, basic_authorization(login).removeprefix("Basic ")]


def _trusting_only(ca_file: Path) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        message = f"{display_path(ca_file)}: cannot read certificates: {error.strerror}"
        raise AttestError("unreadable-file", message, "name a PEM file") from None
