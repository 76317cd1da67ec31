"""An object in an S3-compatible store, read back whole and hashed. Its ETag is not taken for a digest."""

import os
import re
from datetime import timedelta
from urllib.parse import quote

from msgspec import structs

from attest.collect.observation import CollectorContext, Observation
from attest.collect.readback import http_client as web
from attest.collect.readback.polling import Answer, poll
from attest.environment import credential, missing_extra
from attest.errors import AttestError
from attest.model.collectors.readbacks import ObjectMethod
from attest.model.statements.predicates import Origin

DEFAULT_MAX_SIZE = 5 << 30
DEFAULT_TIMEOUT_SECONDS = 600.0
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")


def collect_object(method: ObjectMethod, context: CollectorContext) -> Observation:
    bucket, key = method.place
    region = method.region or os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    ObjectMethod(method.url, region=region).check()
    method = structs.replace(method, endpoint=method.endpoint or _ambient_endpoint(context))
    endpoint = (method.endpoint or f"https://s3.{region}.amazonaws.com").rstrip("/")
    client = web.Client(context.root, method.ca_file, method.max_size or DEFAULT_MAX_SIZE)

    def ask(timeout: float) -> Answer:
        facts = {"endpoint": endpoint, "bucket": bucket, "key": key}
        try:
            reply = client.get(_address(endpoint, region, bucket, key), {}, timeout)
        except web.NoReply as error:
            return Answer({**facts, "status": None}, [str(error)], Origin("s3", method.url, locator=endpoint))
        if reply.status != 200:
            # The rest of an error's body can quote the request's credentials.
            code = re.search(rb"<Code>(\w{1,100})</Code>", reply.body or b"")
            problem = f"HTTP {reply.status}" + (f": {code[1].decode()}" if code else "")
            return Answer({**facts, "status": reply.status}, [problem], Origin("s3", method.url, locator=endpoint))
        if not reply.whole:
            raise client.too_large("the object")
        version = reply.headers.get("x-amz-version-id")
        found = {
            "status": reply.status,
            "sha256": reply.sha256,
            "size": reply.size,
            "version": version,
            "etag": reply.headers.get("etag"),
            "content_type": reply.headers.get("content-type"),
            "tls_sha256": reply.certificate,
        }
        return Answer({**facts, **found}, [], Origin("s3", method.url, version, endpoint, f"sha256:{reply.sha256}"))

    return poll(method, context, context.redactor, ask, DEFAULT_TIMEOUT_SECONDS)


def _ambient_endpoint(context: CollectorContext) -> str | None:
    variable = next((each for each in _ENDPOINT_VARIABLES if os.environ.get(each)), None)
    if variable is None:
        return None
    if context.named:
        # Otherwise a variable could make any server answer for the contract's bucket.
        hint = "write it in the contract as `endpoint:`, or unset the variable"
        raise AttestError("bad-usage", f"{variable} names an endpoint, and the contract does not", hint)
    ObjectMethod("s3://any/key", os.environ[variable]).check()
    return os.environ[variable]


def _address(endpoint: str, region: str, bucket: str, key: str) -> str:
    """Signed here, with no request. Without credentials it is anonymous: no metadata service is ever asked."""
    plain = f"{endpoint}/{bucket}/{quote(key)}"
    if not os.environ.get("AWS_ACCESS_KEY_ID"):
        return plain
    try:
        import obstore
        from obstore.store import S3Store
    except ImportError:
        raise missing_extra("signing a request to an object store", "s3") from None
    login = {"access_key_id": credential("AWS_ACCESS_KEY_ID"), "secret_access_key": credential("AWS_SECRET_ACCESS_KEY")}
    places = {"endpoint": endpoint, "aws_endpoint_url_s3": endpoint, "region": region}
    try:
        config = {
            **login,
            **places,
            "virtual_hosted_style_request": False,
            "skip_signature": False,
            "s3_express": False,
        }
        store = S3Store(bucket, config=config)  # type: ignore[arg-type]
        return obstore.sign(store, "GET", key, timedelta(minutes=15))
    except (ValueError, obstore.exceptions.BaseError) as error:
        cause = str(error).partition("\n")[0]
        raise AttestError(
            "bad-usage", f"cannot sign the request: {cause}", "check the key and the AWS_ variables"
        ) from None
