"""The one HTTP client, which read-backs, the log's client and requests to other services all use.

It decides when a proxy may be used, which certificates are trusted, which redirects are followed and how a failure is
worded. It never repeats a request, because only a caller can know whether that is safe.

It drives urllib3's connections and not its pools. A pool rewrites the path of a URL, and hides the socket, which is
needed to record the server's certificate and to end an exchange at its deadline. urllib3 and `ssl` are imported on
first use, since commands that stay on this machine import this module too.
"""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import SplitResult, quote, urljoin

from msgspec import Struct

from attest.errors import AttestError
from attest.model.collectors.readbacks import split_url
from attest.model.times import format_duration
from attest.proxies import Proxy, UnusableProxy, proxy_for
from attest.version import __version__

if TYPE_CHECKING:
    from ssl import SSLContext

    import urllib3
    from urllib3.connection import HTTPConnection

T = TypeVar("T")

TIMEOUT_SECONDS = 20
MAX_REDIRECTS = 10
_REDIRECTS_TO_GET = (301, 302, 303)
_REDIRECTS = (*_REDIRECTS_TO_GET, 307, 308)
_ALREADY_ENCODED = "%/:=&?~+!$,;'@()*[]"
_CHUNK_BYTES = 1 << 16
_MOMENT_SECONDS = 2.0


class NoReply(Exception):
    """The other side gave no whole answer. The message says why, and `reason` says it without naming the host."""

    def __init__(
        self, reason: str, host: str | None = None, *, is_tls_failure: bool = False, is_timeout: bool = False
    ) -> None:
        super().__init__(f"no answer from {host}: {reason}" if host else reason)
        self.reason = reason
        self.is_tls_failure = is_tls_failure
        self.is_timeout = is_timeout


class ProxyFailure(NoReply):
    """A proxy is unusable, or did not pass the request on. That says nothing of the host behind it."""


class Patience:
    """A deadline that moves with a transfer, so that a large one can finish while silence or a drip cannot last.

    Each whole chunk that is sent or received gives `seconds` again. The other side has `work_seconds` more once it has
    the whole request. `on_delay` is called once, from another thread, when a moment has passed without progress.
    """

    def __init__(self, seconds: float, work_seconds: float, on_delay: Callable[[], None]) -> None:
        self._seconds = seconds
        self._work_seconds = work_seconds
        self._on_delay = on_delay
        self._has_told_of_delay = False
        self.renew()

    def renew(self) -> None:
        """Starts the wait anew."""
        now = time.monotonic()
        self.deadline = now + self._seconds
        self._delayed_at = now + min(_MOMENT_SECONDS, self._seconds / 2)

    def has_run_out(self) -> bool:
        """Returns True if the deadline has passed."""
        return time.monotonic() >= self.deadline

    def chunks_of(self, body: bytes) -> Iterator[bytes]:
        """Yields a request's body. Being asked for the next chunk shows that the last one has gone."""
        for start in range(0, len(body), _CHUNK_BYTES):
            if start:
                self.renew()
            yield body[start : start + _CHUNK_BYTES]
        self.deadline += self._work_seconds

    def runs_out_before(self, finished: threading.Event) -> bool:
        """Waits for the event or the deadline, and returns True if the deadline came first."""
        while not self.has_run_out():
            if not self._has_told_of_delay and time.monotonic() >= self._delayed_at:
                self._has_told_of_delay = True
                self._on_delay()
            wake_at = self.deadline if self._has_told_of_delay else self._delayed_at
            if finished.wait(wake_at - time.monotonic()):
                return False
        return True


class Timeouts(Struct, frozen=True):
    """The seconds to wait for a connection and for each read, and what ends the whole exchange, if anything does.

    That is either `deadline`, a monotonic time, or `patience`.
    """

    connect: float
    read: float
    deadline: float | None = None
    patience: Patience | None = None

    @classmethod
    def in_total(cls, seconds: float) -> Self:
        """Returns limits that end everything `seconds` from now, however many redirects and bytes have come."""
        return cls(seconds, seconds, time.monotonic() + seconds)

    def capped(self, seconds: float) -> float:
        """Returns `seconds`, or the time left if that is less. Never 0, which would make a socket non-blocking."""
        if self.deadline is None:
            return seconds
        return max(min(seconds, self.deadline - time.monotonic()), 0.001)

    def check_deadline(self) -> None:
        """Raises TimeoutError if the deadline has passed."""
        if self.has_expired():
            raise TimeoutError

    def has_expired(self) -> bool:
        """Returns True if there is a deadline and it has passed."""
        if self.patience is not None:
            return self.patience.has_run_out()
        return self.deadline is not None and time.monotonic() >= self.deadline

    def expires_before(self, finished: threading.Event) -> bool:
        """Waits for the event or the deadline, and returns True if the deadline came first."""
        if self.patience is not None:
            return self.patience.runs_out_before(finished)
        return self.deadline is not None and not finished.wait(self.deadline - time.monotonic())


