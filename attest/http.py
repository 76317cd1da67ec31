"""One bounded HTTP request to a service that the user named: a witness, an authority, a judge or a copy of a log."""

import gzip
import http.client
import urllib.error
import urllib.request
import zlib
from urllib.parse import urlsplit

from attest.errors import AttestError
from attest.version import __version__

TIMEOUT_SECONDS = 20


def is_url(text: str) -> bool:
    return text.startswith(("http://", "https://"))


def request(
    url: str,
    body: bytes | None = None,
    *,
    media_type: str = "text/plain",
    limit: int = 1 << 20,
    bearer: str | None = None,
    timeout: float = TIMEOUT_SECONDS,
) -> tuple[int, bytes]:
    """A GET, or with `body` a POST. Returns the status, whatever it is, and the content."""
    if not is_url(url):
        raise AttestError("bad-usage", f"'{url}' is not an HTTP URL", "start it with https://")
    headers = {"User-Agent": f"attest/{__version__}", "Accept-Encoding": "gzip"}
    headers |= {} if body is None else {"Content-Type": media_type}
    try:
        is_local = urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({} if is_local else None))
        asked = urllib.request.Request(url, body, headers)
        if bearer is not None:
            asked.add_unredirected_header("Authorization", f"Bearer {bearer}")
        try:
            reply = opener.open(asked, timeout=timeout)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            zipped = reply.headers.get("Content-Encoding") == "gzip"
            content = (gzip.GzipFile(fileobj=reply) if zipped else reply).read(limit + 1)
    except (OSError, ValueError, EOFError, zlib.error, http.client.HTTPException) as error:
        cause = getattr(error, "reason", None) or error
        raise AttestError("unreachable", f"no answer from {url}: {cause}", "check the URL and the network") from None
    if len(content) > limit:
        raise AttestError("too-large", f"{url} answers with over {limit:,} bytes", "is it the right URL?")
    return reply.status, content
