"""Snapshots on disk, as `sha256/ab/abcd…`. Each is durable before any entry names it."""

from pathlib import Path

from attest.errors import IntegrityError
from attest.files import hash_file, shown, sync_directory, unreadable, write_durably
from attest.model.subject import content_ref, short_ref


class SnapshotStore:
    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def path(self, digest: str) -> Path:
        algorithm, _, value = digest.partition(":")
        return self.directory / algorithm / value[:2] / value

    def has(self, digest: str) -> bool:
        return self.path(digest).is_file()

    def put(self, content: bytes) -> str:
        digest = content_ref(content)
        path = self.path(digest)
        if not self._is_intact(digest):
            for directory in (self.directory, path.parent.parent, path.parent):
                if not directory.is_dir():
                    directory.mkdir(exist_ok=True)
                    sync_directory(directory.parent)
            write_durably(path, content)
        return digest

    def get(self, digest: str) -> bytes:
        try:
            content = self.path(digest).read_bytes()
        except FileNotFoundError:
            raise self._fault(digest) from None
        except OSError as error:
            raise unreadable(self.path(digest), "snapshot", error) from None
        if content_ref(content) != digest:
            raise self._fault(digest)
        return content

    def check(self, digest: str) -> None:
        if not self._is_intact(digest):
            raise self._fault(digest)

    def _is_intact(self, digest: str) -> bool:
        return self.has(digest) and hash_file(self.path(digest)) == digest.partition(":")[2]

    def _fault(self, digest: str) -> IntegrityError:
        code, state = ("bad-snapshot", "was altered") if self.has(digest) else ("missing-snapshot", "is missing")
        hint = f"restore {shown(self.path(digest))} from a backup"
        return IntegrityError(code, f"the snapshot {short_ref(digest)} {state}", hint)
