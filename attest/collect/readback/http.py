"""What a URL serves now."""

import json
import zlib
from contextlib import suppress
from typing import Any

from attest.collect import json_facts as jsonfacts
from attest.collect.observation import Attachment, CollectorContext, Observation
from attest.collect.readback import http_client as web
from attest.collect.readback.polling import Answer, poll
from attest.collect.redact import Redactor
from attest.environment import credential
from attest.model.collectors.readbacks import HttpMethod, is_credential_header, split_url
from attest.model.statements.predicates import Origin
from attest.model.vocabulary import MASK

MAX_TEXT_BYTES = 4096
_USUAL_HEADERS = ("content-type", "etag", "last-modified")


def collect_http(method: HttpMethod, context: CollectorContext) -> Observation:
    headers, secrets = _headers(method)
    redactor = context.redactor.knowing(secrets)
    client = web.Client(context.root, method.ca_file, method.max_size or web.KEPT_BYTES, stop_at=method.expect_status)

    def ask(timeout: float) -> Answer:
        try:
            reply = client.get(method.url, headers, timeout)
        except web.NoReply as error:
            return Answer({"status": None, "url": method.url}, [str(error)], Origin("http", method.url))
        good = reply.status == method.expect_status if method.expect_status else 200 <= reply.status < 300
        if good and not reply.whole:
            raise client.too_large("the reply")
        wrong = f"HTTP {reply.status}" + (f", not {method.expect_status}" if method.expect_status else "")
        digest = f"sha256:{reply.sha256}" if reply.whole else None
        body = _decoded(reply)
        facts = _facts(reply, body, method)
        if "json" in facts and (cleaned := redactor.value(facts["json"])) != facts["json"]:
            # Redacting by structure finds what redacting the text would not.
            body = json.dumps(cleaned).encode()
        return Answer(
            facts,
            [] if good else [wrong],
            Origin("http", method.url, content_digest=digest),
            [Attachment("body", redactor.content(body), _media_type(reply, redactor))] if body else [],
        )

    return poll(method, context, redactor, ask)


def _headers(method: HttpMethod) -> tuple[dict[str, str], list[str]]:
    """What to send, and the secrets in it."""
    headers = dict(each.split("=", 1) for each in method.headers)
    private = {name: value for name, value in headers.items() if is_credential_header(name)}
    private |= {name: credential(variable) for name, _, variable in (e.partition("=") for e in method.header_env)}
    login = credential(method.basic_env) if method.basic_env else web.userinfo(split_url(method.url))
    if method.bearer_env:
        private["authorization"] = f"Bearer {credential(method.bearer_env)}"
    elif login:
        private["authorization"] = web.basic(login)
    secrets = [each for value in private.values() for each in (value, value.rpartition(" ")[2])]
    return headers | private, [*secrets, *(web.secrets_of(login) if login else ())]


def _facts(reply: web.Reply, body: bytes | None, method: HttpMethod) -> dict[str, Any]:
    chosen = {name: reply.headers[name] for name in (*_USUAL_HEADERS, *method.keep_headers) if name in reply.headers}
    facts: dict[str, Any] = {
        "status": reply.status,
        "url": reply.url,
        "redirects": reply.redirects,
        "headers": {name: MASK if "cookie" in name else value for name, value in chosen.items()},
        "tls_sha256": reply.certificate,
    }
    if reply.whole:
        facts |= {"body_sha256": reply.sha256, "body_size": reply.size}
    if body is not None:
        try:
            facts["json"] = jsonfacts.json_facts(body)
        except ValueError as error:
            if "json" in reply.headers.get("content-type", ""):
                facts["json_error"] = str(error)
        if len(body) <= MAX_TEXT_BYTES and not isinstance(facts.get("json"), dict | list):
            with suppress(UnicodeDecodeError):
                facts["text"] = body.decode("utf-8-sig").strip()
    return facts


def _decoded(reply: web.Reply) -> bytes | None:
    """Some servers compress though nobody asked. None if the content is too large to keep, or unreadable."""
    if reply.body is None or reply.headers.get("content-encoding", "").lower() not in ("gzip", "deflate"):
        return reply.body
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    with suppress(zlib.error):
        content = inflater.decompress(reply.body, web.KEPT_BYTES)
        return content if inflater.eof else None
    return None


def _media_type(reply: web.Reply, redactor: Redactor) -> str:
    return redactor.text(reply.headers.get("content-type", "").partition(";")[0].strip()[:100]) or "text/plain"
