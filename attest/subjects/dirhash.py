"""in-toto's dirHash, for a directory that git does not hold."""

import hashlib
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from attest.errors import AttestError
from attest.files import hash_file, shown, unreadable

WORKSPACE_NAME = ".attest"


def dir_hash(directory: Path, skip: Collection[Path] = ()) -> str:
    return hash_listing(list_files(directory, skip))


def list_files(directory: Path, skip: Collection[Path] = ()) -> dict[str, str]:
    """Each regular file's SHA-256 by relative path. A workspace is left out, since judging writes to it."""
    skipped = {directory / WORKSPACE_NAME, *skip}
    return {str(path.relative_to(directory)): hash_file(path) for path in _walk(directory, skipped)}


def hash_listing(listing: dict[str, str]) -> str:
    lines = sorted((os.fsencode(path), digest.encode()) for path, digest in listing.items())
    return hashlib.sha256(b"".join(b"%b  %b\n" % (digest, path) for path, digest in lines)).hexdigest()


def _walk(directory: Path, skipped: set[Path]) -> Iterator[Path]:
    waiting = [directory]
    while waiting:
        current = waiting.pop()
        try:
            entries = list(os.scandir(current))
        except OSError as error:
            raise unreadable(current, "directory", error) from None
        for entry in entries:
            path = Path(entry.path)
            if "\n" in entry.name:
                # Such a name could spell out the line of another file.
                raise AttestError("bad-subject", f"{shown(path)!r} has a line break in its name", "rename it")
            if entry.is_dir(follow_symlinks=False) and path not in skipped:
                waiting.append(path)
            elif entry.is_file(follow_symlinks=False):
                yield path
