"""in-toto's dirHash, for a directory that git does not hold."""

import hashlib
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from attest.errors import AttestError
from attest.files import display_path, hash_file, unreadable_error

WORKSPACE_NAME = ".attest"


def dir_hash(directory: Path, skip: Collection[Path] = ()) -> str:
    """Returns the dirHash, in hex, of the files that `list_files` finds."""
    return hash_listing(list_files(directory, skip))


def list_files(directory: Path, skip: Collection[Path] = ()) -> dict[str, str]:
    """Returns the SHA-256 of each regular file under `directory`, by relative path. Links are passed over.

    The directories in `skip` are left out, and so is a workspace, since judging writes to it.
    """
    skipped = {directory / WORKSPACE_NAME, *skip}
    return {str(path.relative_to(directory)): hash_file(path) for path in _walk(directory, skipped)}


def hash_listing(listing: dict[str, str]) -> str:
    """Returns the dirHash of a listing: the SHA-256 of its lines `DIGEST  PATH`, in the byte order of the paths."""
    files = sorted((os.fsencode(path), digest.encode()) for path, digest in listing.items())
    lines = [b"%b  %b\n" % (digest, path) for path, digest in files]
    return hashlib.sha256(b"".join(lines)).hexdigest()


def _walk(directory: Path, skipped: set[Path]) -> Iterator[Path]:
    unvisited = [directory]
    while unvisited:
        current = unvisited.pop()
        try:
            entries = list(os.scandir(current))
        except OSError as error:
            raise unreadable_error(current, "directory", error) from None
        for entry in entries:
            path = Path(entry.path)
            if "\n" in entry.name:
                # Such a name could spell out the line of another file.
                raise AttestError("bad-subject", f"{display_path(path)!r} has a line break in its name", "rename it")
            if entry.is_dir(follow_symlinks=False) and path not in skipped:
                unvisited.append(path)
            elif entry.is_file(follow_symlinks=False):
                yield path