class HttpRequest(Struct, frozen=True):
    """A GET, or with `body` a POST. Header names are in lower case. `redirects` counts those that led to it."""

    url: SplitResult
    headers: Mapping[str, str]
    body: bytes | None = None
    redirects: int = 0


class HttpResponse:
    """A response whose body has yet to be read. It is valid only inside the function that the client gives it to."""

    def __init__(self, request: HttpRequest, raw: "urllib3.HTTPResponse", certificate: bytes | None) -> None:
        self.request = request
        self.status = raw.status
        self.headers = {name.lower(): value for name, value in raw.headers.itermerged()}
        _check_framing(self.headers, request.url.hostname)
        self.declared_size = raw.length_remaining
        self.certificate = certificate
        self._raw = raw

    @property
    def url(self) -> str:
        """The URL that answered, without credentials or a fragment."""
        url = self.request.url
        return url._replace(netloc=url.netloc.rpartition("@")[2], fragment="").geturl()

    def read(self, size: int = _CHUNK_BYTES) -> bytes:
        """Returns up to `size` bytes of the body as it was sent, and none at its end. Raises if it was cut off."""
        return self._raw.read(size, decode_content=False)

    def read_up_to(self, limit: int, patience: Patience | None = None) -> bytes:
        """Returns the body as it was sent, or its first `limit` bytes. Each whole chunk renews `patience`."""
        content = bytearray()
        while len(content) < limit:
            chunk = self.read(min(_CHUNK_BYTES, limit - len(content)))
            if not chunk:
                break
            if patience is not None and len(chunk) == _CHUNK_BYTES:
                patience.renew()
            content += chunk
        return bytes(content)


def _check_framing(headers: Mapping[str, str], host: str | None) -> None:
    """Raises NoReply unless the headers say in one way where the body ends, or not at all.

    urllib3 reads a body with other headers until the connection closes, and so takes a part of it for the whole.
    """
    encoding = headers.get("transfer-encoding", "identity").lower()
    length = headers.get("content-length")
    if encoding != "identity":
        is_clear = encoding == "chunked" and length is None
    elif length is not None:
        lengths = {value.strip() for value in length.split(",")}
        is_clear = len(lengths) == 1 and all(value.isascii() and value.isdigit() for value in lengths)
    else:
        is_clear = True
    if not is_clear:
        raise NoReply("its Content-Length and Transfer-Encoding do not say where the answer ends", host)


class _Route(Struct, frozen=True):
    """Where a connection leads, and through which proxy."""

    scheme: str
    host: str
    port: int
    proxy: Proxy | None

    @property
    def forwarding_proxy(self) -> Proxy | None:
        """The proxy, if it is handed the request itself. For HTTPS it only opens a tunnel."""
        return self.proxy if self.scheme == "http" else None


