"""A copy of exactly the files that a fingerprint covers. Each is checked against its digest as it is written."""

import hashlib
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from attest.errors import AttestError
from attest.files import hash_file
from attest.subjects.dirhash import list_files
from attest.subjects.git import Repository
from attest.subjects.staging import Staging, staged

_LFS_POINTER = rb"version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\nsize \d+\n"
_LINK, _SUBMODULE, _EXECUTABLE = "120000", "160000", "100755"
_CHUNK = 1 << 20


def copy_tree(staging: Staging, tree: str, destination: Path) -> None:
    """Blobs are written as they are. A checkout would run filters, which the judged party can configure."""
    top = staging.repository.top
    records = [os.fsdecode(each) for each in staging.git("ls-tree", "-r", "-z", tree).split(b"\0") if each]
    destination.mkdir(parents=True, exist_ok=True)
    links = {}
    with staging.repository.start("cat-file", "--batch", env=staging.environment()) as git:
        assert git.stdin is not None and git.stdout is not None
        for record in records:
            fields, _, name = record.partition("\t")
            mode, _, object_id = fields.split()
            if {"..", ".git"} & set(name.lower().split("/")):
                raise _mismatch(name)
            path = destination / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if mode == _SUBMODULE:
                _copy_submodule(top / name, path)
                continue
            git.stdin.write(f"{object_id}\n".encode())
            git.stdin.flush()
            if _write_blob(git.stdout, path, "sha1" if len(object_id) == 40 else "sha256") != object_id:
                raise _mismatch(name)
            if mode == _LINK:
                links[path] = path.read_bytes()
            else:
                _fill_lfs_pointer(path, top / name)
                path.chmod(0o755 if mode == _EXECUTABLE else 0o644)
    # Last, so that no file is ever written through one.
    for path, target in links.items():
        path.unlink()
        os.symlink(target, path)


def copy_listing(directory: Path, listing: Mapping[str, str], destination: Path) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    for name, digest in listing.items():
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(directory / name, destination / name)
        if hash_file(destination / name) != digest:
            raise _mismatch(name)


def _copy_submodule(source: Path, destination: Path) -> None:
    if (source / ".git").exists():
        with staged(Repository(source)) as staging:
            copy_tree(staging, staging.refresh(), destination)
    else:
        copy_listing(source, list_files(source) if source.is_dir() else {}, destination)


def _write_blob(stream: IO[bytes], path: Path, algorithm: str) -> str | None:
    """Returns the id of what was written."""
    header = stream.readline().split()
    if len(header) != 3:
        return None
    left = int(header[2])
    digest = hashlib.new(algorithm, b"blob %d\0" % left)
    with path.open("wb") as file:
        while left and (data := stream.read(min(left, _CHUNK))):
            digest.update(data)
            left -= file.write(data)
    stream.read(1)
    return digest.hexdigest()


def _fill_lfs_pointer(path: Path, original: Path) -> None:
    pointer = re.fullmatch(_LFS_POINTER, path.read_bytes()) if path.stat().st_size < 300 else None
    if pointer and original.is_file():
        shutil.copyfile(original, path)
        if hash_file(path) != pointer[1].decode():
            path.write_bytes(pointer[0])


def _mismatch(name: str) -> AttestError:
    return AttestError(
        "wrong-tree", f"cannot copy {name} as it was fingerprinted", "is it being edited? else run `git fsck`"
    )
