"""The `oci` read-back, which records the digest that a registry gives for a tag, computed from the manifest itself."""

import re
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from attest.collect.observation import Attachment, CollectorContext, Observation
from attest.collect.readback.download import (
    NO_ACCESS_STATUSES,
    Download,
    Downloader,
    basic_authorization,
    login_secrets,
)
from attest.collect.readback.polling import ProbeResult, getting_ready, poll
from attest.collect.redact import Redactor
from attest.environment import credential
from attest.errors import AttestError
from attest.http import NoReply, ProxyFailure
from attest.model.collectors.readbacks import OciMethod, split_url
from attest.model.statements.predicates import Origin
from attest.proxies import is_loopback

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
    """One image, which has a `config`, or an index of images, which has `manifests`."""

    schema_version: int
    config: _Descriptor | None = None
    manifests: list[_Descriptor] = []
    annotations: dict[str, str] = {}


class _TokenReply(Struct):
    token: str = ""
    access_token: str = ""


class _NoToken(NoReply):
    """The registry answers, but gives no way to log in."""


def collect_oci(method: OciMethod, context: CollectorContext) -> Observation:
    """Fetches the image's manifest. It refutes if there is none, or if its digest is not the one that is claimed."""
    with getting_ready(method, context):
        login = credential(method.basic_env) if method.basic_env else None
        bearer = credential(method.bearer_env) if method.bearer_env else None
    secrets = []
    if login:
        secrets = login_secrets(login)
    elif bearer:
        secrets = [bearer]
    redactor = context.redactor.with_secrets(secrets)
    downloader = Downloader(context.root, method.ca_file, MAX_MANIFEST_BYTES)
    url = manifest_url(method)
    headers = {"accept": _ACCEPT}
    if bearer:
        headers["authorization"] = f"Bearer {bearer}"

    def probe(timeout: float) -> ProbeResult:
        try:
            reply = downloader.get(url, headers, timeout)
            # A challenge that came by way of a redirect is another host's.
            if reply.status == 401 and not bearer and not reply.redirects:
                authorization = _answer_challenge(downloader, reply, login, timeout)
                reply = downloader.get(url, headers | authorization, timeout)
        except NoReply as error:
            has_no_access = isinstance(error, ProxyFailure | _NoToken)
            source = Origin("oci", method.image)
            return ProbeResult({"status": None}, [str(error)], source, could_not_look=has_no_access)
        return _read_manifest(reply, method, redactor)

    return poll(method, context, redactor, probe)


def manifest_url(method: OciMethod) -> str:
    """Returns the registry API's URL for the image, with Docker's defaults for what its name leaves out."""
    parts = method.image_parts
    host = parts["host"] or _DOCKER_HUB
    repository = parts["repository"]
    if host in ("docker.io", "index.docker.io", _DOCKER_HUB):
        host = _DOCKER_HUB
        if "/" not in repository:
            repository = f"library/{repository}"
    scheme = parts["scheme"]
    if not scheme:
        hostname = split_url(f"http://{host}").hostname or ""
        scheme = "http" if is_loopback(hostname) else "https"
    # With both a tag and a digest, the question is whether the tag leads to that digest.
    reference = parts["tag"] or parts["digest"] or "latest"
    return f"{scheme}://{host}/v2/{repository}/manifests/{reference}"


def _read_manifest(reply: Download, method: OciMethod, redactor: Redactor) -> ProbeResult:
    source = Origin("oci", method.image)
    if reply.status != 200:
        has_no_access = reply.status in NO_ACCESS_STATUSES
        return ProbeResult({"status": reply.status}, [f"HTTP {reply.status}"], source, could_not_look=has_no_access)
    if reply.body is None:
        raise AttestError("too-large", "the manifest is over 4 MiB", "is this a registry?")
    try:
        manifest = msgspec.json.decode(reply.body, type=_Manifest)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return ProbeResult({"status": reply.status}, ["the answer is not a manifest"], source)
    digest = f"sha256:{reply.sha256}"
    claimed_digests = {method.image_parts["digest"] or digest, reply.headers.get("docker-content-digest", digest)}
    problems = [
        f"the manifest has the digest {digest}, not {claimed}"
        for claimed in sorted(claimed_digests - {digest})
        if claimed.startswith("sha256:")
    ]
    facts = {
        "status": 200,
        "digest": digest,
        "sha256": reply.sha256,
        "media_type": reply.headers.get("content-type", "application/json")[:100],
        "config": manifest.config.digest if manifest.config else None,
        "platforms": _digests_by_platform(manifest),
        "annotations": manifest.annotations,
    }
    snapshot = Attachment("manifest", redactor.content(reply.body), "application/json")
    return ProbeResult(facts, problems, Origin("oci", method.image, content_digest=digest), [snapshot])


def _digests_by_platform(manifest: _Manifest) -> dict[str, str]:
    digests = {}
    for image in manifest.manifests:
        platform = image.platform
        # An index lists its attestations under the platform "unknown".
        if platform and platform.os != "unknown":
            name = "/".join(filter(None, (platform.os, platform.architecture, platform.variant)))
            digests[name] = image.digest
    return digests


def _answer_challenge(downloader: Downloader, refusal: Download, login: str | None, timeout: float) -> dict[str, str]:
    """Returns the header that a 401 asks for: the login itself, or a token that it buys from the token service."""
    scheme, _, parameters = refusal.headers.get("www-authenticate", "").partition(" ")
    login_headers = {"authorization": basic_authorization(login)} if login else {}
    if scheme.lower() != "bearer":
        return login_headers
    reply = downloader.get(_token_url(refusal, parameters), login_headers, timeout)
    try:
        grant = msgspec.json.decode(reply.body or b"", type=_TokenReply)
    except (msgspec.DecodeError, ValueError, RecursionError):
        grant = _TokenReply()
    token = grant.token or grant.access_token
    if reply.status != 200 or not token:
        problem = f"the registry's token service gave no token: HTTP {reply.status}"
        is_down = reply.status >= 500 and reply.status not in NO_ACCESS_STATUSES
        raise NoReply(problem) if is_down else _NoToken(problem)
    return {"authorization": f"Bearer {token}"}


def _token_url(refusal: Download, parameters: str) -> str:
    """Returns where a challenge says to get a token. Plain HTTP will do only on a plain registry's own host."""
    challenge = {name.lower(): value for name, value in re.findall(r'(\w+)="([^"]*)"', parameters)}
    try:
        realm = split_url(challenge.get("realm", ""))
    except AttestError:
        raise _NoToken("the registry names no token service") from None
    if realm.scheme == "http" and (refusal.tls_sha256 or realm.hostname != split_url(refusal.url).hostname):
        raise _NoToken("the registry's token service does not use HTTPS")
    added_query = urlencode({name: challenge[name] for name in ("service", "scope") if name in challenge})
    query = "&".join(filter(None, (realm.query, added_query)))
    return realm._replace(query=query).geturl()
