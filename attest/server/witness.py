"""Serves a witness over the two routes of C2SP tlog-witness. It needs only the standard library, and no extra."""

import re
import socket
import sqlite3
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from attest.errors import AttestError
from attest.log.witnessing import MAX_REQUEST_BYTES, Witness, WitnessResponse


def bind_witness_server(witness: Witness, host: str, port: int) -> ThreadingHTTPServer:
    """Binds a server for the witness, and returns it for the caller to run. Raises `io-error`."""
    try:
        return _WitnessServer(witness, host, port)
    except OSError as error:
        message = f"cannot listen on {host}:{port}: {error.strerror}"
        raise AttestError("io-error", message, "choose another --port") from None


class _WitnessServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, witness: Witness, host: str, port: int) -> None:
        self.witness = witness
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _WitnessHandler)

    def handle_error(self, request: object, client_address: object) -> None:
        """Prints nothing, since a client that hangs up is no news."""


class _WitnessHandler(BaseHTTPRequestHandler):
    server: _WitnessServer
    timeout = 10

    def do_GET(self) -> None:
        """Answers with the last checkpoint that was cosigned for a log, which the path names by its origin's hash."""
        match = re.fullmatch("/(?P<origin_hash>[0-9a-f]{64})/checkpoint", self.path)
        if match is None:
            self._send(WitnessResponse(404, "no such page\n"))
        else:
            self._send(self.server.witness.checkpoint(match["origin_hash"]))

    def do_POST(self) -> None:
        """Answers a log that asks for a checkpoint to be cosigned."""
        if self.path == "/add-checkpoint":
            self._send(self._add_checkpoint())
        else:
            self._send(WitnessResponse(404, "no such page\n"))

    def log_message(self, format: str, *args: object) -> None:
        """Keeps no access log."""

    def _add_checkpoint(self) -> WitnessResponse:
        length = self.headers.get("Content-Length", "")
        if not _is_allowed_length(length):
            return WitnessResponse(413, f"give a Content-Length of {MAX_REQUEST_BYTES} at most\n")
        body = self.rfile.read(int(length))
        try:
            return self.server.witness.add_checkpoint(body)
        except sqlite3.Error as error:
            return WitnessResponse(503, f"cannot store the checkpoint: {error}\n")

    def _send(self, response: WitnessResponse) -> None:
        body = response.body.encode()
        self.send_response(response.status)
        self.send_header("Content-Type", response.media_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(body)


def _is_allowed_length(content_length: str) -> bool:
    is_number = re.fullmatch("[0-9]{1,9}", content_length) is not None
    return is_number and int(content_length) <= MAX_REQUEST_BYTES
