"""Requests to a log's server. Each may be sent twice without harm, so each is tried again after a fault."""

import http.client
import os
import threading
import time
from collections.abc import Callable, Mapping
from typing import TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec

from attest.errors import AttestError, IntegrityError
from attest.model.http_api.messages import Refusal

T = TypeVar("T")

UNREACHABLE = "unreachable"
TIMEOUT_SECONDS = 130
MAX_REPLY_BYTES = 1 << 30
_PAUSES = (0, 0.1, 0.3, 0.6, 1.0)
# Once it has been found down, it is not waited for again for this long.
_DOWN_SECONDS = 2.0
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class _Kept(threading.local):
    link: http.client.HTTPConnection | None = None


class Connection:
    def __init__(self, url: str, token: str | None) -> None:
        try:
            self._parts = parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and not parts.username and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise AttestError(
                "bad-usage", "ATTEST_LOG is no plain HTTP URL", "write https://HOST, and put a token in ATTEST_TOKEN"
            )
        if parts.scheme == "http" and parts.hostname not in _LOOPBACK and not os.environ.get("ATTEST_ALLOW_HTTP"):
            hint = "use https://, or on a network that you trust set ATTEST_ALLOW_HTTP=1"
            raise AttestError(
                "bad-usage", f"the token and the evidence would go to {parts.hostname} in the clear", hint
            )
        if token is not None and not (token.isascii() and token.isprintable()):
            raise AttestError("unauthorized", "ATTEST_TOKEN is damaged", "copy it again")
        self.url = url.rstrip("/")
        self._headers = {"Content-Type": "application/json", **({"Authorization": f"Bearer {token}"} if token else {})}
        self._kept, self._links = _Kept(), list[http.client.HTTPConnection]()
        self._down_until = 0.0

    def close(self) -> None:
        while self._links:
            self._links.pop().close()

    def ask(
        self,
        path: str,
        into: type[T],
        query: Mapping[str, object],
        body: object = None,
        on_fault: Callable[[], None] | None = None,
    ) -> T:
        """A GET, or with `body` a POST. `on_fault` is called before the first wait."""
        stated = urlencode({name: value for name, value in query.items() if value is not None}, doseq=True)
        content, _ = self.fetch(f"{path}?{stated}", None if body is None else msgspec.json.encode(body), on_fault)
        try:
            return msgspec.json.decode(content, type=into)
        except msgspec.DecodeError as error:
            raise AttestError(
                UNREACHABLE, f"{self.url} does not answer as an attest server: {error}", "check ATTEST_LOG"
            ) from None

    def fetch(
        self, path: str, body: bytes | None = None, on_fault: Callable[[], None] | None = None
    ) -> tuple[bytes, http.client.HTTPMessage]:
        cause: object = None
        for pause in _PAUSES if time.monotonic() > self._down_until else _PAUSES[:1]:
            time.sleep(pause) if pause else None
            try:
                status, content, headers = self._once(path, body)
                if status == 200:
                    return content, headers
                refusal = _refusal(status, content, self.url)
                if refusal.code != UNREACHABLE:
                    raise refusal
                cause = refusal.message
            except (OSError, http.client.HTTPException) as error:
                cause = getattr(error, "strerror", None) or error
            if on_fault is not None:
                on_fault()
        self._down_until = time.monotonic() + _DOWN_SECONDS
        hint = "check https://, and SSL_CERT_FILE" if "SSL" in str(cause) else "try again once it is up"
        raise AttestError(UNREACHABLE, f"no answer from the log at {self.url}: {cause}", hint)

    def _once(self, path: str, body: bytes | None) -> tuple[int, bytes, http.client.HTTPMessage]:
        link = self._kept.link = self._kept.link or self._open()
        try:
            if link.sock is None:
                link.connect()
            link.sock.settimeout(TIMEOUT_SECONDS)
            link.request("GET" if body is None else "POST", self._parts.path.rstrip("/") + path, body, self._headers)
            reply = link.getresponse()
            content = reply.read() if 0 <= (reply.length or -1) <= MAX_REPLY_BYTES else reply.read(MAX_REPLY_BYTES)
            if not reply.isclosed():
                link.close()
            return reply.status, content, reply.headers
        except BaseException:
            link.close()
            raise

    def _open(self) -> http.client.HTTPConnection:
        host, port = self._parts.hostname or "", self._parts.port
        if self._parts.scheme == "http":
            link = http.client.HTTPConnection(host, port, timeout=5)
        else:
            from urllib.request import getproxies, proxy_bypass

            proxy = None if host in _LOOPBACK or proxy_bypass(host) else getproxies().get("https")
            via = urlsplit(proxy) if proxy else self._parts
            link = http.client.HTTPSConnection(via.hostname or "", via.port, timeout=5)
            if proxy:
                link.set_tunnel(host, port)
        self._links.append(link)
        return link


def _refusal(status: int, content: bytes, url: str) -> AttestError:
    try:
        fault = msgspec.json.decode(content, type=Refusal).error
    except msgspec.DecodeError:
        return AttestError("too-large" if status == 413 else UNREACHABLE, f"HTTP {status}, and not from attest")
    if status in (429, 503) or fault.code == "internal-error":
        return AttestError(UNREACHABLE, fault.message)
    return (IntegrityError if status in (409, 500) else AttestError)(fault.code, f"{fault.message}", fault.hint)
