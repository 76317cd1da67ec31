"""A real HTTP proxy on loopback that demands credentials. Every host that it is asked for is 127.0.0.1."""

import base64
import select
import socket
from http.server import BaseHTTPRequestHandler
from urllib.parse import quote, urlsplit

from services import Web

USER, PASSWORD = "made-up", "hush p@ss/w:rd#é"
LOGIN = f"{USER}:{quote(PASSWORD, safe='')}"


def basic_token(login):
    return base64.b64encode(login.encode()).decode()


class LoopbackProxy(Web):
    """`served` lists the method and target of what it let through. Its refusals echo the credentials that it got."""

    def __init__(self, certificate=None):
        super().__init__(certificate)
        self.RequestHandlerClass = _Handler
        self.served = []
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = self.url.replace("//", f"//{LOGIN}@")


class _Handler(BaseHTTPRequestHandler):
    # Unbuffered, so that a body stays in the socket for `_relay`.
    rbufsize = 0

    def do_CONNECT(self):
        if self._admit():
            with socket.create_connection(("127.0.0.1", urlsplit(f"//{self.path}").port)) as server:
                self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
                self._relay(server)

    def do_GET(self):
        if self._admit():
            url = urlsplit(self.path)
            del self.headers["Proxy-Authorization"]
            lines = [f"{self.command} {url.path} HTTP/1.0", *(f"{name}: {text}" for name, text in self.headers.items())]
            with socket.create_connection(("127.0.0.1", url.port)) as server:
                server.sendall("\r\n".join([*lines, "", ""]).encode())
                self._relay(server)

    do_POST = do_GET

    def _admit(self):
        token = self.headers.get("Proxy-Authorization", "").removeprefix("Basic ")
        if token == basic_token(f"{USER}:{PASSWORD}"):
            self.server.served.append((self.command, self.path))
            return True
        echo = f"{token} {base64.b64decode(token).decode()}"
        self.wfile.write(f"HTTP/1.0 407 Not {echo}\r\n\r\n{echo}".encode())
        return False

    def _relay(self, server):
        peers = {self.connection: server, server: self.connection}
        while True:
            for source in select.select(list(peers), [], [])[0]:
                data = source.recv(1 << 16)
                if not data:
                    return
                peers[source].sendall(data)

    def log_message(self, *_):
        pass