class HttpClient:
    """Sends requests, from any number of threads.

    `headers` go to every host, so they hold no secret. `tls` replaces the system's roots and SSL_CERT_FILE. With
    `keep_alive`, connections are used again until `close`. Plain HTTP takes a proxy only with `proxy_plain_http`,
    since a proxy can read such a request and forge its answer.
    """

    def __init__(
        self,
        headers: Mapping[str, str],
        *,
        tls: "SSLContext | None" = None,
        keep_alive: bool = False,
        proxy_plain_http: bool = False,
    ) -> None:
        self._headers = {"user-agent": f"attest/{__version__}", **headers}
        self._tls = tls
        self._keep_alive = keep_alive
        self._proxy_plain_http = proxy_plain_http
        # Keyed by process id too, so that a forked child never speaks on its parent's connections.
        self._idle: dict[tuple[int, _Route], list[HTTPConnection]] = defaultdict(list)
        self._routes: dict[tuple[str, str, int], _Route] = {}

    def close(self) -> None:
        """Closes the connections that are kept. A later request opens a new one."""
        for connections in list(self._idle.values()):
            with suppress(IndexError):
                while True:
                    connections.pop().close()

    def send(self, request: HttpRequest, read: Callable[[HttpResponse], T], timeouts: Timeouts) -> T:
        """Sends one request, once, and returns what `read` makes of the response. Raises NoReply."""
        import http.client

        import urllib3

        try:
            route = self._route_to(request.url)
        except UnusableProxy as error:
            raise ProxyFailure(str(error), request.url.hostname) from None
        try:
            return self._exchange(route, request, read, timeouts)
        except (OSError, ValueError, http.client.HTTPException, urllib3.exceptions.HTTPError) as error:
            raise _no_reply(error, route, timeouts) from None

    def follow(
        self, request: HttpRequest, read: Callable[[HttpResponse], T], timeouts: Timeouts, *, stop_at: int | None = None
    ) -> T:
        """Does as `send`, and follows redirects. One with the status `stop_at` is the answer, and is not followed."""

        def read_and_keep(response: HttpResponse) -> tuple[HttpResponse, T]:
            return response, read(response)

        for _ in range(MAX_REDIRECTS + 1):
            response, result = self.send(request, read_and_keep, timeouts)
            if response.status == stop_at or not _is_redirect(response):
                return result
            request = _redirected(response)
        raise NoReply(f"it redirects more than {MAX_REDIRECTS} times")

    def _route_to(self, url: SplitResult) -> _Route:
        """Chooses the proxy once for each origin, since reading the environment costs more than a request."""
        origin = origin_of(url)
        if origin not in self._routes:
            may_use_proxy = url.scheme == "https" or self._proxy_plain_http
            self._routes[origin] = _Route(*origin, proxy_for(*origin) if may_use_proxy else None)
        return self._routes[origin]

    def _exchange(
        self, route: _Route, request: HttpRequest, read: Callable[[HttpResponse], T], timeouts: Timeouts
    ) -> T:
        idle = self._idle[os.getpid(), route]
        connection = _take_live(idle) or self._new_connection(route)
        is_reusable = False
        try:
            with _hanging_up_on_expiry(timeouts, connection) as watched_sockets:
                if connection.is_closed:
                    connection.timeout = timeouts.capped(timeouts.connect)
                    _connect(connection, route, timeouts)
                # The connection forgets its socket if the response says that it is the last.
                sock: Any = connection.sock
                watched_sockets.append(sock)
                timeouts.check_deadline()
                certificate = sock.getpeercert(True) if route.scheme == "https" else None
                connection.timeout = timeouts.capped(timeouts.read)
                self._write_request(connection, route, request, timeouts.patience)
                with closing(connection.getresponse()) as raw:
                    if route.forwarding_proxy and raw.status == 407:
                        # Its page may quote the request, with the proxy's credentials.
                        raise ProxyFailure("the proxy demands other credentials (HTTP 407)", route.host)
                    result = read(HttpResponse(request, raw, certificate))
                    # Hanging up looks like the end of a body that declared no size.
                    timeouts.check_deadline()
                    is_reusable = self._keep_alive and raw.isclosed()
            return result
        finally:
            if is_reusable:
                idle.append(connection)
            else:
                connection.close()

    def _write_request(
        self, connection: "HTTPConnection", route: _Route, request: HttpRequest, patience: Patience | None
    ) -> None:
        url = request.url
        query = f"?{url.query}" if url.query else ""
        target = quote((url.path or "/") + query, safe=_ALREADY_ENCODED)
        headers = {**self._headers, **request.headers}
        if route.forwarding_proxy:
            target = f"http://{url.netloc.rpartition('@')[2]}{target}"
            headers |= route.forwarding_proxy.headers
        # The library writes values as Latin-1, so this puts their UTF-8 on the wire.
        encoded = {name: value.encode().decode("latin-1") for name, value in headers.items()}
        method = "GET" if request.body is None else "POST"
        body: bytes | Iterator[bytes] | None = request.body
        if patience is not None and request.body is not None:
            encoded["content-length"] = str(len(request.body))
            body = patience.chunks_of(request.body)
            _keep_send_queue_short(connection)
        connection.request(method, target, body, encoded, preload_content=False, decode_content=False)

    def _new_connection(self, route: _Route) -> "HTTPConnection":
        import ssl

        from urllib3.connection import HTTPConnection, HTTPSConnection, ProxyConfig

        proxy = route.proxy
        # A proxy's own certificate is checked against the usual roots, whatever `tls` is.
        proxy_tls = ssl.create_default_context() if proxy and proxy.scheme == "https" else None
        if route.scheme == "http":
            if proxy is None:
                return HTTPConnection(route.host, route.port)
            if proxy_tls is None:
                return HTTPConnection(proxy.host, proxy.port)
            return HTTPSConnection(proxy.host, proxy.port, ssl_context=proxy_tls)
        self._tls = self._tls or ssl.create_default_context()
        if proxy is None:
            return HTTPSConnection(route.host, route.port, ssl_context=self._tls)
        config = ProxyConfig(proxy_tls, use_forwarding_for_https=False, assert_hostname=None, assert_fingerprint=None)
        tunnel = HTTPSConnection(proxy.host, proxy.port, ssl_context=self._tls, proxy_config=config)
        tunnel.set_tunnel(route.host.encode("idna").decode(), route.port, proxy.headers, proxy.scheme)
        return tunnel


