"""Reads HTTPS_PROXY, HTTP_PROXY and NO_PROXY for the HTTP client, and keeps a proxy's credentials out of messages."""

import base64
import ipaddress
import re
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from msgspec import Struct

from attest.model.vocabulary import MASK

_USUAL_PORTS = {"http": 80, "https": 443}
# The last @ ends the credentials, so a password works even if its /, # or @ is not percent-encoded.
_PROXY_URL = r"(?s)(?:(?P<scheme>\w+)://)?(?:(?P<login>.*)@)?(?P<address>.*)"


class UnusableProxy(Exception):
    """A proxy variable cannot be read. The message never quotes its value, which may hold a password."""


class Proxy(Struct, frozen=True):
    """An HTTP proxy. `scheme` is how the proxy itself is reached. `login` is USER:PASSWORD, percent-encoded."""

    scheme: str
    host: str
    port: int
    login: str | None

    def __repr__(self) -> str:
        return f"Proxy({self.scheme}://{self.host}:{self.port})"

    @property
    def headers(self) -> dict[str, str]:
        """The headers that the proxy demands. They are for it alone, and never go through a tunnel."""
        return {"Proxy-Authorization": f"Basic {_basic_token(self.login)}"} if self.login else {}

    def without_credentials(self, text: str) -> str:
        """Returns `text` with the credentials masked, in each form that the proxy might echo."""
        if not self.login:
            return text
        user, _, password = self.login.partition(":")
        # Some proxies take a token as the user's name, with no password.
        for secret in filter(None, [_basic_token(self.login), unquote(password or user)]):
            text = text.replace(secret, MASK)
        return text


def proxy_for(scheme: str, host: str, port: int) -> Proxy | None:
    """Returns the proxy that the environment names for this origin, if any. Loopback never has one."""
    if is_loopback(host):
        return None
    from urllib.request import getproxies, proxy_bypass

    value = getproxies().get(scheme, "").strip()
    if not value or proxy_bypass(f"{host}:{port}"):
        return None
    try:
        return _parse_proxy(value)
    except ValueError:
        raise UnusableProxy(f"{scheme.upper()}_PROXY is not like http://USER:PASSWORD@HOST:PORT") from None


def is_loopback(host: str) -> bool:
    """Returns True for `localhost` and for a loopback address. It looks no name up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _parse_proxy(value: str) -> Proxy:
    parts = re.fullmatch(_PROXY_URL, value)
    assert parts is not None, "the pattern matches any text"
    scheme = (parts["scheme"] or "http").lower()
    address = urlsplit(f"//{parts['address']}")
    if scheme not in _USUAL_PORTS or not address.hostname:
        raise ValueError("not an HTTP proxy")
    return Proxy(scheme, address.hostname, address.port or _USUAL_PORTS[scheme], parts["login"])


def _basic_token(login: str) -> str:
    user, _, password = login.partition(":")
    return base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
