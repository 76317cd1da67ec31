"""The digest that a registry gives for a tag, computed from the manifest itself."""

import re
from typing import Any
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from attest.collect.observation import Attachment, CollectorContext, Observation
from attest.collect.readback import http_client as web
from attest.collect.readback.polling import Answer, poll
from attest.environment import credential
from attest.errors import AttestError
from attest.model.collectors.readbacks import OciMethod, split_url
from attest.model.statements.predicates import Origin

MAX_MANIFEST_BYTES = 4 << 20
# Without the index types, a registry answers with one platform's manifest, which has another digest.
_ACCEPT = ", ".join(
    (
        "application/vnd.oci.image.index.v1+json",
        "application/vnd.docker.distribution.manifest.list.v2+json",
        "application/vnd.oci.image.manifest.v1+json",
        "application/vnd.docker.distribution.manifest.v2+json",
    )
)
_DOCKER_HUB = "registry-1.docker.io"


class _Platform(Struct):
    os: str = ""
    architecture: str = ""
    variant: str = ""


class _Descriptor(Struct):
    digest: str
    platform: _Platform | None = None


class _Manifest(Struct, rename="camel"):
    schema_version: int
    config: _Descriptor | None = None
    manifests: list[_Descriptor] = []
    annotations: dict[str, str] = {}


class _Grant(Struct):
    token: str = ""
    access_token: str = ""


def collect_oci(method: OciMethod, context: CollectorContext) -> Observation:
    login = credential(method.basic_env) if method.basic_env else None
    bearer = credential(method.bearer_env) if method.bearer_env else None
    redactor = context.redactor.knowing(web.secrets_of(login) if login else filter(None, [bearer]))
    client = web.Client(context.root, method.ca_file, MAX_MANIFEST_BYTES)
    url, pinned = manifest_url(method), method.parts["digest"]

    def ask(timeout: float) -> Answer:
        source = Origin("oci", method.image)
        try:
            headers = {"accept": _ACCEPT, **({"authorization": f"Bearer {bearer}"} if bearer else {})}
            reply = client.get(url, headers, timeout)
            # A challenge that came by way of a redirect is another host's.
            if reply.status == 401 and not bearer and not reply.redirects:
                reply = client.get(url, headers | _authorise(client, reply, login, timeout), timeout)
        except web.NoReply as error:
            return Answer({"status": None}, [str(error)], source)
        if reply.status != 200:
            return Answer({"status": reply.status}, [f"HTTP {reply.status}"], source)
        if reply.body is None:
            raise AttestError("too-large", "the manifest is over 4 MiB", "is this a registry? nothing was logged")
        try:
            manifest = msgspec.json.decode(reply.body, type=_Manifest)
        except (msgspec.DecodeError, ValueError, RecursionError):
            return Answer({"status": reply.status}, ["the answer is not a manifest"], source)
        digest = f"sha256:{reply.sha256}"
        claimed = sorted({pinned or digest, reply.headers.get("docker-content-digest", digest)} - {digest})
        media_type = reply.headers.get("content-type", "application/json")[:100]
        return Answer(
            {"status": 200, "digest": digest, "sha256": reply.sha256, "media_type": media_type, **_contents(manifest)},
            [f"the manifest has the digest {digest}, not {each}" for each in claimed if each.startswith("sha256:")],
            Origin("oci", method.image, content_digest=digest),
            [Attachment("manifest", redactor.content(reply.body), "application/json")],
        )

    return poll(method, context, redactor, ask)


def manifest_url(method: OciMethod) -> str:
    parts = method.parts
    host, repository = parts["host"] or _DOCKER_HUB, parts["repository"]
    if host in ("docker.io", "index.docker.io", _DOCKER_HUB):
        host, repository = _DOCKER_HUB, repository if "/" in repository else f"library/{repository}"
    scheme = parts["scheme"] or ("http" if web.is_loopback(split_url(f"http://{host}").hostname or "") else "https")
    # With both, the question is whether the tag leads to that digest.
    return f"{scheme}://{host}/v2/{repository}/manifests/{parts['tag'] or parts['digest'] or 'latest'}"


def _authorise(client: web.Client, refusal: web.Reply, login: str | None, timeout: float) -> dict[str, str]:
    scheme, _, rest = refusal.headers.get("www-authenticate", "").partition(" ")
    headers = {"authorization": web.basic(login)} if login else {}
    if scheme.lower() != "bearer":
        return headers
    challenge = {name.lower(): value for name, value in re.findall(r'(\w+)="([^"]*)"', rest)}
    try:
        realm = split_url(challenge.get("realm", ""))
    except AttestError:
        raise web.NoReply("the registry names no token service") from None
    if realm.scheme == "http" and (refusal.certificate or realm.hostname != split_url(refusal.url).hostname):
        raise web.NoReply("the registry's token service does not use HTTPS")
    asked = urlencode({name: challenge[name] for name in ("service", "scope") if name in challenge})
    reply = client.get(realm._replace(query="&".join(filter(None, (realm.query, asked)))).geturl(), headers, timeout)
    try:
        grant = msgspec.json.decode(reply.body or b"", type=_Grant)
    except (msgspec.DecodeError, ValueError, RecursionError):
        grant = _Grant()
    if reply.status != 200 or not (grant.token or grant.access_token):
        raise web.NoReply(f"the registry's token service gave no token: HTTP {reply.status}")
    return {"authorization": f"Bearer {grant.token or grant.access_token}"}


def _contents(manifest: _Manifest) -> dict[str, Any]:
    platforms = {
        "/".join(filter(None, (each.platform.os, each.platform.architecture, each.platform.variant))): each.digest
        for each in manifest.manifests
        if each.platform and each.platform.os != "unknown"
    }
    config = manifest.config.digest if manifest.config else None
    return {"config": config, "platforms": platforms, "annotations": manifest.annotations}