def is_url(text: str) -> bool:
    """Returns True if `text` starts as an HTTP URL does. It may still be malformed."""
    return text.startswith(("http://", "https://"))


def origin_of(url: SplitResult) -> tuple[str, str, int]:
    """Returns the scheme, host and port, with the scheme's usual port if the URL names none."""
    usual_port = 443 if url.scheme == "https" else 80
    return url.scheme, url.hostname or "", url.port or usual_port


def request(
    url: str,
    body: bytes | None = None,
    *,
    media_type: str = "text/plain",
    limit: int = 1 << 20,
    bearer: str | None = None,
    timeout: float = TIMEOUT_SECONDS,
) -> tuple[int, bytes]:
    """Sends a GET, or with `body` a POST, and returns the status, whatever it is, and the content.

    It is for a service that the user named: a witness, an authority, a judge or a copy of a log. `limit` applies
    after decompression, and `timeout` to each wait. Raises `bad-usage`, `unreachable` or `too-large`.
    """
    if not is_url(url):
        raise AttestError("bad-usage", f"'{url}' is not an HTTP URL", "start it with https://")
    headers = {}
    if body is not None:
        headers["content-type"] = media_type
    if bearer is not None:
        headers["authorization"] = f"Bearer {bearer}"

    def read(response: HttpResponse) -> tuple[int, bytes]:
        return response.status, _decompressed(response, limit + 1)

    client = HttpClient({"accept-encoding": "gzip"}, proxy_plain_http=True)
    try:
        status, content = client.follow(HttpRequest(_service_url(url), headers, body), read, Timeouts(timeout, timeout))
    except NoReply as error:
        message = f"no answer from {url}: {error.reason}"
        raise AttestError("unreachable", message, "check the URL and the network") from None
    if len(content) > limit:
        raise AttestError("too-large", f"{url} answers with over {limit:,} bytes", "is it the right URL?")
    return status, content


def _service_url(url: str) -> SplitResult:
    try:
        parts = split_url(url)
    except AttestError:
        raise NoReply("the URL is malformed") from None
    if parts.username is not None:
        raise NoReply("a user name in the URL is not supported")
    return parts


def _decompressed(response: HttpResponse, limit: int) -> bytes:
    """Returns at most `limit` bytes of the content. Older releases of urllib3 would inflate all of it first."""
    import gzip
    import zlib

    if response.headers.get("content-encoding") != "gzip":
        return response.read_up_to(limit)
    try:
        return gzip.GzipFile(fileobj=response, mode="rb").read(limit)  # type: ignore[call-overload,no-any-return]
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise NoReply("the reply is not valid gzip") from None


def _is_redirect(response: HttpResponse) -> bool:
    """A redirect that asks for a POST to be sent again is not followed."""
    statuses = _REDIRECTS if response.request.body is None else _REDIRECTS_TO_GET
    return response.status in statuses and "location" in response.headers


