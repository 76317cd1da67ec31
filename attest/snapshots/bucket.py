"""Snapshots in an S3-compatible store."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from obstore.exceptions import BaseError
from obstore.store import S3Store

from attest.errors import AttestError

_CREDENTIAL_VARIABLES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)


class Bucket:
    """Keeps blobs as objects under `s3://BUCKET/PREFIX`. Any failure of the store is `log-unavailable`.

    The endpoint, the region and the credentials come from AWS's usual variables.
    """

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        bucket, _, prefix = self._url.removeprefix("s3://").partition("/")
        # Left to itself, the client would go and ask the machine's metadata service.
        if not any(os.environ.get(variable) for variable in _CREDENTIAL_VARIABLES):
            raise AttestError(
                "missing-credential", f"{url} needs credentials", "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        allow_http = os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://")
        retries: Any = {"max_retries": 3, "retry_timeout": timedelta(seconds=30)}
        with self._as_unavailable():
            self._store = S3Store(
                bucket, prefix=prefix or None, client_options={"allow_http": allow_http}, retry_config=retries
            )

    def read(self, name: str) -> bytes | None:
        """Downloads an object, or returns None if it is absent."""
        with self._as_unavailable(), suppress(FileNotFoundError):
            return bytes(self._store.get(name).bytes())
        return None

    def write(self, name: str, content: bytes) -> None:
        """Uploads an object, in place of any of that name."""
        with self._as_unavailable():
            self._store.put(name, content)

    def delete(self, name: str) -> None:
        """Removes an object, if it is there."""
        with self._as_unavailable(), suppress(FileNotFoundError):
            self._store.delete(name)

    def place(self, name: str) -> str:
        """Returns the object's URL, for a message."""
        return f"{self._url}/{name}"

    @contextmanager
    def _as_unavailable(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            first_line, _, _ = str(error).partition("\n")
            hint = "check the bucket, AWS_ENDPOINT_URL and the credentials"
            raise AttestError("log-unavailable", f"cannot use {self._url}: {first_line[:300]}", hint) from None
