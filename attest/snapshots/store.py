"""Snapshots, named by their digest. Each is durable before any entry names it, and checked whenever it is read."""

from collections.abc import Sequence
from typing import Protocol

from attest.errors import AttestError, IntegrityError
from attest.model.statements.subject import content_ref, short_ref

_SEALED = ".age"


class Blobs(Protocol):
    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, content: bytes) -> None: ...

    def delete(self, name: str) -> None: ...

    def place(self, name: str) -> str:
        """For people."""


class SnapshotStore:
    def __init__(self, blobs: Blobs) -> None:
        self.blobs = blobs

    def put(self, content: bytes, recipients: Sequence[str] = ()) -> str:
        """Encrypted, if there are `recipients`."""
        digest = content_ref(content)
        if recipients:
            if self.blobs.read(_name(digest) + _SEALED) is None:
                from attest.snapshots import age

                self.blobs.write(_name(digest) + _SEALED, age.encrypt(content, recipients))
        elif self.blobs.read(_name(digest)) != content:
            self.blobs.write(_name(digest), content)
        return digest

    def stored(self, digest: str) -> tuple[bytes, bool] | None:
        """As it lies there, and whether that is encrypted."""
        if (plain := self.blobs.read(_name(digest))) is not None:
            return plain, False
        sealed = self.blobs.read(_name(digest) + _SEALED)
        return None if sealed is None else (sealed, True)

    def get(self, digest: str) -> bytes:
        content, encrypted = self.stored(digest) or (None, False)
        if content is not None and encrypted:
            from attest.snapshots import age

            content = age.decrypt(content, short_ref(digest))
        if content is None or content_ref(content) != digest:
            code, state = (
                ("missing-snapshot", "is missing")
                if content is None and not encrypted
                else ("bad-snapshot", "was altered")
            )
            hint = f"restore {self.blobs.place(_name(digest))} from a backup"
            raise IntegrityError(code, f"the snapshot {short_ref(digest)} {state}", hint)
        return content

    def check(self, digest: str) -> bool:
        """False if it is there, but not for this reader to open."""
        try:
            self.get(digest)
        except AttestError as error:
            if error.code not in ("encrypted", "forbidden"):
                raise
            return False
        return True

    def check_if_at_hand(self, digest: str) -> None:
        """A verdict reads only originals, so any other snapshot may be absent. An altered one is tampering."""
        content = self.blobs.read(_name(digest))
        if content is not None and content_ref(content) != digest:
            self.get(digest)

    def erase(self, digest: str) -> None:
        for suffix in ("", _SEALED):
            self.blobs.delete(_name(digest) + suffix)

    def copy_to(self, other: "SnapshotStore", digest: str) -> bool:
        found = self.stored(digest)
        if found is not None:
            other.blobs.write(_name(digest) + _SEALED * found[1], found[0] if found[1] else self.get(digest))
        return found is not None


def _name(digest: str) -> str:
    algorithm, _, value = digest.partition(":")
    return f"{algorithm}/{value[:2]}/{value}"
