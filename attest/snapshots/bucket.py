"""Snapshots in an S3-compatible store."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from obstore.exceptions import BaseError
from obstore.store import S3Store

from attest.errors import AttestError


class Bucket:
    """The endpoint, the region and the credentials come from AWS's usual variables."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        bucket, _, prefix = self._url.removeprefix("s3://").partition("/")
        roles = ("AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
        # Left to itself, the client would go and ask the machine's metadata service.
        if not any(map(os.environ.get, (*roles, "AWS_CONTAINER_CREDENTIALS_FULL_URI"))):
            raise AttestError(
                "missing-credential", f"{url} needs credentials", "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        plain = os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://")
        retries: Any = {"max_retries": 3, "retry_timeout": timedelta(seconds=30)}
        with self._translated():
            self._store = S3Store(
                bucket, prefix=prefix or None, client_options={"allow_http": plain}, retry_config=retries
            )

    def read(self, name: str) -> bytes | None:
        with self._translated(), suppress(FileNotFoundError):
            return bytes(self._store.get(name).bytes())
        return None

    def write(self, name: str, content: bytes) -> None:
        with self._translated():
            self._store.put(name, content)

    def delete(self, name: str) -> None:
        with self._translated(), suppress(FileNotFoundError):
            self._store.delete(name)

    def place(self, name: str) -> str:
        return f"{self._url}/{name}"

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            cause = str(error).partition("\n")[0][:300]
            hint = "check the bucket, AWS_ENDPOINT_URL and the credentials"
            raise AttestError("log-unavailable", f"cannot use {self._url}: {cause}", hint) from None
