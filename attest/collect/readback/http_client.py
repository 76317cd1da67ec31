"""One bounded GET: limited in time, size and redirects, and never handing a header to another origin."""

import base64
import hashlib
import http.client
import ipaddress
import socket
import ssl
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import SplitResult, quote, unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

from msgspec import Struct

from attest.errors import AttestError
from attest.files import shown
from attest.model.collectors.readbacks import split_url
from attest.model.times import format_duration
from attest.version import __version__

MAX_REDIRECTS = 10
KEPT_BYTES = 10 << 20
_REDIRECTS = (301, 302, 303, 307, 308)
_ALREADY_ENCODED = "%/:=&?~+!$,;'@()*[]"


class NoReply(Exception):
    """The system did not answer, or not whole. That is news about it, and no fault of the caller."""


class Reply(Struct, frozen=True):
    """`body` is None if it is over KEPT_BYTES. `whole` is false if reading stopped at the size limit."""

    status: int
    headers: dict[str, str]
    url: str
    redirects: int
    certificate: str | None
    sha256: str
    size: int
    body: bytes | None
    whole: bool


class Client:
    def __init__(self, root: Path, ca_file: str | None, max_size: int, *, stop_at: int | None = None) -> None:
        """A redirect with the status `stop_at` is the answer, and is not followed."""
        self._stop_at = stop_at
        self._max_size = max_size
        self._tls: ssl.SSLContext | None = None
        if ca_file is not None:
            try:
                self._tls = ssl.create_default_context(cafile=root / ca_file)
            except OSError as error:
                message = f"{shown(root / ca_file)}: cannot read certificates: {error.strerror}"
                raise AttestError("unreadable-file", message, "name a PEM file") from None

    def get(self, url: str, headers: Mapping[str, str], timeout: float) -> Reply:
        deadline = time.monotonic() + timeout
        parts = split_url(url)
        home = origin_of(parts)
        for redirects in range(MAX_REDIRECTS + 1):
            try:
                reply = self._exchange(parts, headers, deadline, redirects)
            except (OSError, http.client.HTTPException, ValueError) as error:
                late = time.monotonic() >= deadline or isinstance(error, TimeoutError)
                cause = f"timed out after {format_duration(timedelta(seconds=timeout))}" if late else _cause(error)
                raise NoReply(f"no answer from {parts.hostname}: {cause}") from None
            if reply.status not in _REDIRECTS or "location" not in reply.headers or reply.status == self._stop_at:
                return reply
            try:
                following = split_url(urljoin(reply.url, reply.headers["location"]))
            except (AttestError, ValueError):
                raise NoReply("it redirects to something that is not an HTTP URL") from None
            if (parts.scheme, following.scheme) == ("https", "http"):
                raise NoReply("it redirects from HTTPS to plain HTTP")
            # Once dropped they stay dropped, so that another host cannot aim them back at a path of its choice.
            parts, headers = following, headers if origin_of(following) == home else {}
        raise NoReply(f"it redirects more than {MAX_REDIRECTS} times")

    def too_large(self, what: str) -> AttestError:
        hint = "raise max_size, or ask for less; nothing was logged"
        return AttestError("too-large", f"{what} is over the limit of {self._max_size:,} bytes", hint)

    def _exchange(self, parts: SplitResult, headers: Mapping[str, str], deadline: float, redirects: int) -> Reply:
        connection = self._connection(parts, max(deadline - time.monotonic(), 0.001))
        sockets: list[socket.socket] = []
        # A socket's own timeout starts again with every byte, so a slow drip would never meet it.
        watchdog = threading.Timer(deadline - time.monotonic(), lambda: _hang_up([connection.sock, *sockets]))
        watchdog.start()
        try:
            connection.connect()
            sockets.append(connection.sock)
            certificate = connection.sock.getpeercert(True) if isinstance(connection.sock, ssl.SSLSocket) else None
            target = quote((parts.path or "/") + (f"?{parts.query}" if parts.query else ""), safe=_ALREADY_ENCODED)
            sent = {"user-agent": f"attest/{__version__}", "accept": "application/json, */*;q=0.9", **headers}
            connection.request("GET", target, headers={name: value.encode() for name, value in sent.items()})
            with connection.getresponse() as response:
                digest, size, body = hashlib.sha256(), 0, bytearray()
                whole = (response.length or 0) <= self._max_size
                while whole and (data := response.read(1 << 16)):
                    digest.update(data)
                    size += len(data)
                    body += data if size <= KEPT_BYTES else b""
                    whole = size <= self._max_size
                if time.monotonic() >= deadline or (whole and response.length):
                    raise http.client.IncompleteRead(b"")
                return Reply(
                    status=response.status,
                    headers={name.lower(): ", ".join(response.msg.get_all(name, ())) for name in response.msg},
                    url=parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl(),
                    redirects=redirects,
                    certificate=hashlib.sha256(certificate).hexdigest() if certificate else None,
                    sha256=digest.hexdigest(),
                    size=size,
                    body=bytes(body) if whole and size <= KEPT_BYTES else None,
                    whole=whole,
                )
        finally:
            watchdog.cancel()
            connection.close()

    def _connection(self, parts: SplitResult, timeout: float) -> http.client.HTTPConnection:
        _, host, port = origin_of(parts)
        if parts.scheme == "http":
            # Never through a proxy, which could answer in the server's place.
            return http.client.HTTPConnection(host, port, timeout=timeout)
        self._tls = self._tls or ssl.create_default_context()
        proxy = None if is_loopback(host) or proxy_bypass(host) else getproxies().get("https")
        if not proxy:
            return http.client.HTTPSConnection(host, port, timeout=timeout, context=self._tls)
        via = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        tunnel = http.client.HTTPSConnection(via.hostname or "", via.port or 80, timeout=timeout, context=self._tls)
        login = userinfo(via)
        tunnel.set_tunnel(host, port, {"Proxy-Authorization": basic(login)} if login else None)
        return tunnel


def origin_of(parts: SplitResult) -> tuple[str, str, int]:
    return parts.scheme, parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def userinfo(parts: SplitResult) -> str | None:
    return None if parts.username is None else f"{unquote(parts.username)}:{unquote(parts.password or '')}"


def basic(login: str) -> str:
    return "Basic " + base64.b64encode(login.encode()).decode()


def secrets_of(login: str) -> list[str]:
    """USER:PASSWORD in each form that a server might echo."""
    return [login, login.partition(":")[2], basic(login).removeprefix("Basic ")]


def _hang_up(sockets: list[socket.socket | None]) -> None:
    for each in filter(None, sockets):
        with suppress(OSError):
            socket.socket.shutdown(each, socket.SHUT_RDWR)


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted: {error.verify_message}"
    if isinstance(error, http.client.IncompleteRead):
        return "the reply was cut off"
    if isinstance(error, OSError):
        return str(error.strerror or error)[:200].lower()
    return "the reply is not valid HTTP"
