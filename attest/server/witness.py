"""The two routes of C2SP tlog-witness."""

import re
import socket
import sqlite3
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from attest.errors import AttestError
from attest.log.witnessing import MAX_REQUEST_BYTES, Response, Witness


def listen(witness: Witness, host: str, port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            found = re.fullmatch("/([0-9a-f]{64})/checkpoint", self.path)
            self.answer(witness.checkpoint(found[1]) if found else Response(404, "no such page\n"))

        def do_POST(self) -> None:
            length = self.headers.get("Content-Length", "")
            if self.path != "/add-checkpoint":
                self.answer(Response(404, "no such page\n"))
            elif not re.fullmatch("[0-9]{1,9}", length) or int(length) > MAX_REQUEST_BYTES:
                self.answer(Response(413, f"give a Content-Length of {MAX_REQUEST_BYTES} at most\n"))
            else:
                try:
                    self.answer(witness.add_checkpoint(self.rfile.read(int(length))))
                except sqlite3.Error as error:
                    self.answer(Response(503, f"cannot store the checkpoint: {error}\n"))

        def answer(self, response: Response) -> None:
            body = response.body.encode()
            self.send_response(response.status)
            self.send_header("Content-Type", response.media_type)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        request_queue_size = 128

        def handle_error(self, request: object, client_address: object) -> None:
            """A client that hangs up is no news."""

    try:
        return Server((host, port), Handler)
    except OSError as error:
        raise AttestError(
            "io-error", f"cannot listen on {host}:{port}: {error.strerror}", "choose another --port"
        ) from None
