"""The `object` read-back, which reads an S3 object whole and hashes it. Its ETag is not taken for a digest."""

import os
import re
from datetime import timedelta
from urllib.parse import quote

from msgspec import structs

from attest.collect.observation import CollectorContext, Observation
from attest.collect.readback.download import NO_ACCESS_STATUSES, Download, Downloader
from attest.collect.readback.polling import ProbeResult, poll
from attest.environment import credential, missing_extra
from attest.errors import AttestError
from attest.http import NoReply, ProxyFailure
from attest.model.collectors.readbacks import ObjectMethod
from attest.model.statements.predicates import Origin

DEFAULT_MAX_SIZE = 5 << 30
DEFAULT_TIMEOUT_SECONDS = 600.0
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
# S3's codes for a bad credential, a wrong region and rate limiting that do not come with such a status.
_NO_ACCESS_CODES = (
    "ExpiredToken",
    "InvalidToken",
    "TokenRefreshRequired",
    "AuthorizationHeaderMalformed",
    "AuthorizationQueryParametersError",
    "IllegalLocationConstraintException",
    "InvalidRegion",
    "PermanentRedirect",
    "SlowDown",
)


def collect_object(method: ObjectMethod, context: CollectorContext) -> Observation:
    """Downloads and hashes the object. An object over `max_size` is an error.

    Any answer but 200 refutes, unless it only shows that attest could not look.
    """
    bucket, key = method.bucket_and_key
    region = method.region or os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    # The region becomes part of a host's name, so one from the environment is checked as a typed one is.
    ObjectMethod(method.url, region=region).check()
    method = structs.replace(method, endpoint=method.endpoint or _endpoint_from_environment(context))
    endpoint = (method.endpoint or f"https://s3.{region}.amazonaws.com").rstrip("/")
    downloader = Downloader(context.root, method.ca_file, method.max_size or DEFAULT_MAX_SIZE)
    location = {"endpoint": endpoint, "bucket": bucket, "key": key}

    def failure(status: int | None, problem: str, *, could_not_look: bool) -> ProbeResult:
        source = Origin("s3", method.url, locator=endpoint)
        return ProbeResult({**location, "status": status}, [problem], source, could_not_look=could_not_look)

    def probe(timeout: float) -> ProbeResult:
        try:
            reply = downloader.get(_object_url(endpoint, region, bucket, key), {}, timeout)
        except NoReply as error:
            return failure(None, str(error), could_not_look=isinstance(error, ProxyFailure))
        if reply.status != 200:
            code = _error_code(reply)
            problem = f"HTTP {reply.status}: {code}" if code else f"HTTP {reply.status}"
            has_no_access = reply.status in NO_ACCESS_STATUSES or code in _NO_ACCESS_CODES
            return failure(reply.status, problem, could_not_look=has_no_access)
        if not reply.is_whole:
            raise downloader.too_large("the object")
        version = reply.headers.get("x-amz-version-id")
        facts = {
            **location,
            "status": reply.status,
            "sha256": reply.sha256,
            "size": reply.size,
            "version": version,
            "etag": reply.headers.get("etag"),
            "content_type": reply.headers.get("content-type"),
            "tls_sha256": reply.tls_sha256,
        }
        return ProbeResult(facts, [], Origin("s3", method.url, version, endpoint, f"sha256:{reply.sha256}"))

    return poll(method, context, context.redactor, probe, DEFAULT_TIMEOUT_SECONDS)


def _error_code(reply: Download) -> str | None:
    """Returns S3's error code alone. The rest of an error's body can quote the request's credentials."""
    code = re.search(rb"<Code>(\w{1,100})</Code>", reply.body or b"")
    return None if code is None else code[1].decode()


def _endpoint_from_environment(context: CollectorContext) -> str | None:
    variable = next((name for name in _ENDPOINT_VARIABLES if os.environ.get(name)), None)
    if variable is None:
        return None
    if context.named_by_contract:
        # Otherwise a variable could make any server answer for the contract's bucket.
        hint = "write it in the contract as `endpoint:`, or unset the variable"
        raise AttestError("bad-usage", f"{variable} names an endpoint, and the contract does not", hint)
    ObjectMethod("s3://any/key", os.environ[variable]).check()
    return os.environ[variable]


def _object_url(endpoint: str, region: str, bucket: str, key: str) -> str:
    """Returns the URL to fetch, signed here with no request.

    Without credentials it is anonymous: no metadata service is ever asked.
    """
    anonymous_url = f"{endpoint}/{bucket}/{quote(key)}"
    if not os.environ.get("AWS_ACCESS_KEY_ID"):
        return anonymous_url
    try:
        import obstore
        from obstore.store import S3Store
    except ImportError:
        raise missing_extra("signing a request to an object store", "s3") from None
    # All that bears on the URL is spelled out, because the library would take the rest from AWS_ variables.
    config = {
        "access_key_id": credential("AWS_ACCESS_KEY_ID"),
        "secret_access_key": credential("AWS_SECRET_ACCESS_KEY"),
        "endpoint": endpoint,
        "aws_endpoint_url_s3": endpoint,
        "region": region,
        "virtual_hosted_style_request": False,
        "skip_signature": False,
        "s3_express": False,
    }
    try:
        store = S3Store(bucket, config=config)  # type: ignore[arg-type]
        return obstore.sign(store, "GET", key, timedelta(minutes=15))
    except (ValueError, obstore.exceptions.BaseError) as error:
        cause = str(error).partition("\n")[0]
        hint = "check the key and the AWS_ variables"
        raise AttestError("bad-usage", f"cannot sign the request: {cause}", hint) from None
