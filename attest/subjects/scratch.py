"""Where attest's temporary files go. Inside the tree they would become part of its fingerprint."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from attest.subjects.dirhash import WORKSPACE_NAME

_VARIABLES = ("TMPDIR", "TEMP", "TMP")
_SYSTEM_PLACES = ("/tmp", "/var/tmp")


@contextmanager
def scratch_directory(top: Path) -> Iterator[Path]:
    """Yields a new directory that is no part of the tree at `top`, and deletes it afterwards."""
    with tempfile.TemporaryDirectory(prefix="attest-", dir=_place_for(top), ignore_cleanup_errors=True) as scratch:
        yield Path(scratch).resolve()


def _place_for(top: Path) -> Path | None:
    """Returns the first usual place that lies outside the tree, or else one inside that no fingerprint covers."""
    names = [tempfile.tempdir, *map(os.environ.get, _VARIABLES), *_SYSTEM_PLACES]
    usual = [Path(os.path.realpath(name)) for name in names if name]
    outside = [place for place in usual if not place.is_relative_to(os.path.realpath(top))]
    for place in (*outside, top / ".git", top / WORKSPACE_NAME):
        if os.path.isdir(place) and os.access(place, os.W_OK | os.X_OK):
            return place
    return None
