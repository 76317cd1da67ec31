"""Requests to a log's server. Each may be sent twice without harm, so each is tried again after a fault."""

import os
import time
from collections.abc import Callable, Mapping
from typing import TypeVar
from urllib.parse import SplitResult, urlencode, urlsplit

import msgspec
from msgspec import Struct

from attest.errors import AttestError, IntegrityError
from attest.http import HttpClient, HttpRequest, HttpResponse, NoReply, Timeouts
from attest.model.http_api.messages import Proof, Refusal
from attest.wire import b64

T = TypeVar("T")

UNREACHABLE = "unreachable"
MAX_REPLY_BYTES = 1 << 30
# A read waits longer than the server waits for the log's lock.
_TIMEOUTS = Timeouts(connect=5, read=130)
# The seconds to wait before each attempt.
_PAUSES = (0, 0.1, 0.3, 0.6, 1.0)
# Once the server has been found down, requests get only one attempt for this long.
_DOWN_SECONDS = 2.0
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class ServerReply(Struct, frozen=True):
    """A whole response from the log's server. Header names are in lower case."""

    status: int
    headers: dict[str, str]
    content: bytes


class ServerConnection:
    """The way to one log's server, which threads can share. It follows no redirect, so the token goes nowhere else."""

    def __init__(self, url: str, token: str | None) -> None:
        self._base = _parse_server_url(url)
        if token is not None and not (token.isascii() and token.isprintable()):
            raise AttestError("unauthorized", "ATTEST_TOKEN is damaged", "copy it again")
        self.url = url.rstrip("/")
        self._headers = {"content-type": "application/json"}
        if token:
            self._headers["authorization"] = f"Bearer {token}"
        self._client = HttpClient({}, keep_alive=True)
        self._down_until = 0.0

    def close(self) -> None:
        """Closes the sockets that are kept alive."""
        self._client.close()

    def ask(
        self,
        path: str,
        into: type[T],
        query: Mapping[str, object],
        body: object = None,
        on_fault: Callable[[], object] | None = None,
    ) -> T:
        """Does as `fetch`, with `body` as JSON, and decodes the reply as `into`. A None in `query` is left out."""
        query_string = urlencode({name: value for name, value in query.items() if value is not None}, doseq=True)
        encoded_body = None if body is None else msgspec.json.encode(body)
        reply = self.fetch(path, query_string, encoded_body, on_fault)
        try:
            return msgspec.json.decode(reply.content, type=into)
        except msgspec.DecodeError as error:
            message = f"{self.url} does not answer as an attest server: {error}"
            raise AttestError(UNREACHABLE, message, "check ATTEST_LOG") from None

    def consistency_proof(self, old_size: int, new_size: int) -> list[str]:
        """Returns the server's proof that its tree of `new_size` extends that of `old_size`, unchecked."""
        return self.ask("/v1/proofs/consistency", Proof, {"old": old_size, "size": new_size}).hashes

    def fetch(
        self, path: str, query_string: str = "", body: bytes | None = None, on_fault: Callable[[], object] | None = None
    ) -> ServerReply:
        """Sends a GET, or with `body` a POST, until the server answers 200. Raises its refusal, or `unreachable`.

        `on_fault` is called after each failed attempt, so that a caller can save its entries before the wait.
        """
        url = self._base._replace(path=self._base.path.rstrip("/") + path, query=query_string)
        request = HttpRequest(url, self._headers, body)
        pauses = _PAUSES if time.monotonic() > self._down_until else _PAUSES[:1]
        for pause in pauses:
            if pause:
                time.sleep(pause)
            try:
                return self._attempt(request)
            except NoReply as error:
                failure = error
            if on_fault is not None:
                on_fault()
        self._down_until = time.monotonic() + _DOWN_SECONDS
        hint = "check https://, and SSL_CERT_FILE" if failure.is_tls_failure else "try again once it is up"
        raise AttestError(UNREACHABLE, f"no answer from the log at {self.url}: {failure.reason}", hint)

    def _attempt(self, request: HttpRequest) -> ServerReply:
        """Raises NoReply if another attempt may help, and otherwise the server's refusal."""
        reply = self._client.send(request, _read_reply, _TIMEOUTS)
        if reply.status == 200:
            return reply
        refusal = _refusal(reply)
        if refusal.code == UNREACHABLE:
            raise NoReply(refusal.message)
        raise refusal


def decode_proof(proof: list[str]) -> list[bytes]:
    """Decodes the hashes of a proof that a server sent. Raises IntegrityError if they are not base64."""
    try:
        return [b64.decode(node) for node in proof]
    except ValueError:
        raise IntegrityError("not-included", "the server's proof holds bad base64") from None


def _parse_server_url(url: str) -> SplitResult:
    """Refuses a URL that is malformed or holds credentials, and plain HTTP beyond loopback."""
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and not parts.username and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        hint = "write https://HOST, and put a token in ATTEST_TOKEN"
        raise AttestError("bad-usage", "ATTEST_LOG is no plain HTTP URL", hint)
    if parts.scheme == "http" and parts.hostname not in _LOOPBACK and not os.environ.get("ATTEST_ALLOW_HTTP"):
        hint = "use https://, or on a network that you trust set ATTEST_ALLOW_HTTP=1"
        raise AttestError("bad-usage", f"the token and the evidence would go to {parts.hostname} in the clear", hint)
    return parts


def _read_reply(response: HttpResponse) -> ServerReply:
    return ServerReply(response.status, response.headers, response.read_up_to(MAX_REPLY_BYTES))


def _refusal(reply: ServerReply) -> AttestError:
    """Returns the error that a reply other than 200 stands for. Its code is `unreachable` if the cause may pass."""
    try:
        error = msgspec.json.decode(reply.content, type=Refusal).error
    except msgspec.DecodeError:
        code = "too-large" if reply.status == 413 else UNREACHABLE
        return AttestError(code, f"HTTP {reply.status}, and not from attest")
    if reply.status in (429, 503) or error.code == "internal-error":
        return AttestError(UNREACHABLE, error.message)
    if reply.status in (409, 500):
        return IntegrityError(error.code, error.message, error.hint)
    return AttestError(error.code, error.message, error.hint)
