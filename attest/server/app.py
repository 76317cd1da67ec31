"""What every request goes through: limits, the token, and errors as JSON or as a page."""

import base64
import inspect
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, get_origin, get_type_hints

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from starlette import routing
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from attest.errors import AttestError, IntegrityError
from attest.model.http_api import messages as api
from attest.report import html
from attest.server.pages import Pages
from attest.server.routes import Nothing, Raw, Route, openapi
from attest.server.v1 import Api
from attest.wire import strictjson
from attest.wire.text import valid_unicode
from attest.workspace.hosting.group_commit import Committer
from attest.workspace.hosting.service import OPEN, Service

_STATUSES = {
    401: ("unauthorized",),
    403: ("forbidden", "not-allowed", "untrusted-signer", "revoked-key"),
    404: ("not-found", "unknown-id", "unknown-snapshot", "unknown-run"),
    409: ("inconsistent",),
    413: ("too-large",),
    429: ("rate-limited",),
    500: ("internal-error",),
    503: ("log-unavailable", "log-busy", "damaged-log", "missing-log", "log-moved", "bad-trust", "io-error"),
}
_STATUS_OF = {code: status for status, codes in _STATUSES.items() for code in codes}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_STRANGERS_RATE = 20


class Server:
    def __init__(self, service: Service, rate: int, max_body: int, notify: Callable[[str], None]) -> None:
        self._service, self._rate, self._max_body, self._notify = service, rate, max_body, notify
        self._buckets: dict[str, tuple[float, float]] = {}
        self._registry = own = CollectorRegistry()
        self._requests = Counter("attest_requests", "Requests answered", ["route", "status"], registry=own)
        self._seconds = Histogram("attest_request_seconds", "Time to answer", ["route"], registry=own)
        self._size = Gauge("attest_log_size", "Entries in the log", registry=own)
        commits = Histogram(
            "attest_commit_entries", "New entries in each commit", buckets=(1, 4, 16, 64, 1024), registry=own
        )
        self._committer = Committer(service.log, service.workspace.config.trust, commits.observe)
        routes = [*Api(service, self._committer).routes(), Route("/metrics", "Metrics for Prometheus", self._metrics)]
        described = Raw(msgspec.json.encode(openapi(routes)), "application/json")
        routes.append(Route("/v1/openapi.json", "", lambda *_: described, public=True))
        every = [*((each, False) for each in routes), *((each, True) for each in Pages(service).routes())]
        self.app = Starlette(
            routes=[
                routing.Route(e.path, self._endpoint(e, page), methods=["POST" if e.body else "GET"])
                for e, page in every
            ],
            exception_handlers={HTTPException: _no_such_route},
        )
        self.app.router.redirect_slashes = False

    def close(self) -> None:
        self._committer.close()

    def _metrics(self, grant: api.Grant, query: Nothing) -> Raw:
        with suppress(AttestError), self._service.read() as reader:
            self._size.set(reader.head.size)
        return Raw(generate_latest(self._registry), CONTENT_TYPE_LATEST)

    def _endpoint(self, route: Route, is_page: bool) -> Callable[[Request], Awaitable[Response]]:
        lists = {name for name, kind in get_type_hints(route.query).items() if get_origin(kind) is list}
        is_async, seconds = inspect.iscoroutinefunction(route.handle), self._seconds.labels(route.path)

        async def endpoint(request: Request) -> Response:
            began = time.monotonic()
            try:
                grant = None if route.public else await self._admit(request)
                given = request.query_params
                stated = {name: given.getlist(name) if name in lists else given[name] for name in given if given[name]}
                try:
                    arguments = [grant, msgspec.convert(stated | request.path_params, route.query, strict=False)]
                    arguments += [await self._body(request, route.body)] if route.body else []
                except ValueError as error:
                    raise AttestError(
                        "bad-usage", f"cannot read the request: {error}", "see /v1/openapi.json"
                    ) from None
                found = (
                    await route.handle(*arguments) if is_async else await run_in_threadpool(route.handle, *arguments)
                )
                response = _respond(
                    200, found if isinstance(found, Raw) else Raw(msgspec.json.encode(found), "application/json")
                )
            except Exception as error:
                response = self._refuse(error, is_page)
            self._requests.labels(route.path, response.status_code).inc()
            seconds.observe(time.monotonic() - began)
            return response

        return endpoint

    async def _admit(self, request: Request) -> api.Grant:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "basic":
            # A browser sends the token as a password.
            with suppress(ValueError):
                user, _, password = base64.b64decode(token).decode().partition(":")
                token = password or user
        grant = self._service.grant_if_fresh(token)
        if grant is None:
            if not self._service.knows(token):
                self._spend(f"from {request.client.host if request.client else ''}", _STRANGERS_RATE)
            grant = await run_in_threadpool(self._service.grant, token)
        # Otherwise any web page could point a name of its own at this machine, and read the log.
        if grant is OPEN and request.headers.get("Host", "").rsplit(":", 1)[0] not in (
            "localhost",
            "127.0.0.1",
            "[::1]",
        ):
            raise AttestError(
                "unauthorized", "without tokens, this server answers only as localhost", "run `attest token create`"
            )
        self._spend(grant.name, self._rate)
        return grant

    def _spend(self, who: str, rate: int) -> None:
        """A bucket that holds two seconds' worth."""
        now = time.monotonic()
        if len(self._buckets) > 100_000:
            self._buckets.clear()
        left, then = self._buckets.get(who, (2.0 * rate, now))
        left = min(2.0 * rate, left + (now - then) * rate)
        self._buckets[who] = (left - 1 if left >= 1 else left), now
        if left < 1:
            raise AttestError("rate-limited", f"over {rate} requests a second", "slow down")

    async def _body(self, request: Request, into: Any) -> Any:
        """Raises ValueError."""
        # A form on another site cannot send this type.
        if request.headers.get("Content-Type", "").partition(";")[0].strip() != "application/json":
            raise ValueError("its Content-Type is not application/json")
        content, too_large = bytearray(), False
        async for chunk in request.stream():
            # The rest is read and dropped, so that the client gets to hear why.
            too_large = too_large or len(content) + len(chunk) > self._max_body
            content += b"" if too_large else chunk
        if too_large:
            raise AttestError(
                "too-large", f"a request may have {self._max_body >> 20} MiB", "the operator can raise --max-body"
            )
        data = bytes(content)
        return (
            strictjson.decode(data, into)
            if len(data) < 1 << 16
            else await run_in_threadpool(strictjson.decode, data, into)
        )

    def _refuse(self, error: Exception, is_page: bool) -> Response:
        if isinstance(error, ClientDisconnect):
            return Response(status_code=400)
        refusal = (
            error
            if isinstance(error, AttestError)
            else AttestError("io-error" if isinstance(error, OSError) else "internal-error", "the server failed")
        )
        status = _STATUS_OF.get(refusal.code, 500 if isinstance(refusal, IntegrityError) else 400)
        status = 500 if isinstance(refusal, IntegrityError) and status != 409 else status
        if status >= 500:
            self._notify(f"error: {error if error is refusal else repr(error)}")
        if status == 503:
            # Where the database is, and why it refused, is the operator's business.
            refusal = AttestError(refusal.code, "the server cannot use its storage just now", "try again later")
        challenge = 'Basic realm="attest: the token is the password"' if is_page else "Bearer"
        headers = {401: {"WWW-Authenticate": challenge}, 429: {"Retry-After": "1"}}.get(status, {})
        if is_page:
            return _respond(status, Raw(html.refusal_page(refusal).encode(), "text/html", headers | html.headers()))
        return _respond(status, _as_json(refusal, headers))


def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return _respond(
        error.status_code,
        _as_json(AttestError("not-found", "there is no such route", "see /v1/openapi.json"), dict(error.headers or {})),
    )


def _as_json(error: AttestError, headers: dict[str, str]) -> Raw:
    return Raw(
        msgspec.json.encode(api.Refusal(api.Fault(error.code, valid_unicode(error.message), error.hint))),
        "application/json",
        headers,
    )


def _respond(status: int, raw: Raw) -> Response:
    return Response(raw.content, status, _HEADERS | raw.headers, raw.media_type)
