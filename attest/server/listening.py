"""Binds the server's socket, and runs it."""

import ipaddress
import socket
import ssl
from collections.abc import Callable
from contextlib import closing

import uvicorn
from msgspec import Struct

from attest.errors import AttestError
from attest.server.app import Server
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.hosting.service import Service

MAX_CONNECTIONS = 2000


class Settings(Struct, frozen=True):
    host: str
    port: int
    tls_cert: str | None
    tls_key: str | None
    rate: int
    max_body: int


def serve(
    workspace: WorkspaceContext, settings: Settings, announce: Callable[[str, str], None], notify: Callable[[str], None]
) -> None:
    host, secure = settings.host, settings.tls_cert is not None
    try:
        family, _, _, _, address = socket.getaddrinfo(
            host or None, settings.port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )[0]
    except OSError as error:
        raise AttestError(
            "bad-usage", f"cannot listen on '{host}': {error.strerror}", "give one of this machine's addresses"
        ) from None
    beyond = not ipaddress.ip_address(address[0]).is_loopback
    service = Service(workspace, beyond_loopback=beyond)
    if beyond and not secure:
        notify("this is plain HTTP: put it behind a proxy that has TLS, or pass --tls-cert and --tls-key")
    with closing(Server(service, settings.rate, settings.max_body << 20, notify)) as server:
        config = uvicorn.Config(
            server.app,
            log_level="error",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            limit_concurrency=MAX_CONNECTIONS,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=10,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
        )
        try:
            config.load()
        except (OSError, ssl.SSLError, AssertionError):
            raise AttestError("bad-key", "cannot use that certificate and key", "give both, in PEM") from None
        try:
            listener = socket.create_server(address, family=family, backlog=MAX_CONNECTIONS)
        except OSError as error:
            raise AttestError(
                "io-error", f"cannot listen on {host}:{settings.port}: {error.strerror}", "choose another --port"
            ) from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        name = f"[{host}]" if ":" in host else host
        announce(f"{'https' if secure else 'http'}://{name}:{listener.getsockname()[1]}", service.log.identity.origin)
        uvicorn.Server(config).run([listener])