def _redirected(response: HttpResponse) -> HttpRequest:
    """Returns the GET that a redirect asks for. Raises NoReply if that is not safe to send."""
    previous = response.request
    try:
        url = split_url(urljoin(response.url, response.headers["location"]))
    except (AttestError, ValueError):
        raise NoReply("it redirects to something that is not an HTTP URL") from None
    if previous.url.scheme == "https" and url.scheme == "http":
        raise NoReply("it redirects from HTTPS to plain HTTP")
    # Once dropped, headers stay dropped, so that another host cannot aim them back at a path of its choice.
    keeps_headers = previous.body is None and origin_of(url) == origin_of(previous.url)
    return HttpRequest(url, previous.headers if keeps_headers else {}, redirects=previous.redirects + 1)


def _connect(connection: "HTTPConnection", route: _Route, timeouts: Timeouts) -> None:
    """Opens a connection. Raises ProxyFailure if it goes through a proxy, and does not get as far as the host's TLS."""
    import http.client
    import ssl

    import urllib3

    try:
        connection.connect()
    except (OSError, http.client.HTTPException, urllib3.exceptions.HTTPError) as error:
        has_reached_host = isinstance(error, ssl.SSLError) and connection.has_connected_to_proxy
        if route.proxy is None or has_reached_host:
            raise
        failure = _no_reply(error, route, timeouts)
        raise ProxyFailure(
            failure.reason, route.host, is_tls_failure=failure.is_tls_failure, is_timeout=failure.is_timeout
        ) from None


def _take_live(idle: "list[HTTPConnection]") -> "HTTPConnection | None":
    """Takes a kept connection that the server has not closed. `pop` is atomic, so no two threads get the same one."""
    while True:
        try:
            connection = idle.pop()
        except IndexError:
            return None
        if connection.is_connected:
            return connection
        connection.close()


def _keep_send_queue_short(connection: "HTTPConnection") -> None:
    """Lets little data wait in the kernel. It would take megabytes at once, and a slow upload would look stalled."""
    import socket

    sock: Any = getattr(connection.sock, "socket", connection.sock)
    # Not every system has the option.
    with suppress(AttributeError, OSError):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _CHUNK_BYTES)


@contextmanager
def _hanging_up_on_expiry(timeouts: Timeouts, connection: "HTTPConnection") -> Iterator[list[Any]]:
    """Shuts down, at the deadline, the connection's socket and any that the caller adds to the list.

    A socket's own timeout starts again with every byte, so a slow drip would never meet it.
    """
    import socket

    sockets: list[Any] = []
    if timeouts.deadline is None and timeouts.patience is None:
        yield sockets
        return

    finished = threading.Event()

    def watch() -> None:
        if not timeouts.expires_before(finished):
            return
        for sock in filter(None, [connection.sock, *sockets]):
            # Inside the tunnel of an HTTPS proxy, TLS is a wrapper that holds the real socket.
            with suppress(OSError):
                socket.socket.shutdown(getattr(sock, "socket", sock), socket.SHUT_RDWR)

    watchdog = threading.Thread(target=watch)
    watchdog.start()
    try:
        yield sockets
    finally:
        finished.set()
        watchdog.join()


def _no_reply(error: BaseException, route: _Route, timeouts: Timeouts) -> NoReply:
    """Words a failure. Read-backs record these words as evidence."""
    import http.client
    import ssl

    import urllib3

    while isinstance(error, urllib3.exceptions.HTTPError) and error.__cause__ is not None:
        error = error.__cause__
    is_timeout = isinstance(error, TimeoutError) or timeouts.has_expired()
    if is_timeout:
        reason = "timed out"
        if timeouts.deadline is not None:
            reason += f" after {format_duration(timedelta(seconds=timeouts.read))}"
    elif isinstance(error, ssl.SSLCertVerificationError):
        reason = f"its certificate is not trusted: {error.verify_message}"
    elif isinstance(error, http.client.IncompleteRead):
        reason = "the reply was cut off"
    elif isinstance(error, OSError):
        reason = str(error.strerror or error)
        if route.proxy is not None:
            # A proxy that refuses a tunnel is quoted, and may echo what it was sent.
            reason = route.proxy.without_credentials(reason)
        reason = reason[:200].lower()
    else:
        reason = "the reply is not valid HTTP"
    return NoReply(reason, route.host, is_tls_failure=isinstance(error, ssl.SSLError), is_timeout=is_timeout)
